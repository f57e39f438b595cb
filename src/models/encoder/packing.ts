// How sequences of different lengths become rectangles. Attention needs those, so several sequences share a lane, and a
// mask keeps them apart. With exact sizes, all else works on real tokens only. A compiler wants few distinct shapes, so
// there the tokens stay in their lanes throughout, and spare slots are padding.
import { argMax, range, roundUp, sum } from '../../collections.ts';
import { floats, type HostArray, integers } from '../../engine/tensor.ts';

export interface Sequence {
  ids: number[];
  /** The positions whose last states are wanted; by default, all. A batch gives them for every sequence or for none. */
  positions?: number[];
}

/** The sizes that a batch is padded to. */
export interface Sizes {
  laneLength: number;
  lanes: number;
  texts: number;
  /** Wanted positions, over all texts. */
  rows: number;
  /** Episodes or labelled rows. */
  items: number;
}

/** Indices between two orders of the same head-sized vectors. A spare slot holds a copy of vector 0. */
export interface Rearrangement {
  /** [heads, lanes, laneLength] */
  toSlots: HostArray;
  /** [tokens, heads] */
  toTokens: HostArray;
}

/** Lanes of one length. Its tokens are consecutive. */
export interface Tier {
  /** [lanes, laneLength]: the sequence in each slot. Spare slots attend only to each other. */
  owners: HostArray;
  /** [laneLength]: 0, 1, 2 and so on. A sequence's slots are consecutive, so they are as far apart as its positions. */
  slots: HostArray;
  /** Absent where the tokens already lie in their lanes. */
  moves?: { projections: Rearrangement; context: Rearrangement };
}

export interface Packing {
  tiers: Tier[];
  /** The first token of each sequence. */
  starts: number[];
  tokenCount: number;
}

/** The owner of a slot that holds no token. */
export const SPARE = -1;

/** Split a batch by length only if that saves this many attention scores a token. */
const SCORES_WORTH_A_TIER = 100;
/** Padded lanes are a multiple of this long, which suits a GPU's tiles. */
const LANE_STEP = 128;
/** The share of slots that short lanes must fill. Longer lanes pack better, but attention costs more. */
const GOOD_FILL = 0.9;

export function packExactly(lengths: number[], heads: number): Packing {
  const starts: number[] = [];
  let tokenCount = 0;
  const tiers = findTierLimits(lengths).map((laneLength, tier, limits): Tier => {
    const members = range(lengths.length).filter(
      (at) => lengths[at] <= laneLength && lengths[at] > (limits[tier + 1] ?? 0),
    );
    const own = members.map((member) => lengths[member]);
    for (const member of members) {
      starts[member] = tokenCount;
      tokenCount += lengths[member];
    }
    const { lanes, firstSlots } = fillLanes(own, laneLength);
    const slots = firstSlots.flatMap((first, index) => range(own[index]).map((position) => first + position));
    const [projections, context] = [3 * heads, heads].map((count) => rearrange(slots, [count, lanes, laneLength]));
    return { ...describeLanes(own, firstSlots, [lanes, laneLength]), moves: { projections, context } };
  });
  return { tiers, starts, tokenCount };
}

export function packInLanes(lengths: number[], { lanes, laneLength }: Sizes): Packing {
  const { firstSlots } = fillLanes(lengths, laneLength);
  const tier = describeLanes(lengths, firstSlots, [lanes, laneLength]);
  return { tiers: [tier], starts: firstSlots, tokenCount: lanes * laneLength };
}

/** The least sizes that hold these sequences. */
export function measure(sequences: Sequence[], laneLength: number, items = sequences.length): Sizes {
  const lengths = sequences.map(({ ids }) => ids.length);
  const rows = sum(sequences.map(({ positions }) => positions?.length ?? 0));
  return { laneLength, lanes: fillLanes(lengths, laneLength).lanes, texts: sequences.length, rows, items };
}

export function fits(needed: Sizes, sizes: Sizes): boolean {
  return (['lanes', 'texts', 'rows', 'items'] as const).every((key) => needed[key] <= sizes[key]);
}

/** The length of padded lanes for sequences like the `sample`, of at most `longest` tokens. */
export function chooseLaneLength(sample: Sequence[], longest: number): number {
  const shortest = roundUp(longest, LANE_STEP);
  const { lanes } = measure(sample, shortest);
  // The last lane is partly empty at any length.
  return countTokens(sample) >= GOOD_FILL * (lanes - 1) * shortest ? shortest : 2 * shortest;
}

export function countTokens(sequences: Sequence[]): number {
  return sum(sequences.map(({ ids }) => ids.length));
}

/** First-fit decreasing bin packing. Slots are counted over all lanes. */
function fillLanes(lengths: number[], laneLength: number): { lanes: number; firstSlots: number[] } {
  const used: number[] = [];
  const firstSlots = new Array<number>(lengths.length);
  for (const sequence of range(lengths.length).sort((a, b) => lengths[b] - lengths[a])) {
    let lane = used.findIndex((slots) => slots + lengths[sequence] <= laneLength);
    if (lane < 0) lane = used.push(0) - 1;
    firstSlots[sequence] = lane * laneLength + used[lane];
    used[lane] += lengths[sequence];
  }
  return { lanes: used.length, firstSlots };
}

function describeLanes(lengths: number[], firstSlots: number[], shape: [number, number]): Tier {
  const owners = new Float32Array(shape[0] * shape[1]).fill(SPARE);
  for (const [sequence, first] of firstSlots.entries()) owners.fill(sequence, first, first + lengths[sequence]);
  return { owners: floats(owners, shape), slots: floats(range(shape[1])) };
}

function rearrange(slots: number[], shape: [number, number, number]): Rearrangement {
  const [heads, lanes, laneLength] = shape;
  const toSlots = new Int32Array(heads * lanes * laneLength);
  const toTokens = new Int32Array(slots.length * heads);
  slots.forEach((slot, token) => {
    for (let head = 0; head < heads; head++) {
      toTokens[token * heads + head] = head * lanes * laneLength + slot;
      toSlots[head * lanes * laneLength + slot] = token * heads + head;
    }
  });
  return { toSlots: integers(toSlots, shape), toTokens: integers(toTokens, [slots.length, heads]) };
}

/**
 * A token is scored against its whole lane, so sequences that are far shorter than the longest get lanes of their own.
 * Gives the lane length of each such tier, from the longest down. Each cut is the one that saves most scores.
 */
export function findTierLimits(lengths: number[], tokenCount = sum(lengths)): number[] {
  const longestFirst = lengths.toSorted((a, b) => b - a);
  const [longest] = longestFirst;
  let tokensBelow = sum(lengths);
  const savings = longestFirst.map((length) => {
    const saving = tokensBelow * (longest - length);
    tokensBelow -= length;
    return saving;
  });
  const cut = argMax(savings);
  if (savings[cut] <= SCORES_WORTH_A_TIER * tokenCount) return [longest];
  return [longest, ...findTierLimits(longestFirst.slice(cut), tokenCount)];
}

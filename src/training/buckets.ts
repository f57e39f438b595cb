// Each shape of batch is compiled on its own, which takes far longer than a step. So batches are padded to a few sizes.
import { roundUp, sum } from '../collections.ts';
import { chooseLaneLength, countTokens, fits, measure, type Sequence, type Sizes } from '../models/encoder/packing.ts';

/** Buckets are added, up to this many, until this share of slots holds real tokens or one more would gain little. */
const MOST_BUCKETS = 4;
const WANTED_FILL = 0.86;
const LEAST_GAIN = 0.01;
/** Room for batches that are larger than any in the sample. */
const HEADROOM = 1.25;
const SIZE_STEP = 8;
const TEXTS_FOR_LANE_LENGTH = 512;

export interface MicroBatchShape {
  sequences: Sequence[];
  items: number;
}

export class Buckets {
  /** From the smallest up. */
  readonly sizes: Sizes[];

  /** Plans for micro-batches like those of the sample, with texts of at most `maxLength` tokens. */
  constructor(sample: MicroBatchShape[], maxLength: number) {
    const texts = sample.flatMap(({ sequences }) => sequences);
    const laneLength = chooseLaneLength(texts.slice(0, TEXTS_FOR_LANE_LENGTH), maxLength);
    const needs = sample.map(({ sequences, items }) => measure(sequences, laneLength, items));
    const most = (key: keyof Sizes): number => needs.reduce((largest, need) => Math.max(largest, need[key]), 0);
    const largest = enlarge({
      laneLength,
      lanes: most('lanes'),
      texts: most('texts'),
      rows: most('rows'),
      items: most('items'),
    });
    const lanes = needs.map((need) => need.lanes);
    this.sizes = chooseLaneCounts(lanes, largest.lanes, countTokens(texts) / laneLength).map((count) => ({
      ...largest,
      lanes: count,
    }));
  }

  /** The smallest bucket that holds a micro-batch. It depends on nothing that came before, so resuming is exact. */
  fit({ sequences, items }: MicroBatchShape): Sizes {
    const needed = measure(sequences, this.sizes[0].laneLength, items);
    while (!fits(needed, this.sizes.at(-1) as Sizes)) this.sizes.push(enlarge(this.sizes.at(-1) as Sizes));
    return this.sizes.find((sizes) => fits(needed, sizes)) as Sizes;
  }
}

function enlarge({ laneLength, lanes, texts, rows, items }: Sizes): Sizes {
  const grown = (size: number): number => roundUp(size * HEADROOM, SIZE_STEP);
  return {
    laneLength,
    lanes: Math.ceil(lanes * HEADROOM),
    texts: grown(texts),
    rows: grown(rows),
    items: grown(items),
  };
}

/** Greedily adds the count of lanes that saves most padding. `fullLanes` is what the sample's tokens would fill. */
function chooseLaneCounts(needed: number[], largest: number, fullLanes: number): number[] {
  const fill = (counts: number[]): number =>
    fullLanes / sum(needed.map((lanes) => counts.find((count) => count >= lanes) as number));
  let chosen = [largest];
  while (chosen.length < MOST_BUCKETS && fill(chosen) < WANTED_FILL) {
    const options = [...new Set(needed)].map((count) => [...chosen, count].sort((a, b) => a - b));
    const best = options.reduce((a, b) => (fill(b) > fill(a) ? b : a));
    if (fill(best) < fill(chosen) + LEAST_GAIN) break;
    chosen = best;
  }
  return chosen;
}

import { range } from '../collections.ts';
import { type Lanes, maskOf, SPARE } from './lanes.ts';
import { gatherRows, reshape } from './ops.ts';
import type { Tensor } from './tensors.ts';

/**
 * Lanes for attention in which each sequence asks once with each head. A lane has the queries of its own sequences.
 * Spare slots hold a copy of row 0: spare tokens are masked, and the answers to spare queries are left behind.
 */
export class SoleQueryLayout {
  /** [lanes, queries, length], to add to the scores. */
  readonly mask: Tensor;
  /** Each head's slot for each sequence, counted over all lanes. */
  private readonly querySlots: number[];

  constructor(
    private readonly lanes: Lanes,
    private readonly headCount: number,
  ) {
    const members = lanes.owners.map((owners) => [...new Set(owners)].filter((owner) => owner !== SPARE));
    const places = range(members.reduce((most, { length }) => Math.max(most, length), 0));
    const heads = range(headCount);
    const owners = members.map((own) => places.flatMap((place) => heads.map(() => own[place] ?? SPARE)));
    this.mask = maskOf(lanes, owners);

    const firstSlots: number[] = [];
    for (const [slot, owner] of owners.flat().entries()) if (owner !== SPARE) firstSlots[owner] ??= slot;
    this.querySlots = heads.flatMap((head) => firstSlots.map((first) => first + head));
  }

  /** [tokens, width] to [lanes, length, width]. */
  spreadTokens(tokens: Tensor): Tensor {
    return this.spread(tokens, this.lanes.slots, this.lanes.length);
  }

  /** [heads, sequences, width] to [lanes, queries, width]. */
  spreadQueries(queries: Tensor): Tensor {
    return this.spread(asRows(queries), this.querySlots, this.mask.shape[1] as number);
  }

  /** [lanes, queries, width] to [heads, sequences, width]. */
  collect(answers: Tensor): Tensor {
    const rows = gatherRows(asRows(answers), this.querySlots);
    return reshape(rows, [this.headCount, this.querySlots.length / this.headCount, -1]);
  }

  private spread(matrix: Tensor, slots: number[], length: number): Tensor {
    const rows = new Int32Array(this.lanes.count * length);
    for (const [row, slot] of slots.entries()) rows[slot] = row;
    return reshape(gatherRows(matrix, rows), [this.lanes.count, length, -1]);
  }
}

function asRows(x: Tensor): Tensor {
  return reshape(x, [-1, x.shape[x.rank - 1]]);
}

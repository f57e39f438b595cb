import { range } from '../collections.ts';
import { fillLanes, type Lanes, maskOf, SPARE } from './lanes.ts';
import { gatherRows, reshape } from './ops.ts';
import type { Tensor } from './tensors.ts';

/**
 * Lanes for attention in which a few tokens ask, once with each head. A lane has the queries of its own tokens.
 * Spare slots hold a copy of row 0: spare tokens are masked, and the answers to spare queries are left behind.
 */
export class FewQueryLayout {
  /** [lanes, queries, length], to add to the scores. */
  readonly mask: Tensor;
  private readonly lanes: Lanes;
  /** Each head's slot for each token that asks, counted over all lanes. */
  private readonly querySlots: number[];

  constructor(
    lengths: number[],
    askers: number[],
    private readonly headCount: number,
  ) {
    const lanes = fillLanes(lengths);
    this.lanes = lanes;
    const heads = range(headCount);
    const owners = lanes.owners.map((): number[] => []);
    const places = askers.map((token) => {
      const [lane, at] = [Math.floor(lanes.slots[token] / lanes.length), lanes.slots[token] % lanes.length];
      const first = owners[lane].length;
      owners[lane].push(...heads.map(() => lanes.owners[lane][at]));
      return { lane, first };
    });
    const queries = range(owners.reduce((most, { length }) => Math.max(most, length), 0));
    this.mask = maskOf(
      lanes,
      owners.map((own) => queries.map((query) => own[query] ?? SPARE)),
    );
    this.querySlots = heads.flatMap((head) => places.map(({ lane, first }) => lane * queries.length + first + head));
  }

  /** [tokens, width] to [lanes, length, width]. */
  spreadTokens(tokens: Tensor): Tensor {
    return this.spread(tokens, this.lanes.slots, this.lanes.length);
  }

  /** [heads, askers, width] to [lanes, queries, width]. */
  spreadQueries(queries: Tensor): Tensor {
    return this.spread(asRows(queries), this.querySlots, this.mask.shape[1] as number);
  }

  /** [lanes, queries, width] to [heads, askers, width]. */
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

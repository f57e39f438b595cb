import { argMax, range, sum } from '../collections.ts';
import { AttentionLayout } from './attention-layout.ts';
import { concat, gatherRows } from './ops.ts';
import type { Tensor } from './tensors.ts';

/** The scores that a cut must save for each token, to repay moving tokens to their tiers and back. */
const SCORES_WORTH_A_TIER = 100;

/** A token is scored against its whole lane. So sequences that are far shorter than the longest get lanes of their own. */
export class AttentionTiers {
  private readonly tiers: { rows: number[]; layout: AttentionLayout }[];
  /** Where each token is when the tiers lie end to end. */
  private readonly places: number[] = [];

  constructor(
    readonly lengths: number[],
    headCount: number,
  ) {
    const lengthByToken = lengths.flatMap((length) => range(length).map(() => length));
    this.tiers = tierLimits(lengths).map((limit, tier, limits) => {
      const belongs = (length: number): boolean => length <= limit && length > (limits[tier + 1] ?? 0);
      return {
        rows: range(lengthByToken.length).filter((row) => belongs(lengthByToken[row])),
        layout: new AttentionLayout(lengths.filter(belongs), headCount),
      };
    });
    for (const [place, row] of this.tiers.flatMap(({ rows }) => rows).entries()) this.places[row] = place;
  }

  /** Applies `attend` to the tokens of each tier. The results come in the tokens' order. */
  map(tokens: Tensor, attend: (tokens: Tensor, layout: AttentionLayout) => Tensor): Tensor {
    if (this.tiers.length === 1) return attend(tokens, this.tiers[0].layout);
    const results = this.tiers.map(({ rows, layout }) => attend(gatherRows(tokens, rows), layout));
    return gatherRows(concat(results, 0), this.places);
  }
}

/** The longest length in each tier, from the top down. Each cut is the one that saves most scores. */
export function tierLimits(lengths: number[], tokenCount = sum(lengths)): number[] {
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
  return [longest, ...tierLimits(longestFirst.slice(cut), tokenCount)];
}

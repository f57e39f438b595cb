// What a relation's number of examples, K, changes in `scores: distance`. At K = 1 every factor is 1.
import { swapAxes } from '../../engine/ops.ts';
import * as raw from '../../engine/raw.ts';
import type { Tensor } from '../../engine/tensor.ts';
import type { Support } from './equations.ts';

interface CountWeights {
  /** [E, N, 1, 1]: 2K / (K + 1), for the examples' mean. */
  examples: Tensor;
  /** [E, N, 1, 1]: 2 / (K + 1), so that the relation's text counts as one more example. */
  text: Tensor;
  /**
   * [E, 1, 1, N]: 1.5 (K + 1) / (K + 2). A query's variance about the mean of n vectors is σ² (1 + 1/n). Dividing by
   * it keeps a relation with many examples from drawing the queries of others, and lets one threshold serve any K.
   */
  scores: Tensor;
}

export function weighByCount({ padding }: Support): CountWeights {
  // Counts take no gradient.
  const counts = raw.sumLast(raw.exp(padding));
  const text = raw.div(2, raw.add(counts, 1));
  const scores = raw.div(3, raw.add(text, 2));
  return { examples: raw.mul(text, counts), text, scores: swapAxes(scores, 1, 3) };
}

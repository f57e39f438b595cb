// Rotary positions (Su et al., arXiv 2104.09864). Entries i and i + size/2 of a query or key are a point in a plane,
// which is turned by position × base^(−2i/size). A score then depends only on how far apart its two tokens are.
import { add, concat, gatherRows, multiply, reshape, split, subtract } from '../../engine/ops.ts';
import type { Declare } from '../../engine/parameters.ts';
import { floats, scope, type Tensor } from '../../engine/tensor.ts';

/** The cosine and the sine of each token's angles, each [tokens, 1, size / 2]. */
export type Rotation = Tensor[];

/** For heads of the given size, and positions below `longest`. */
export function buildRotations(
  declare: Declare,
  base: number,
  size: number,
  longest: number,
): (positions: Tensor) => Rotation {
  const planes = size / 2;
  const findAngle = (index: number): number => Math.floor(index / planes) * base ** (-(index % planes) / planes);
  const tables = [Math.cos, Math.sin].map((wave) => {
    const values = new Float32Array(longest * planes).map((_, index) => wave(findAngle(index)));
    return declare.constant(floats(values, [longest, planes]));
  });
  return (positions) => tables.map((table) => reshape(gatherRows(table(), positions), [-1, 1, planes]));
}

/** Turns the queries and keys of [tokens, 3 × width], and leaves the values. */
export function rotate(projections: Tensor, [cos, sin]: Rotation): Tensor {
  const [width, planes] = [projections.shape[1] / 3, cos.shape[2]];
  return scope(() => {
    const [queriesAndKeys, values] = split(projections, [2 * width, width], 1);
    const [x, y] = split(reshape(queriesAndKeys, [-1, width / planes, 2 * planes]), [planes, planes], 2);
    const turned = concat([subtract(multiply(x, cos), multiply(y, sin)), add(multiply(x, sin), multiply(y, cos))], 2);
    return concat([reshape(turned, [-1, 2 * width]), values], 1);
  });
}

import { TSNE } from '@saehrimnir/druidjs';

/** Places vectors in the plane, the same way every time. */
export function tsne(vectors: number[][]): [x: number, y: number][] {
  const perplexity = Math.max(1, Math.min(30, (vectors.length - 1) / 3));
  const places = new TSNE(vectors, { perplexity, seed: 1 }).transform(1000);
  return places.map(([x, y]) => [x, y]);
}

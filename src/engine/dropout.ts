import { kernels, type Tensor, tf } from './backend.ts';
import { multiply } from './ops.ts';
import { Random } from './random.ts';

export type Dropout = (x: Tensor, rate: number) => Tensor;

export const noDropout: Dropout = (x) => x;

/** Every layer wants masks of the same shapes, and drawing several takes no more calls than drawing one. */
const MASKS_PER_DRAW = 4;

export interface SeededDropout extends Dropout, Disposable {
  /** Frees the masks that were drawn ahead. The next micro-batch has other shapes, so they would pile up. */
  freeUnused(): void;
}

/** Dropout for one training step. Each mask is a function of the seed, the step and the masks that came before it. */
export function seededDropout(seed: number, step: number): SeededDropout {
  const stream = (new Random(seed, 'dropout').integer(2 ** 31) + step) | 0;
  const unused = new Map<string, Tensor[]>();
  let draws = 0;

  function nextMask(shape: number[], rate: number): Tensor {
    const key = `${shape} ${rate}`;
    if (!unused.get(key)?.length) {
      const masks = kernels.dropoutMask(shape.with(0, MASKS_PER_DRAW * shape[0]), rate, [stream, draws++]);
      unused.set(key, tf.split(masks, MASKS_PER_DRAW).map(tf.keep));
    }
    return unused.get(key)?.shift() as Tensor;
  }

  const dropout: Dropout = (x, rate) =>
    rate === 0
      ? x
      : tf.tidy(() => {
          const mask = nextMask(x.shape, rate);
          const dropped = multiply(x, mask);
          mask.dispose();
          return dropped;
        });

  function freeUnused(): void {
    tf.dispose([...unused.values()]);
    unused.clear();
  }
  return Object.assign(dropout, { freeUnused, [Symbol.dispose]: freeUnused });
}

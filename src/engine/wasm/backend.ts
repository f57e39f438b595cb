import { countElements } from '../../collections.ts';
import '@tensorflow/tfjs-backend-wasm';
import tf from '@tensorflow/tfjs-core';
import { ExplainedError } from '../../errors.ts';
import type { Backend, ProductOptions } from '../backend.ts';
import { plainAdamUpdate } from '../plain-adam.ts';
import { Random } from '../random.ts';
import { floats, type Tensor } from '../tensor.ts';
import { TfjsBackend, unwrap, wrap } from '../tfjs/backend.ts';

interface Allocator {
  _malloc(bytes: number): number;
  _free(address: number): void;
}

export async function startWasm(): Promise<Backend> {
  if (!(await tf.setBackend('wasm'))) throw new ExplainedError('The WASM backend did not start.');
  checkAllocations((tf.backend() as unknown as { wasm: Allocator }).wasm);
  return new WasmBackend();
}

class WasmBackend extends TfjsBackend {
  readonly runsOnHost = true;
  readonly adamUpdate = plainAdamUpdate;

  /** WASM multiplies over ten times slower with a transpose flag than after a transpose. */
  matMul(a: Tensor, b: Tensor, { left, right }: ProductOptions): Tensor {
    const side = (x: Tensor, transposed?: boolean): tf.Tensor =>
      transposed ? tf.transpose(unwrap(x), [...x.shape.slice(2).keys(), x.rank - 1, x.rank - 2]) : unwrap(x);
    return wrap(tf.tidy(() => tf.matMul(side(a, left), side(b, right))));
  }

  scatterRows(rows: Tensor, indices: Tensor, rowCount: number): Tensor {
    const shape = rows.shape.with(0, rowCount);
    return wrap(tf.tidy(() => tf.scatterND(tf.reshape(unwrap(indices), [-1, 1]), unwrap(rows), shape)));
  }

  dropoutMask(shape: number[], rate: number, key: Tensor, site: number): Tensor {
    const random = new Random(...unwrap(key).dataSync(), site);
    const mask = new Float32Array(countElements(shape)).map(() => (random.uniform() < rate ? 0 : 1 / (1 - rate)));
    return this.upload(floats(mask, shape));
  }
}

/** When its 4 GB are used up, the library would write the next tensor at address 0, over its own data. */
function checkAllocations(wasm: Allocator): void {
  // The function replaces itself at its first call.
  wasm._free(wasm._malloc(1));
  const allocate = wasm._malloc;
  wasm._malloc = (bytes) => {
    const address = allocate(bytes);
    if (address !== 0) return address;
    throw new ExplainedError(
      'The WASM backend ran out of its 4 GB of memory. Lower training.micro_batch_tokens, choose a smaller encoder, ' +
        'or install the native backend with `raps setup`.',
    );
  };
}

import { ExplainedError } from '../errors.ts';
import { tf, useBackend } from './backend.ts';
import { portableKernels } from './kernels.ts';

interface Allocator {
  _malloc(bytes: number): number;
  _free(address: number): void;
}

/** Makes 'wasm' the active backend. */
export async function loadWasm(): Promise<void> {
  useBackend((await import('@tensorflow/tfjs-core')).default, portableKernels);
  await import('@tensorflow/tfjs-backend-wasm');
  if (!(await tf.setBackend('wasm'))) throw new ExplainedError('The WASM backend did not start.');
  checkAllocations((tf.backend() as unknown as { wasm: Allocator }).wasm);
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

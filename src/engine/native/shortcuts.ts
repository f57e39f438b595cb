import type { Tensor, TensorFlow } from '../backend.ts';
import { nativeBackend, rawOp } from './raw-ops.ts';

type Binary = (a: Tensor, b: Tensor | number) => Tensor;

/**
 * The library, with the operations that a step calls most sent straight to the binding. Their wrappers check, convert
 * and record their arguments, which takes as long as a small kernel does.
 */
export function withShortcuts(library: TensorFlow): TensorFlow {
  const binary =
    (kernel: string, wrapper: Binary): Binary =>
    (a, b) =>
      typeof b === 'number' ? wrapper(a, b) : rawOp(kernel, [a, b]);
  const shortcuts = {
    add: binary('AddV2', library.add),
    sub: binary('Sub', library.sub),
    mul: binary('Mul', library.mul),
    square: (x: Tensor): Tensor => rawOp('Square', [x]),
    rsqrt: (x: Tensor): Tensor => rawOp('Rsqrt', [x]),
    clone(x: Tensor): Tensor {
      nativeBackend().incRef(x.dataId);
      return library.engine().makeTensorFromTensorInfo(x);
    },
  };
  // The copy also flattens the library's exports, which are chains of getters.
  return { ...library, ...shortcuts } as TensorFlow;
}

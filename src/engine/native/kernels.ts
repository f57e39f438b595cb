import { constant } from '../backend.ts';
import type { Kernels } from '../kernels.ts';
import { nativeAdamState } from './adam.ts';
import { nativeDropoutMask } from './dropout.ts';
import { attribute, integers, nativeBackend, rawOp } from './raw-ops.ts';

/** TensorFlow's own kernels. Their TensorFlow.js wrappers add reshapes, copies or work on the host. */
export const nativeKernels: Kernels = {
  runsOnHost: () => !nativeBackend().isUsingGpuDevice,
  matMul(left, right, transposes = {}) {
    const [name, leftFlag, rightFlag] =
      left.rank === 2 ? ['MatMul', 'transpose_a', 'transpose_b'] : ['BatchMatMulV2', 'adj_x', 'adj_y'];
    const flags = [attribute.flag(leftFlag, transposes.left), attribute.flag(rightFlag, transposes.right)];
    return rawOp(name, [left, right], ...flags);
  },
  addBias: (matrix, bias) => rawOp('BiasAdd', [matrix, bias]),
  sumRows: (matrix) => rawOp('BiasAddGrad', [matrix]),
  meanOfEachRow: (matrix) => rawOp('Mean', [matrix, constant(1, 'int32')], attribute.flag('keep_dims', true)),
  halfSumSquares: (x) => rawOp('L2Loss', [x]),
  gatherRows: (matrix, indices) => rawOp('GatherV2', [matrix, indices, constant(0, 'int32')]),
  scatterRows: (rows, indices, rowCount) => rawOp('UnsortedSegmentSum', [rows, indices, integers(rowCount)]),
  wherePositive: (x, gate) => rawOp('ReluGrad', [x, gate]),
  dropoutMask: nativeDropoutMask,
  adamState: nativeAdamState,
};

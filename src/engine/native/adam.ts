import { constant, type Tensor, tf } from '../backend.ts';
import type { AdamSlot, AdamState } from '../kernels.ts';
import { attribute, rawEffect, rawOp } from './raw-ops.ts';

/** TensorFlow's reserved name for a variable that is freed with its handle. */
const ANONYMOUS = 'cd2c89b7-88b7-44c8-ad83-06c2a9158347';
const FLOAT = attribute.dataType('dtype', 'float32');

/** Resource variables, which one kernel updates in place on the device. */
export function nativeAdamState(initial: Record<AdamSlot, Tensor>): AdamState {
  const weights = createVariable(initial.weights);
  const firstMoment = createVariable(initial.firstMoment);
  const secondMoment = createVariable(initial.secondMoment);
  const slots = { weights, firstMoment, secondMoment };
  const read = (slot: AdamSlot): Tensor => rawOp('ReadVariableOp', [slots[slot]], FLOAT);

  return {
    read,
    update(gradient, { rate, epsilon, beta1, beta2, shrink }) {
      // Scoped, because the kernel below copies weights that anything else still refers to.
      if (shrink !== 1) tf.tidy(() => rawEffect('AssignVariableOp', [weights, tf.mul(read('weights'), shrink)]));
      // Beta powers of zero turn the kernel's own bias correction off.
      const settings = [
        constant(0),
        constant(0),
        tf.scalar(rate),
        constant(beta1),
        constant(beta2),
        tf.scalar(epsilon),
      ];
      rawEffect('ResourceApplyAdam', [weights, firstMoment, secondMoment, ...settings, gradient]);
    },
    dispose: () => tf.dispose(slots),
  };
}

function createVariable(value: Tensor): Tensor {
  const handle = rawOp(
    'VarHandleOp',
    [],
    FLOAT,
    attribute.shape('shape', value.shape),
    attribute.string('shared_name', ANONYMOUS),
  );
  rawEffect('AssignVariableOp', [handle, value]);
  return tf.keep(handle);
}

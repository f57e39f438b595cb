import { type AdamScalars, type AdamState, backend } from './backend.ts';
import * as raw from './raw.ts';
import { dispose, scope, type Tensor } from './tensor.ts';

/** AdamW's update from simple operations, for backends that have no kernel for it. */
export function plainAdamUpdate(state: AdamState, gradient: Tensor, scalars: AdamScalars): AdamState {
  const { clip, rate, epsilon, beta1, beta2, shrink } = scalars;
  const blend = (average: Tensor, latest: Tensor, beta: Tensor): Tensor =>
    scope(() => raw.add(raw.mul(average, beta), raw.mul(latest, raw.sub(1, beta))));
  const clipped = scope(() => backend.wherePositive(raw.mul(gradient, clip), backend.broadcast(clip, gradient.shape)));
  const firstMoment = blend(state.firstMoment, clipped, beta1);
  const secondMoment = scope(() => blend(state.secondMoment, raw.square(clipped), beta2));
  const change = scope(() => raw.mul(raw.div(firstMoment, raw.add(raw.sqrt(secondMoment), epsilon)), rate));
  const weights = scope(() => raw.sub(shrink ? raw.mul(state.weights, shrink) : state.weights, change));
  dispose([clipped, change, ...Object.values(state)]);
  return { weights, firstMoment, secondMoment };
}

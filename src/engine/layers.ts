import { primitive } from './autograd.ts';
import { backend, type Standardised } from './backend.ts';
import { type Declare, normal, ones, type Parameter, zeros } from './parameters.ts';
import * as raw from './raw.ts';
import type { Tensor } from './tensor.ts';

/** x Wᵀ + b, for x [rows, in] and W [out, in]. With `mixed`, the products may be taken in bfloat16. */
export function linear(x: Tensor, weight: Tensor, bias: Tensor, { mixed = false } = {}): Tensor {
  return primitive([x, weight, bias], (save) => {
    const [savedX, savedWeight] = [save(x, weight), save(weight, x)];
    return {
      value: raw.add(raw.matMul(x, weight, { right: true, mixed }), bias),
      backward: (dy) => [
        () => raw.matMul(dy, savedWeight, { mixed }),
        () => raw.matMul(dy, savedX, { left: true, mixed }),
        () => raw.sum(dy, [0]),
      ],
    };
  });
}

/** Layer normalisation: γ (x − mean) / √(variance + ε) + β, for each row of x. */
export function layerNorm(x: Tensor, gain: Tensor, bias: Tensor, epsilon: number): Tensor {
  if (backend.layerNorm) return backend.layerNorm(x, gain, bias, epsilon);
  return primitive([x, gain, bias], (save) => {
    const { unit, saved, gradient } = backend.standardise?.(x, epsilon) ?? standardise(x, epsilon);
    const [forInput, forGain] = [saved.map((tensor) => save(tensor, x)), save(unit, gain)];
    return {
      value: raw.add(raw.mul(unit, gain), bias),
      backward: (dy) => [
        () => gradient(raw.mul(dy, gain), forInput),
        () => raw.sum(raw.mul(dy, forGain), [0]),
        () => raw.sum(dy, [0]),
      ],
    };
  });
}

function standardise(x: Tensor, epsilon: number): Standardised {
  const centred = raw.sub(x, raw.meanLast(x));
  const inverseDeviation = raw.rsqrt(raw.add(raw.meanLast(raw.square(centred)), epsilon));
  const unit = raw.mul(centred, inverseDeviation);
  return {
    unit,
    saved: [unit, inverseDeviation],
    gradient(dUnit, [savedUnit, factor]) {
      const alongUnit = raw.mul(savedUnit, raw.meanLast(raw.mul(dUnit, savedUnit)));
      return raw.mul(raw.sub(raw.sub(dUnit, raw.meanLast(dUnit)), alongUnit), factor);
    },
  };
}

export interface DenseOptions {
  /** The standard deviation of the starting weights. */
  deviation?: number;
  /** Whether its products may be taken in bfloat16. */
  mixed?: boolean;
  /** Outputs to add after the real ones. Their weights start at zero, and are not saved. */
  spareOutputs?: number;
}

export class Dense {
  readonly weight: Parameter;
  readonly bias: Parameter;
  private readonly options: DenseOptions;

  /** Several paths make one wide layer, whose outputs lie side by side: one product instead of several. */
  constructor(declare: Declare, path: string | string[], inputs: number, outputs: number, options: DenseOptions = {}) {
    const { deviation = 0.02, spareOutputs } = options;
    const names = (suffix: string): string[] => [path].flat().map((each) => `${each}.${suffix}`);
    this.weight = declare(names('weight'), [outputs, inputs], normal(deviation), spareOutputs);
    this.bias = declare(names('bias'), [outputs], zeros, spareOutputs);
    this.options = options;
  }

  apply(x: Tensor): Tensor {
    return linear(x, this.weight.value, this.bias.value, this.options);
  }
}

export class LayerNorm {
  private readonly gain: Parameter;
  private readonly bias: Parameter;
  private readonly epsilon: number;

  constructor(declare: Declare, path: string, width: number, epsilon: number) {
    this.gain = declare(`${path}.weight`, [width], ones);
    this.bias = declare(`${path}.bias`, [width], zeros);
    this.epsilon = epsilon;
  }

  apply(x: Tensor): Tensor {
    return layerNorm(x, this.gain.value, this.bias.value, this.epsilon);
  }
}

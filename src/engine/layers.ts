import { primitive } from './autograd.ts';
import { backend, type Standardised } from './backend.ts';
import { matMul } from './ops.ts';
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
export function layerNorm(x: Tensor, gain: Tensor, bias: Tensor | undefined, epsilon: number): Tensor {
  if (backend.layerNorm) return backend.layerNorm(x, gain, bias ?? backend.fill(gain.shape, 0), epsilon);
  return primitive(bias ? [x, gain, bias] : [x, gain], (save) => {
    const { unit, saved, gradient } = backend.standardise?.(x, epsilon) ?? standardise(x, epsilon);
    const [forInput, forGain] = [saved.map((tensor) => save(tensor, x)), save(unit, gain)];
    const scaled = raw.mul(unit, gain);
    return {
      value: bias ? raw.add(scaled, bias) : scaled,
      backward: (dy) => [
        () => gradient(raw.mul(dy, gain), forInput),
        () => raw.sum(raw.mul(dy, forGain), [0]),
        ...(bias ? [() => raw.sum(dy, [0])] : []),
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

export interface Module {
  apply(x: Tensor): Tensor;
}

export interface DenseOptions {
  /** The standard deviation of the starting weights. */
  deviation?: number;
  /** Whether its products may be taken in bfloat16. */
  mixed?: boolean;
  /** Outputs to add after the real ones. Their weights start at zero, and are not saved. */
  spareOutputs?: number;
}

/** A linear layer with no bias. */
export class Projection {
  private readonly weight: Parameter;
  private readonly mixed?: boolean;

  constructor(
    declare: Declare,
    path: string,
    inputs: number,
    outputs: number,
    { deviation = 0.02, mixed }: DenseOptions,
  ) {
    this.weight = declare(`${path}.weight`, [outputs, inputs], normal(deviation));
    this.mixed = mixed;
  }

  apply(x: Tensor): Tensor {
    return matMul(x, this.weight.value, { right: true, mixed: this.mixed });
  }
}

export class Dense {
  readonly weight: Parameter;
  readonly bias: Parameter;
  private readonly options: DenseOptions;

  /** Several paths make one wide layer, whose outputs lie side by side: one product instead of several. */
  constructor(declare: Declare, path: string | string[], inputs: number, outputs: number, options: DenseOptions = {}) {
    const { deviation = 0.02, spareOutputs: spareRows } = options;
    const names = (suffix: string): string[] => [path].flat().map((each) => `${each}.${suffix}`);
    this.weight = declare(names('weight'), [outputs, inputs], normal(deviation), { spareRows });
    this.bias = declare(names('bias'), [outputs], zeros, { spareRows, decays: false });
    this.options = options;
  }

  apply(x: Tensor): Tensor {
    return linear(x, this.weight.value, this.bias.value, this.options);
  }
}

export class LayerNorm {
  private readonly gain: Parameter;
  private readonly bias?: Parameter;
  private readonly epsilon: number;

  constructor(declare: Declare, path: string, width: number, epsilon: number, { bias = true } = {}) {
    this.gain = declare(`${path}.weight`, [width], ones, { decays: false });
    if (bias) this.bias = declare(`${path}.bias`, [width], zeros, { decays: false });
    this.epsilon = epsilon;
  }

  apply(x: Tensor): Tensor {
    return layerNorm(x, this.gain.value, this.bias?.value, this.epsilon);
  }
}

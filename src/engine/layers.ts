import { primitive } from './autograd.ts';
import { constant, kernels, type Tensor, tf } from './backend.ts';
import { type Declare, normal, ones, type Parameter, zeros } from './parameters.ts';

/** x Wᵀ + b, for x [rows, in] and W [out, in]. */
export function linear(x: Tensor, weight: Tensor, bias: Tensor): Tensor {
  return primitive([x, weight, bias], (save) => {
    const [savedX, savedWeight] = [save(x, weight), save(weight, x)];
    return {
      value: kernels.addBias(kernels.matMul(x, weight, { right: true }), bias),
      backward: (dy) => [
        () => kernels.matMul(dy, savedWeight),
        () => kernels.matMul(dy, savedX, { left: true }),
        () => kernels.sumRows(dy),
      ],
    };
  });
}

/** γ (x − mean) / √(variance + ε) + β, for each row of x. */
export function layerNorm(x: Tensor, gain: Tensor, bias: Tensor, epsilon: number): Tensor {
  const rowMean = kernels.meanOfEachRow;
  return primitive([x, gain, bias], (save) => {
    const centred = tf.sub(x, rowMean(x));
    const precision = save(tf.rsqrt(tf.add(rowMean(tf.square(centred)), constant(epsilon))));
    const unit = save(tf.mul(centred, precision));
    const inputGradient = (dUnit: Tensor): Tensor => {
      const alongUnit = tf.mul(unit, rowMean(tf.mul(dUnit, unit)));
      return tf.mul(tf.sub(tf.sub(dUnit, rowMean(dUnit)), alongUnit), precision);
    };
    return {
      value: kernels.addBias(tf.mul(unit, gain), bias),
      backward: (dy) => [
        () => inputGradient(tf.mul(dy, gain)),
        () => kernels.sumRows(tf.mul(dy, unit)),
        () => kernels.sumRows(dy),
      ],
    };
  });
}

export class Dense {
  readonly weight: Parameter;
  readonly bias: Parameter;

  /** Several paths make one wide layer, whose outputs lie side by side: one product instead of several. */
  constructor(declare: Declare, path: string | string[], inputs: number, outputs: number, deviation = 0.02) {
    const names = (suffix: string): string[] => [path].flat().map((each) => `${each}.${suffix}`);
    this.weight = declare(names('weight'), [outputs, inputs], normal(deviation));
    this.bias = declare(names('bias'), [outputs], zeros);
  }

  apply(x: Tensor): Tensor {
    return linear(x, this.weight.value, this.bias.value);
  }
}

export class LayerNorm {
  private readonly gain: Parameter;
  private readonly bias: Parameter;

  constructor(
    declare: Declare,
    path: string,
    width: number,
    private readonly epsilon: number,
  ) {
    this.gain = declare(`${path}.weight`, [width], ones);
    this.bias = declare(`${path}.bias`, [width], zeros);
  }

  apply(x: Tensor): Tensor {
    return layerNorm(x, this.gain.value, this.bias.value, this.epsilon);
  }
}

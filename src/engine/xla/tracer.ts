// A backend that computes nothing: it records each operation as StableHLO.
import { countElements } from '../../collections.ts';
import type { AdamScalars, AdamState, Backend, Binary, ProductOptions, Reduction, Unary } from '../backend.ts';
import { plainAdamUpdate } from '../plain-adam.ts';
import { type HostArray, Tensor } from '../tensor.ts';
import * as hlo from './stablehlo.ts';
import { elementwise, type Value } from './stablehlo.ts';

const UNARY: Record<Unary, (x: Value) => Value> = {
  square: (x) => elementwise('multiply', x, x),
  sqrt: (x) => elementwise('sqrt', x),
  rsqrt: (x) => elementwise('rsqrt', x),
  exp: (x) => elementwise('exponential', x),
  log: (x) => elementwise('log', x),
  erf: hlo.erf,
  sigmoid: (x) => elementwise('logistic', x),
  tanh: (x) => elementwise('tanh', x),
  relu: (x) => elementwise('maximum', x, 0),
  // max(x, 0) + log(1 + e^−|x|), which cannot overflow.
  softplus: (x) =>
    elementwise(
      'add',
      UNARY.relu(x),
      elementwise('log_plus_one', UNARY.exp(elementwise('negate', elementwise('abs', x)))),
    ),
};

const BINARY = { add: 'add', sub: 'subtract', mul: 'multiply', div: 'divide', maximum: 'maximum' };

const GOLDEN_RATIO = 0x9e3779b1;
const SITE_STRIDE = 0x632be5ab;

export function wrap(value: Value): Tensor {
  return Tensor.wrap(value.shape, value);
}

export abstract class Tracer implements Backend {
  readonly runsOnHost = false;
  /** Whether `mixed` products are taken in bfloat16. */
  protected usesBfloat16 = false;

  abstract read(x: Tensor): Promise<Float32Array>;
  /** The value that stands for a tensor in the current trace. */
  protected abstract unwrap(x: Tensor): Value;

  upload(array: HostArray): Tensor {
    return wrap(hlo.literal(array));
  }

  fill(shape: number[], value: number): Tensor {
    return wrap(shape.length === 0 ? hlo.scalar(value) : hlo.broadcast(hlo.scalar(value), shape));
  }

  unary(name: Unary, x: Tensor): Tensor {
    return wrap(UNARY[name](this.unwrap(x)));
  }

  binary(name: Binary, a: Tensor, b: Tensor): Tensor {
    const [left, right] = [this.unwrap(a), this.unwrap(b)];
    return wrap(
      name === 'equal' ? hlo.convert(hlo.compare('EQ', left, right), 'f32') : elementwise(BINARY[name], left, right),
    );
  }

  wherePositive(x: Tensor, gate: Tensor): Tensor {
    return wrap(hlo.select(hlo.compare('GT', this.unwrap(gate), 0), this.unwrap(x), hlo.scalar(0)));
  }

  reduce(name: Reduction, x: Tensor, axes: number[], keep: boolean): Tensor {
    const total = hlo.reduce(name === 'max' ? 'maximum' : 'add', this.unwrap(x), axes);
    const result = name === 'mean' ? elementwise('multiply', total, countElements(total.shape) / x.size) : total;
    return wrap(
      keep
        ? hlo.reshape(
            result,
            x.shape.map((size, axis) => (axes.includes(axis) ? 1 : size)),
          )
        : result,
    );
  }

  halfSumSquares(x: Tensor): Tensor {
    return wrap(elementwise('multiply', hlo.reduce('add', UNARY.square(this.unwrap(x)), [...x.shape.keys()]), 0.5));
  }

  softmax(x: Tensor): Tensor {
    const last = [x.rank - 1];
    const powers = this.unary('exp', this.binary('sub', x, this.reduce('max', x, last, true)));
    return this.binary('div', powers, this.reduce('sum', powers, last, true));
  }

  /** A product in bfloat16 still adds in float32, and rounds only its result. */
  matMul(a: Tensor, b: Tensor, { left, right, mixed }: ProductOptions): Tensor {
    const [first, second] = [a, b].map((side) =>
      hlo.convert(this.unwrap(side), mixed && this.usesBfloat16 ? 'bf16' : 'f32'),
    );
    return wrap(hlo.convert(hlo.dot(first, second, a.rank - (left ? 2 : 1), b.rank - (right ? 1 : 2)), 'f32'));
  }

  reshape(x: Tensor, shape: number[]): Tensor {
    return wrap(hlo.reshape(this.unwrap(x), shape));
  }

  transpose(x: Tensor, order: number[]): Tensor {
    return wrap(hlo.transpose(this.unwrap(x), order));
  }

  concat(parts: Tensor[], axis: number): Tensor {
    return wrap(
      hlo.concatenate(
        parts.map((part) => this.unwrap(part)),
        axis,
      ),
    );
  }

  split(x: Tensor, sizes: number[], axis: number): Tensor[] {
    let end = 0;
    return sizes.map((size) => {
      end += size;
      return wrap(hlo.slice(this.unwrap(x), end - size, size, axis));
    });
  }

  broadcast(x: Tensor, shape: number[]): Tensor {
    return wrap(hlo.broadcast(this.unwrap(x), shape));
  }

  gatherRows(matrix: Tensor, indices: Tensor): Tensor {
    return wrap(hlo.gatherRows(this.unwrap(matrix), this.unwrap(indices)));
  }

  scatterRows(rows: Tensor, indices: Tensor, rowCount: number): Tensor {
    const zeros = hlo.broadcast(hlo.scalar(0), rows.shape.with(0, rowCount));
    return wrap(hlo.scatterAdd(zeros, this.unwrap(indices), this.unwrap(rows)));
  }

  /** An integer hash of each entry's position. It fuses into the kernel that reads it, and is the same on every device. */
  dropoutMask(shape: number[], rate: number, key: Tensor, site: number): Tensor {
    const [first, second] = [0, 1].map((word) =>
      hlo.reshape(hlo.slice(hlo.bitcast(this.unwrap(key), 'ui32'), word, 1), []),
    );
    const spread = elementwise('multiply', hlo.reshape(hlo.iota(countElements(shape)), shape), GOLDEN_RATIO);
    const shifted = elementwise('add', elementwise('add', spread, second), Math.imul(site, SITE_STRIDE));
    const isDropped = hlo.compare('LT', mix32(elementwise('xor', shifted, first)), Math.floor(rate * 2 ** 32));
    return wrap(hlo.select(isDropped, hlo.scalar(0), hlo.scalar(1 / (1 - rate))));
  }

  adamUpdate(state: AdamState, gradient: Tensor, scalars: AdamScalars): AdamState {
    return plainAdamUpdate(state, gradient, scalars);
  }
}

/** MurmurHash3's finaliser. */
function mix32(x: Value): Value {
  const fold = (bits: Value, shift: number): Value =>
    elementwise('xor', bits, elementwise('shift_right_logical', bits, shift));
  return fold(elementwise('multiply', fold(elementwise('multiply', fold(x, 16), 0x85ebca6b), 13), 0xc2b2ae35), 16);
}

// The library's kernels, with shaders of our own where those are wrong, slow or not repeatable.

import tf from '@tensorflow/tfjs-core';
import { countElements } from '../../collections.ts';
import type { AdamScalars, AdamState, ProductOptions, Reduction } from '../backend.ts';
import { constant } from '../raw.ts';
import type { Tensor } from '../tensor.ts';
import { TfjsBackend, unwrap, wrap } from '../tfjs/backend.ts';
import { f32, i32, runShader, u32 } from './shader.ts';

/** Multiplications in a product that is too small to repay compiling and running a tiled shader. */
export const SMALL_PRODUCT: number = 2 ** 22;
// The library transposes, then gives each sum 64 threads, which mostly wait for each other when the sum is short.
const SHORT_ROW = 64;
const SHORT_COLUMN = 1024;

export class WebGpuBackend extends TfjsBackend {
  readonly runsOnHost = false;

  /** A shader may assume that no number is NaN, so this looks at the bits of the gate. */
  override wherePositive(x: Tensor, gate: Tensor): Tensor {
    const body = `
      let bits = bitcast<u32>(gate[index]);
      result[index] = select(0.0, x[index], bits > 0u && bits <= 0x7f800000u);`;
    return runShader({ name: 'wherePositive', inputs: { x, gate }, uniforms: {}, result: x.shape, body });
  }

  /** A short sum gets one thread. */
  override reduce(name: Reduction, x: Tensor, axes: number[], keep: boolean): Tensor {
    const [axis] = axes;
    const [count, stride] = [x.shape[axis], countElements(x.shape.slice(axis + 1))];
    const isShort = axes.length === 1 && count <= (stride === 1 ? SHORT_ROW : SHORT_COLUMN);
    if (name === 'max' || !isShort) return super.reduce(name, x, axes, keep);
    return runShader({
      name: 'sumShortAxis',
      inputs: { x },
      uniforms: { count: i32(count), stride: i32(stride), divisor: f32(name === 'mean' ? count : 1) },
      result: keep ? x.shape.with(axis, 1) : x.shape.toSpliced(axis, 1),
      body: `
        let stride = uniforms.stride;
        let start = index / stride * stride * uniforms.count + index % stride;
        var total = 0.0;
        for (var at = 0; at < uniforms.count; at++) { total += x[start + at * stride]; }
        result[index] = total / uniforms.divisor;`,
    });
  }

  /** Beyond 65,535 rows, the library's softmax runs spare rows, which write over the last real value. */
  override softmax(logits: Tensor): Tensor {
    const width = logits.shape[logits.rank - 1];
    return runShader({
      name: 'rowSoftmax',
      inputs: { logits },
      uniforms: { width: i32(width) },
      result: logits.shape,
      threads: logits.size / width,
      body: `
        let start = index * uniforms.width;
        let end = start + uniforms.width;
        var largest = logits[start];
        for (var at = start; at < end; at++) { largest = max(largest, logits[at]); }
        var total = 0.0;
        for (var at = start; at < end; at++) { total += exp(logits[at] - largest); }
        for (var at = start; at < end; at++) { result[at] = exp(logits[at] - largest) / total; }`,
    });
  }

  matMul(a: Tensor, b: Tensor, { left = false, right = false }: ProductOptions): Tensor {
    const [rows, inner] = left ? a.shape.slice(-2).reverse() : a.shape.slice(-2);
    const columns = b.shape[b.rank - (right ? 2 : 1)];
    if (a.size * columns > SMALL_PRODUCT) return wrap(tf.matMul(unwrap(a), unwrap(b), left, right));
    return runShader({
      name: `smallProduct ${left} ${right}`,
      inputs: { a, b },
      uniforms: { rows: i32(rows), inner: i32(inner), columns: i32(columns) },
      result: [...a.shape.slice(0, -2), rows, columns],
      body: `
        let rows = uniforms.rows;
        let inner = uniforms.inner;
        let columns = uniforms.columns;
        let batch = index / (rows * columns);
        let row = index / columns % rows;
        let column = index % columns;
        var total = 0.0;
        for (var k = 0; k < inner; k++) {
          total += a[batch * rows * inner + ${left ? 'k * rows + row' : 'row * inner + k'}]
            * b[batch * inner * columns + ${right ? 'column * inner + k' : 'k * columns + column'}];
        }
        result[index] = total;`,
    });
  }

  /** One thread adds up each column in order. The library's atomic additions would round differently in every run. */
  scatterRows(rows: Tensor, indices: Tensor, rowCount: number): Tensor {
    return runShader({
      name: 'scatterRows',
      inputs: { rows, indices },
      uniforms: { count: i32(indices.size) },
      result: this.fill(rows.shape.with(0, rowCount), 0),
      threads: rows.shape[1],
      body: `
        let width = uniforms.threads;
        for (var row = 0; row < uniforms.count; row++) {
          result[indices[row] * width + index] += rows[row * width + index];
        }`,
    });
  }

  /** Each entry is a hash of the key, the site and its position. `mix32` is MurmurHash3's finaliser. */
  dropoutMask(shape: number[], rate: number, key: Tensor, site: number): Tensor {
    return runShader({
      name: 'dropoutMask',
      inputs: { key },
      uniforms: { site: i32(site), threshold: u32(rate * 2 ** 32), kept: f32(1 / (1 - rate)) },
      result: shape,
      functions: `
        fn mix32(value: u32) -> u32 {
          var x = (value ^ (value >> 16)) * 0x85ebca6bu;
          x = (x ^ (x >> 13)) * 0xc2b2ae35u;
          return x ^ (x >> 16);
        }`,
      body: `
        let bits = mix32(mix32(mix32(u32(index)) ^ u32(key[0])) + mix32(u32(key[1] + uniforms.site)));
        result[index] = select(uniforms.kept, 0.0, bits < uniforms.threshold);`,
    });
  }

  /** Three passes and no temporaries. Simple operations would hold several copies of an embedding table at once. */
  adamUpdate(state: AdamState, gradient: Tensor, scalars: AdamScalars): AdamState {
    const { clip, rate, epsilon, beta1, beta2, shrink = constant(1) } = scalars;
    const replace = (name: keyof AdamState, formula: string, inputs: Record<string, Tensor>): Tensor => {
      const [old, body] = [state[name], `result[index] = ${formula};`];
      const result = runShader({ name, inputs: { old, ...inputs }, uniforms: {}, result: old.shape, body });
      old.dispose();
      return result;
    };
    const clipped = 'select(0.0, gradient[index] * clip[0], clip[0] > 0.0)';
    const blend = (name: keyof AdamState, latest: string, beta: Tensor): Tensor =>
      replace(name, `beta[0] * old[index] + (1.0 - beta[0]) * ${latest}`, { gradient, clip, beta });
    const first = blend('firstMoment', clipped, beta1);
    const second = blend('secondMoment', `${clipped} * ${clipped}`, beta2);
    const weights = replace(
      'weights',
      'shrink[0] * old[index] - rate[0] * first[index] / (sqrt(second[index]) + epsilon[0])',
      { first, second, rate, epsilon, shrink },
    );
    return { weights, firstMoment: first, secondMoment: second };
  }
}

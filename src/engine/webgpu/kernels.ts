import { constant, type Tensor, tf } from '../backend.ts';
import { type AdamSlot, type AdamState, type Kernels, portableKernels, type Transposes } from '../kernels.ts';
import { retain } from '../tensors.ts';
import { f32, i32, runShader, u32 } from './shader.ts';

/** Multiplications in a product that is too small to repay compiling and running a tiled shader. */
export const SMALL_PRODUCT: number = 2 ** 22;

export const webGpuKernels: Kernels = {
  ...portableKernels,
  runsOnHost: () => false,
  matMul,
  // A sum runs in one workgroup, which is too slow and too inexact for a whole embedding table.
  halfSumSquares: (x) => tf.mul(tf.sum(x.rank > 1 ? tf.sum(tf.square(x), -1) : tf.square(x)), constant(0.5)),
  scatterRows,
  dropoutMask,
  adamState,
};

function matMul(left: Tensor, right: Tensor, transposes: Transposes = {}): Tensor {
  const [rows, inner] = transposes.left ? left.shape.slice(-2).reverse() : left.shape.slice(-2);
  const columns = right.shape[right.rank - (transposes.right ? 2 : 1)];
  if (left.size * columns > SMALL_PRODUCT) return tf.matMul(left, right, transposes.left, transposes.right);
  return runShader({
    name: `smallProduct ${Boolean(transposes.left)} ${Boolean(transposes.right)}`,
    inputs: { left, right },
    uniforms: { rows: i32(rows), inner: i32(inner), columns: i32(columns) },
    result: [...left.shape.slice(0, -2), rows, columns],
    body: `
      let rows = uniforms.rows;
      let inner = uniforms.inner;
      let columns = uniforms.columns;
      let batch = index / (rows * columns);
      let row = index / columns % rows;
      let column = index % columns;
      var total = 0.0;
      for (var k = 0; k < inner; k++) {
        total += left[batch * rows * inner + ${transposes.left ? 'k * rows + row' : 'row * inner + k'}]
          * right[batch * inner * columns + ${transposes.right ? 'column * inner + k' : 'k * columns + column'}];
      }
      result[index] = total;`,
  });
}

/** One thread adds up each column in order. The library's atomic additions would round differently in every run. */
function scatterRows(rows: Tensor, indices: Tensor, rowCount: number): Tensor {
  const rowShape = rows.shape.slice(1);
  return runShader({
    name: 'scatterRows',
    inputs: { rows, indices },
    uniforms: { count: i32(indices.size) },
    result: tf.fill([rowCount, ...rowShape], 0),
    threads: tf.util.sizeFromShape(rowShape),
    body: `
      let width = uniforms.threads;
      for (var row = 0; row < uniforms.count; row++) {
        result[indices[row] * width + index] += rows[row * width + index];
      }`,
  });
}

/** Each entry is a hash of the seed and its position. `mix32` is MurmurHash3's finaliser. */
function dropoutMask(shape: number[], rate: number, [stream, serial]: [number, number]): Tensor {
  return runShader({
    name: 'dropoutMask',
    inputs: {},
    uniforms: { stream: u32(stream), serial: u32(serial), threshold: u32(rate * 2 ** 32), kept: f32(1 / (1 - rate)) },
    result: shape,
    functions: `
      fn mix32(value: u32) -> u32 {
        var x = (value ^ (value >> 16)) * 0x85ebca6bu;
        x = (x ^ (x >> 13)) * 0xc2b2ae35u;
        return x ^ (x >> 16);
      }`,
    body: `
      let bits = mix32(mix32(mix32(u32(index)) ^ uniforms.stream) + mix32(uniforms.serial));
      result[index] = select(uniforms.kept, 0.0, bits < uniforms.threshold);`,
  });
}

/** Three passes and no temporaries. Plain operations would hold a dozen copies of an embedding table at once. */
function adamState(initial: Record<AdamSlot, Tensor>): AdamState {
  const slots = {
    weights: retain(initial.weights),
    firstMoment: retain(initial.firstMoment),
    secondMoment: retain(initial.secondMoment),
  };
  const replace = (slot: AdamSlot, formula: string, inputs: Record<string, Tensor>, numbers: object): void => {
    const old = slots[slot];
    const uniforms = Object.fromEntries(Object.entries(numbers).map(([key, value]) => [key, f32(value)]));
    const body = `result[index] = ${formula};`;
    slots[slot] = tf.keep(runShader({ name: slot, inputs: { old, ...inputs }, uniforms, result: old.shape, body }));
    old.dispose();
  };
  const blend = (slot: AdamSlot, latest: string, gradient: Tensor, beta: number): void =>
    replace(slot, `uniforms.beta * old[index] + uniforms.rest * ${latest}`, { gradient }, { beta, rest: 1 - beta });

  return {
    read: (slot) => tf.clone(slots[slot]),
    update(gradient, { rate, epsilon, beta1, beta2, shrink }) {
      blend('firstMoment', 'gradient[index]', gradient, beta1);
      blend('secondMoment', 'gradient[index] * gradient[index]', gradient, beta2);
      replace(
        'weights',
        'uniforms.shrink * old[index] - uniforms.rate * first[index] / (sqrt(second[index]) + uniforms.epsilon)',
        { first: slots.firstMoment, second: slots.secondMoment },
        { rate, epsilon, shrink },
      );
    },
    dispose: () => tf.dispose(slots),
  };
}

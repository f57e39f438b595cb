// TensorFlow's own kernels, called through the binding of tfjs-node-gpu. Its JavaScript wrappers are not used, because
// they add reshapes, copies and work on the host.
import { countElements } from '../../collections.ts';
import type {
  AdamScalars,
  AdamState,
  Backend,
  Binary,
  ProductOptions,
  Reduction,
  Standardised,
  Unary,
} from '../backend.ts';
import { dispose, floats, type HostArray, integers, scope, Tensor } from '../tensor.ts';
import { buildDropoutTable, TABLE_ROWS } from './dropout-table.ts';

interface Attribute {
  name: string;
  type: number;
  value: boolean | number | string | number[];
}

/** The part of the compiled binding that is used here. It names tensors by number. */
export interface Binding {
  isUsingGpuDevice(): boolean;
  createTensor(shape: number[], type: number, values: Float32Array | Int32Array): number;
  deleteTensor(id: number): void;
  tensorDataSync(id: number): Float32Array;
  executeOp(
    name: string,
    attributes: Attribute[],
    inputs: number[],
    outputs: number,
  ): { id: number; shape: number[] }[];
}

interface Handle {
  id: number;
  /** Its values, where the host knows them. */
  values?: ArrayLike<number>;
}

/** A list of numbers stands for an int32 vector, and a number for an int32 scalar. */
type Input = Tensor | number[] | number;

// TF_DataType and TF_AttrType, from TensorFlow's C API.
const [FLOAT32, INT32, BOOL] = [1, 3, 10];
const attribute =
  (type: number) =>
  (name: string, value: Attribute['value'] = false): Attribute => ({ name, type, value });
const [text, whole, real, flag, dataType, dimensions] = [0, 1, 2, 3, 4, 5].map(attribute);

const KERNELS: Record<Unary | Binary | Reduction, string> = {
  ...{ square: 'Square', sqrt: 'Sqrt', rsqrt: 'Rsqrt', exp: 'Exp', log: 'Log', erf: 'Erf' },
  ...{ sigmoid: 'Sigmoid', tanh: 'Tanh', softplus: 'Softplus', relu: 'Relu' },
  ...{ add: 'AddV2', sub: 'Sub', mul: 'Mul', div: 'RealDiv', maximum: 'Maximum', equal: 'Equal' },
  ...{ sum: 'Sum', mean: 'Mean', max: 'Max' },
};

/** TensorFlow's reserved name for a variable that is freed with its handle. */
const ANONYMOUS = 'cd2c89b7-88b7-44c8-ad83-06c2a9158347';

export class NativeBackend implements Backend {
  readonly runsOnHost: boolean;
  readonly standardise?: Backend['standardise'];
  private readonly binding: Binding;
  private readonly kept = new Map<string, Tensor>();

  constructor(binding: Binding) {
    this.binding = binding;
    this.runsOnHost = !binding.isUsingGpuDevice();
    // On a CPU the kernel is no faster than its parts, and saves more for the gradient. On a GPU every call costs.
    if (!this.runsOnHost) this.standardise = this.standardiseByBatchNorm;
  }

  upload({ values, shape }: HostArray): Tensor {
    const areIndices = values instanceof Int32Array;
    const id = this.binding.createTensor(shape, areIndices ? INT32 : FLOAT32, values);
    return this.wrap(shape, { id, values: areIndices ? values : undefined });
  }

  async read(x: Tensor): Promise<Float32Array> {
    return this.binding.tensorDataSync((x.handle as Handle).id);
  }

  fill(shape: number[], value: number): Tensor {
    const scalar = (): Tensor => this.upload(floats([value], []));
    return shape.length === 0 ? scalar() : scope(() => this.run('Fill', [shape, scalar()]));
  }

  unary(name: Unary, x: Tensor): Tensor {
    return this.run(KERNELS[name], [x]);
  }

  binary(name: Binary, a: Tensor, b: Tensor): Tensor {
    if (name === 'add' && a.rank === 2 && b.rank === 1 && a.shape[1] === b.size) return this.run('BiasAdd', [a, b]);
    if (name !== 'equal') return this.run(KERNELS[name], [a, b]);
    return scope(() =>
      this.run('Cast', [this.run(KERNELS.equal, [a, b])], dataType('SrcT', BOOL), dataType('DstT', FLOAT32)),
    );
  }

  wherePositive(x: Tensor, gate: Tensor): Tensor {
    // ReluGrad multiplies by 1 or 0, so it would let a NaN through. The scalars that guard an update can be NaN.
    if (x.rank > 0) return this.run('ReluGrad', [x, gate]);
    return scope(() => this.run('SelectV2', [this.run('Greater', [gate, this.zero]), x, this.zero]));
  }

  reduce(name: Reduction, x: Tensor, axes: number[], keep: boolean): Tensor {
    if (name === 'sum' && x.rank === 2 && !keep && `${axes}` === '0') return this.run('BiasAddGrad', [x]);
    return this.run(KERNELS[name], [x, axes], flag('keep_dims', keep));
  }

  halfSumSquares(x: Tensor): Tensor {
    return this.run('L2Loss', [x]);
  }

  softmax(x: Tensor): Tensor {
    return this.run('Softmax', [x]);
  }

  /** As in Keras: batch normalisation of one image, with a channel for each row. */
  private standardiseByBatchNorm(matrix: Tensor, epsilon: number): Standardised {
    const [rows] = matrix.shape;
    const toImage = (x: Tensor): Tensor => this.reshape(x, [1, ...x.shape, 1]);
    const filled = (length: number, value: number): Tensor =>
      this.keep(`${length} of ${value}`, () => floats(new Float32Array(length).fill(value)));
    const [image, ones, unused] = [toImage(matrix), filled(rows, 1), filled(0, 0)];
    const settings = [real('epsilon', epsilon), text('data_format', 'NCHW'), flag('is_training', true)];
    const [unit, , , ...statistics] = this.execute(
      'FusedBatchNormV3',
      [image, ones, filled(rows, 0), unused, unused],
      settings,
      6,
    );
    return {
      unit: this.reshape(unit, matrix.shape),
      saved: [image, ones, ...statistics],
      gradient: (dUnit, saved) =>
        this.reshape(this.execute('FusedBatchNormGradV3', [toImage(dUnit), ...saved], settings, 5)[0], dUnit.shape),
    };
  }

  matMul(a: Tensor, b: Tensor, { left, right }: ProductOptions): Tensor {
    return a.rank === 2
      ? this.run('MatMul', [a, b], flag('transpose_a', left), flag('transpose_b', right))
      : this.run('BatchMatMulV2', [a, b], flag('adj_x', left), flag('adj_y', right));
  }

  reshape(x: Tensor, shape: number[]): Tensor {
    return this.run('Reshape', [x, shape]);
  }

  transpose(x: Tensor, order: number[]): Tensor {
    return this.run('Transpose', [x, order]);
  }

  concat(parts: Tensor[], axis: number): Tensor {
    // TensorFlow infers types only for kernels whose inputs are not lists.
    const type = (parts[0].handle as Handle).values instanceof Int32Array ? INT32 : FLOAT32;
    return this.run(
      'ConcatV2',
      [...parts, axis],
      whole('N', parts.length),
      dataType('T', type),
      dataType('Tidx', INT32),
    );
  }

  split(x: Tensor, sizes: number[], axis: number): Tensor[] {
    return this.execute('SplitV', [x, sizes, axis], [whole('num_split', sizes.length)], sizes.length);
  }

  broadcast(x: Tensor, shape: number[]): Tensor {
    return this.run('BroadcastTo', [x, shape]);
  }

  gatherRows(matrix: Tensor, indices: Tensor): Tensor {
    return this.run('GatherV2', [matrix, indices, 0]);
  }

  scatterRows(rows: Tensor, indices: Tensor, rowCount: number): Tensor {
    return this.run('UnsortedSegmentSum', [rows, indices, rowCount]);
  }

  dropoutMask(shape: number[], rate: number, key: Tensor, site: number): Tensor {
    const size = countElements(shape);
    const width = [8, 4, 2, 1].find((each) => size % each === 0) as number;
    const table = this.keep(`dropout ${rate} ${width}`, () =>
      floats(buildDropoutTable(rate, width), [TABLE_ROWS, width]),
    );
    const [first, second] = (key.handle as Handle).values as Int32Array;
    return scope(() => {
      const picks = this.run('StatelessRandomUniformInt', [[size / width], [first, second + site], 0, TABLE_ROWS]);
      return this.reshape(this.gatherRows(table, picks), shape);
    });
  }

  adamUpdate(state: AdamState, gradient: Tensor, scalars: AdamScalars): AdamState {
    const { clip, rate, epsilon, beta1, beta2, shrink } = scalars;
    const [weights, firstMoment, secondMoment] = scope(() => {
      // The kernel works in place on variables, provided that no tensor still refers to their memory.
      const variables = scope(() => {
        const decayed = shrink ? this.binary('mul', state.weights, shrink) : state.weights;
        return [decayed, state.firstMoment, state.secondMoment].map((value) => this.createVariable(value));
      });
      dispose(Object.values(state));
      const clipped = this.isKnownToBeOne(clip) ? gradient : this.run('MulNoNan', [gradient, clip]);
      // Beta powers of zero turn the kernel's own bias correction off.
      this.execute(
        'ResourceApplyAdam',
        [...variables, this.zero, this.zero, rate, beta1, beta2, epsilon, clipped],
        [],
        0,
      );
      return variables.map((variable) => this.run('ReadVariableOp', [variable], dataType('dtype', FLOAT32)));
    });
    return { weights, firstMoment, secondMoment };
  }

  /** On a CPU a scalar can be read without waiting, which can save a pass over every gradient. */
  private isKnownToBeOne({ handle }: Tensor): boolean {
    return this.runsOnHost && this.binding.tensorDataSync((handle as Handle).id)[0] === 1;
  }

  private createVariable(value: Tensor): Tensor {
    const settings = [dataType('dtype', FLOAT32), dimensions('shape', value.shape), text('shared_name', ANONYMOUS)];
    const variable = this.run('VarHandleOp', [], ...settings);
    this.execute('AssignVariableOp', [variable, value], [], 0);
    return variable;
  }

  private get zero(): Tensor {
    return this.keep('zero', () => floats([0], []));
  }

  private keep(name: string, build: () => HostArray): Tensor {
    if (!this.kept.has(name)) scope(() => void this.kept.set(name, this.upload(build()).retain()));
    return this.kept.get(name) as Tensor;
  }

  private run(kernel: string, inputs: Input[], ...attributes: Attribute[]): Tensor {
    return this.execute(kernel, inputs, attributes, 1)[0];
  }

  private execute(kernel: string, inputs: Input[], attributes: Attribute[], outputs: number): Tensor[] {
    const toTensor = (input: Input): Tensor => {
      if (input instanceof Tensor) return input;
      return this.upload(typeof input === 'number' ? integers([input], []) : integers(input));
    };
    return scope(() => {
      const ids = inputs.map((input) => (toTensor(input).handle as Handle).id);
      return this.binding.executeOp(kernel, attributes, ids, outputs).map(({ id, shape }) => this.wrap(shape, { id }));
    });
  }

  private wrap(shape: number[], handle: Handle): Tensor {
    return Tensor.wrap(shape, handle, () => this.binding.deleteTensor(handle.id));
  }
}

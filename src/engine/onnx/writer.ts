// A backend that computes nothing: it writes each operation as ONNX nodes. It takes no gradients.
import { range } from '../../collections.ts';
import type { Backend, Binary, ProductOptions, Reduction, Slot, Unary } from '../backend.ts';
import { type HostArray, Tensor } from '../tensor.ts';
import {
  type Attributes,
  ELEMENT_TYPES,
  type ElementType,
  type Graph,
  type Initializer,
  type Port,
} from './protobuf.ts';

/** A tensor of the process's own backend that the graph reads. It still has to be given an initializer. */
export interface Weight {
  /** With `int8`, the scales of its rows are wanted too, under `nameScales`. */
  name: string;
  tensor: Tensor;
  int8: boolean;
}

/** The handle of a tensor that the graph computes. */
class Value {
  readonly name: string;
  readonly type: ElementType;

  constructor(name: string, type: ElementType) {
    [this.name, this.type] = [name, type];
  }
}

const OPERATORS = {
  ...{ sqrt: 'Sqrt', exp: 'Exp', log: 'Log', erf: 'Erf', sigmoid: 'Sigmoid', tanh: 'Tanh' },
  ...{ softplus: 'Softplus', relu: 'Relu', add: 'Add', sub: 'Sub', mul: 'Mul', div: 'Div', maximum: 'Max' },
  ...{ sum: 'ReduceSum', mean: 'ReduceMean', max: 'ReduceMax' },
};

export function nameScales(weight: string): string {
  return `${weight}_scales`;
}

export abstract class GraphWriter implements Backend, Disposable {
  readonly runsOnHost = false;
  readonly graph: Graph = { inputs: [], outputs: [], nodes: [], initializers: [] };
  /** By handle. */
  readonly weights = new Map<unknown, Weight>();
  private readonly int8Handles: Set<unknown>;

  constructor(slots: Slot[]) {
    this.int8Handles = new Set(slots.filter(({ int8 }) => int8).map(({ value }) => value.handle));
  }

  /** Names a vector that holds these sizes, whatever they are when the graph runs. */
  protected abstract writeSizes(sizes: number[]): string;

  addInput(port: Port, shape: number[]): Tensor {
    this.graph.inputs.push(port);
    return Tensor.wrap(shape, new Value(port.name, port.type));
  }

  addOutput(name: string, x: Tensor, shape?: Port['shape']): void {
    this.graph.nodes.push({ operator: 'Identity', inputs: [this.nameFloats(x)], outputs: [name], attributes: {} });
    this.graph.outputs.push({ name, type: 'float32', shape });
  }

  upload({ values, shape }: HostArray): Tensor {
    const type = values instanceof Int32Array ? 'int32' : 'float32';
    return Tensor.wrap(shape, new Value(this.writeConstant(type, shape, values), type));
  }

  fill(shape: number[], value: number): Tensor {
    const scalar = this.writeScalar(value);
    return wrap(shape, shape.length === 0 ? scalar : this.write('Expand', [scalar, this.writeSizes(shape)]));
  }

  unary(name: Unary, x: Tensor): Tensor {
    if (name === 'square') return this.binary('mul', x, x);
    if (name === 'rsqrt') return this.apply('Reciprocal', [this.unary('sqrt', x)]);
    return this.apply(OPERATORS[name], [x]);
  }

  binary(name: Binary, a: Tensor, b: Tensor): Tensor {
    const axes = range(Math.max(a.rank, b.rank)).toReversed();
    const shape = axes.map((back) => Math.max(a.shape.at(-1 - back) ?? 1, b.shape.at(-1 - back) ?? 1));
    const sides = [a, b].map((side) => this.nameFloats(side));
    return wrap(shape, name === 'equal' ? this.cast(this.write('Equal', sides)) : this.write(OPERATORS[name], sides));
  }

  wherePositive(x: Tensor, gate: Tensor): Tensor {
    const zero = this.writeScalar(0);
    const isOpen = this.write('Greater', [this.nameFloats(gate), zero]);
    return wrap(x.shape, this.write('Where', [isOpen, this.nameFloats(x), zero]));
  }

  reduce(name: Reduction, x: Tensor, axes: number[], keep: boolean): Tensor {
    const shape = x.shape.flatMap((size, axis) => (axes.includes(axis) ? (keep ? [1] : []) : size));
    const inputs = [this.nameFloats(x), this.writeIntegers(axes)];
    return wrap(shape, this.write(OPERATORS[name], inputs, { keepdims: Number(keep) }));
  }

  softmax(x: Tensor): Tensor {
    return this.apply('Softmax', [x]);
  }

  layerNorm(x: Tensor, gain: Tensor, bias: Tensor, epsilon: number): Tensor {
    return this.apply('LayerNormalization', [x, gain, bias], { epsilon: { float: epsilon } });
  }

  gelu(x: Tensor): Tensor {
    return this.apply('Gelu', [x]);
  }

  matMul(a: Tensor, b: Tensor, { left, right, mixed }: ProductOptions): Tensor {
    const swap = (x: Tensor): Tensor => this.transpose(x, [...range(x.rank - 2), x.rank - 1, x.rank - 2]);
    const first = left ? swap(a) : a;
    const shape = [...first.shape.slice(0, -1), b.shape[b.rank - (right ? 2 : 1)]];
    if (mixed && right && this.int8Handles.has(b.handle)) return wrap(shape, this.multiplyIntegers(first, b));
    const sides = [first, right ? swap(b) : b].map((side) => this.nameFloats(side));
    return wrap(shape, this.write('MatMul', sides));
  }

  /** Each row of x is quantised by its own largest value, so no token's result depends on the others in its batch. */
  private multiplyIntegers(x: Tensor, matrix: Tensor): string {
    const weight = this.nameWeight(matrix);
    const peaks = this.binary('maximum', this.reduce('max', this.apply('Abs', [x]), [1], true), this.fill([], 1e-12));
    const levelled = this.nameFloats(this.binary('mul', x, this.apply('Reciprocal', [peaks])));
    const [step, zero] = [this.writeScalar(1 / 127), this.writeConstant('uint8', [], Uint8Array.of(128))];
    const bytes = this.write('QuantizeLinear', [levelled, step, zero]);
    const sides = [bytes, this.write('Transpose', [weight]), step, nameScales(weight), zero];
    return this.write('Mul', [this.write('MatMulIntegerToFloat', sides), this.nameFloats(peaks)]);
  }

  reshape(x: Tensor, shape: number[]): Tensor {
    const { name, type } = this.findValue(x);
    return Tensor.wrap(shape, new Value(this.write('Reshape', [name, this.writeSizes(shape)]), type));
  }

  transpose(x: Tensor, order: number[]): Tensor {
    const shape = order.map((axis) => x.shape[axis]);
    return wrap(shape, this.write('Transpose', [this.nameFloats(x)], { perm: order }));
  }

  concat(parts: Tensor[], axis: number): Tensor {
    const size = parts.reduce((total, { shape }) => total + shape[axis], 0);
    const names = parts.map((part) => this.nameFloats(part));
    return wrap(parts[0].shape.with(axis, size), this.write('Concat', names, { axis }));
  }

  split(x: Tensor, sizes: number[], axis: number): Tensor[] {
    const names = this.writeSeveral('Split', [this.nameFloats(x), this.writeSizes(sizes)], { axis }, sizes.length);
    return names.map((name, part) => wrap(x.shape.with(axis, sizes[part]), name));
  }

  broadcast(x: Tensor, shape: number[]): Tensor {
    return wrap(shape, this.write('Expand', [this.nameFloats(x), this.writeSizes(shape)]));
  }

  /** Indices may also be floats, which the graph has computed. */
  gatherRows(matrix: Tensor, indices: Tensor): Tensor {
    const { name, type } = this.findValue(indices);
    const rows = type === 'float32' ? this.cast(name, 'int64') : name;
    const gather = (source: string): string => this.write('Gather', [source, rows]);
    const shape = [...indices.shape, matrix.shape[1]];
    if (!this.int8Handles.has(matrix.handle)) return wrap(shape, gather(this.nameFloats(matrix)));
    const weight = this.nameWeight(matrix);
    return wrap(shape, this.dequantise(gather(weight), gather(nameScales(weight))));
  }

  read = refuse;
  halfSumSquares = refuse;
  scatterRows = refuse;
  dropoutMask = refuse;
  adamUpdate = refuse;

  protected nameFloats(x: Tensor): string {
    const { name, type } = this.findValue(x);
    return type === 'float32' ? name : this.cast(name);
  }

  private findValue(x: Tensor): Value {
    if (x.handle instanceof Value) return x.handle;
    const name = this.nameWeight(x);
    return new Value(this.int8Handles.has(x.handle) ? this.dequantise(name, nameScales(name)) : name, 'float32');
  }

  private nameWeight(x: Tensor): string {
    const { weights, int8Handles } = this;
    const describe = (): Weight => ({ name: `w${weights.size}`, tensor: x.retain(), int8: int8Handles.has(x.handle) });
    return weights.getOrInsertComputed(x.handle, describe).name;
  }

  private dequantise(values: string, scales: string): string {
    return this.write('Mul', [this.cast(values), this.write('Unsqueeze', [scales, this.writeIntegers([-1])])]);
  }

  /** For an operator whose result has the shape of its first input. */
  private apply(operator: string, inputs: Tensor[], attributes?: Attributes): Tensor {
    const names = inputs.map((input) => this.nameFloats(input));
    return wrap(inputs[0].shape, this.write(operator, names, attributes));
  }

  protected cast(name: string, type: ElementType = 'float32'): string {
    return this.write('Cast', [name], { to: ELEMENT_TYPES[type] });
  }

  protected write(operator: string, inputs: string[], attributes: Attributes = {}): string {
    return this.writeSeveral(operator, inputs, attributes, 1)[0];
  }

  private writeSeveral(operator: string, inputs: string[], attributes: Attributes, count: number): string[] {
    const { nodes } = this.graph;
    const outputs = range(count).map((output) => `${operator}${nodes.length}_${output}`);
    nodes.push({ operator, inputs, outputs, attributes });
    return outputs;
  }

  protected writeScalar(value: number): string {
    return this.writeConstant('float32', [], Float32Array.of(value));
  }

  protected writeIntegers(values: number[], shape = [values.length]): string {
    return this.writeConstant('int64', shape, BigInt64Array.from(values, BigInt));
  }

  private writeConstant(type: ElementType, shape: number[], data: Initializer['data']): string {
    const name = `c${this.graph.initializers.length}`;
    this.graph.initializers.push({ name, type, shape, data });
    return name;
  }

  [Symbol.dispose](): void {
    for (const { tensor } of this.weights.values()) tensor.dispose();
  }
}

export function wrap(shape: number[], name: string): Tensor {
  return Tensor.wrap(shape, new Value(name, 'float32'));
}

function refuse(): never {
  throw new Error('An ONNX graph is for inference, and cannot read values or train.');
}

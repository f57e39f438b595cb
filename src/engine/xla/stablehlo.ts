// Builds a graph of StableHLO operations, and prints it as an MLIR module.
import { range } from '../../collections.ts';
import { sameShape } from '../raw.ts';
import type { HostArray } from '../tensor.ts';

export type ElementType = 'f32' | 'bf16' | 'i32' | 'ui32' | 'i1';

let nextOrder = 0;

/** The result of an operation. Without `print`, it is an argument of the module. */
export class Value {
  /** An operation always comes after its operands. */
  readonly order: number = nextOrder++;
  readonly shape: number[];
  readonly element: ElementType;
  readonly operands: Value[];
  readonly print?: (operandNames: string[]) => string;

  constructor(shape: number[], element: ElementType, operands: Value[] = [], print?: Value['print']) {
    this.shape = shape;
    this.element = element;
    this.operands = operands;
    this.print = print;
  }

  get type(): string {
    return printType(this.shape, this.element);
  }
}

function printType(shape: number[], element: ElementType): string {
  return `tensor<${[...shape, element].join('x')}>`;
}

/** `syntax` gives the text before the types, from the operands' names. */
function operation(
  shape: number[],
  element: ElementType,
  operands: Value[],
  syntax: (names: string[]) => string,
): Value {
  const types = `(${operands.map(({ type }) => type).join(', ')}) -> ${printType(shape, element)}`;
  return new Value(shape, element, operands, (names) => `${syntax(names)} : ${types}`);
}

function standard(name: string, shape: number[], element: ElementType, operands: Value[], attributes = ''): Value {
  return operation(shape, element, operands, (names) => `stablehlo.${name} ${names.join(', ')}${attributes}`);
}

export function literal(
  { values, shape }: HostArray,
  element: ElementType = values instanceof Int32Array ? 'i32' : 'f32',
): Value {
  const bytes = Buffer.from(values.buffer, values.byteOffset, values.byteLength).toString('hex');
  return new Value(shape, element, [], () => `stablehlo.constant dense<"0x${bytes}"> : ${printType(shape, element)}`);
}

export function scalar(value: number, element: ElementType = 'f32'): Value {
  return literal({ values: element === 'f32' ? Float32Array.of(value) : Int32Array.of(value), shape: [] }, element);
}

/** 0, 1, 2 and so on. */
export function iota(length: number): Value {
  return new Value([length], 'ui32', [], () => `stablehlo.iota dim = 0 : ${printType([length], 'ui32')}`);
}

export function broadcast(x: Value, shape: number[]): Value {
  const axes = x.shape.map((_, axis) => axis + shape.length - x.shape.length);
  return sameShape(x.shape, shape) ? x : standard('broadcast_in_dim', shape, x.element, [x], `, dims = [${axes}]`);
}

/** Broadcasts operands to one shape. A number becomes a scalar of the type of the first operand that is not one. */
function align(operands: (Value | number)[]): Value[] {
  const element = operands.find((operand) => operand instanceof Value)?.element;
  const values = operands.map((operand) => (operand instanceof Value ? operand : scalar(operand, element)));
  const rank = Math.max(...values.map(({ shape }) => shape.length));
  const shape = range(rank).map((axis) => Math.max(...values.map((value) => value.shape.at(axis - rank) ?? 1)));
  return values.map((value) => broadcast(value, shape));
}

export function elementwise(name: string, ...operands: (Value | number)[]): Value {
  const aligned = align(operands);
  return standard(name, aligned[0].shape, aligned[0].element, aligned);
}

export function erf(x: Value): Value {
  return new Value(x.shape, x.element, [x], ([name]) => `chlo.erf ${name} : ${x.type} -> ${x.type}`);
}

export function compare(direction: 'EQ' | 'GT' | 'LT', a: Value, b: Value | number): Value {
  const aligned = align([a, b]);
  return operation(aligned[0].shape, 'i1', aligned, (names) => `stablehlo.compare ${direction}, ${names.join(', ')}`);
}

export function select(condition: Value, ifTrue: Value, ifFalse: Value): Value {
  const aligned = align([condition, ifTrue, ifFalse]);
  return standard('select', aligned[0].shape, ifTrue.element, aligned);
}

export function convert(x: Value, element: ElementType): Value {
  return x.element === element ? x : standard('convert', x.shape, element, [x]);
}

/** The same bits, read as another type. */
export function bitcast(x: Value, element: ElementType): Value {
  return x.element === element ? x : standard('bitcast_convert', x.shape, element, [x]);
}

export function reshape(x: Value, shape: number[]): Value {
  return standard('reshape', shape, x.element, [x]);
}

export function transpose(x: Value, order: number[]): Value {
  return standard(
    'transpose',
    order.map((axis) => x.shape[axis]),
    x.element,
    [x],
    `, dims = [${order}]`,
  );
}

export function slice(x: Value, start: number, length: number, axis = 0): Value {
  const bounds = x.shape.map((size) => `0:${size}`).with(axis, `${start}:${start + length}`);
  return standard('slice', x.shape.with(axis, length), x.element, [x], ` [${bounds.join(', ')}]`);
}

export function concatenate(parts: Value[], axis: number): Value {
  const length = parts.reduce((total, { shape }) => total + shape[axis], 0);
  return standard('concatenate', parts[0].shape.with(axis, length), parts[0].element, parts, `, dim = ${axis}`);
}

export function reduce(name: 'add' | 'maximum', x: Value, axes: number[]): Value {
  const shape = x.shape.filter((_, axis) => !axes.includes(axis));
  return operation(
    shape,
    'f32',
    [x, scalar(name === 'add' ? 0 : -Infinity)],
    ([input, start]) =>
      `stablehlo.reduce(${input} init: ${start}) applies stablehlo.${name} across dimensions = [${axes}]`,
  );
}

/** Sums over one axis of each side, after their shared leading axes. Without HIGHEST, a GPU would round float32 to TF32. */
export function dot(a: Value, b: Value, axisOfA: number, axisOfB: number): Value {
  const leading = range(a.shape.length - 2);
  const shape = [...a.shape.toSpliced(axisOfA, 1), ...b.shape.toSpliced(axisOfB, 1).slice(-1)];
  const precision = a.element === 'f32' ? 'HIGHEST' : 'DEFAULT';
  const batching = leading.length > 0 ? `, batching_dims = [${leading}] x [${leading}]` : '';
  const attributes = `${batching}, contracting_dims = [${axisOfA}] x [${axisOfB}], precision = [${precision}, ${precision}]`;
  return standard('dot_general', shape, a.element, [a, b], attributes);
}

export function gatherRows(matrix: Value, indices: Value): Value {
  const [{ length: rank }, width] = [indices.shape, matrix.shape[1]];
  const axes = `offset_dims = [${rank}], collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = ${rank}`;
  const attributes = `dimension_numbers = #stablehlo.gather<${axes}>, slice_sizes = array<i64: 1, ${width}>`;
  const syntax = (names: string[]): string => `"stablehlo.gather"(${names.join(', ')}) <{${attributes}}>`;
  return operation([...indices.shape, width], matrix.element, [matrix, indices], syntax);
}

/** Adds each of `rows` into the row of `matrix` that `indices` names. */
export function scatterAdd(matrix: Value, indices: Value, rows: Value): Value {
  const axes =
    'update_window_dims = [1], inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1';
  const add =
    '^bb0(%a: tensor<f32>, %b: tensor<f32>): %c = stablehlo.add %a, %b : tensor<f32> stablehlo.return %c : tensor<f32>';
  const syntax = (names: string[]): string =>
    `"stablehlo.scatter"(${names.join(', ')}) <{scatter_dimension_numbers = #stablehlo.scatter<${axes}>}> ({ ${add} })`;
  return operation(matrix.shape, 'f32', [matrix, indices, rows], syntax);
}

/** The module that computes `results`, and the arguments that it takes. `donated[i]` gives its memory to result i. */
export function printModule(results: Value[], donated: Value[]): { module: string; inputs: Value[] } {
  // A set's iterator also visits what is added on the way.
  const needed = new Set([...donated, ...results]);
  for (const { operands } of needed) for (const operand of operands) needed.add(operand);
  // Constants and arguments are named at their first use, so the text does not depend on when they were made.
  const operations = [...needed].filter(({ operands }) => operands.length > 0).sort((a, b) => a.order - b.order);
  const [names, inputs, lines] = [new Map<Value, string>(), [] as Value[], [] as string[]];
  function name(value: Value): string {
    if (!names.has(value)) {
      const text = value.print?.(value.operands.map(name));
      names.set(value, text ? `%v${lines.length}` : `%arg${inputs.push(value) - 1}`);
      if (text) lines.push(`${names.get(value)} = ${text}`);
    }
    return names.get(value) as string;
  }
  for (const value of [...donated, ...operations]) name(value);
  const returned = results.map(name).join(', ');
  const types = results.map(({ type }) => type).join(', ');
  const alias = (index: number): string => (index < donated.length ? ` {tf.aliasing_output = ${index} : i32}` : '');
  const signature = inputs.map((input, index) => `${name(input)}: ${input.type}${alias(index)}`).join(', ');
  const main = `func.func public @main(${signature}) -> (${types}) {\n${lines.join('\n')}\nreturn ${returned} : ${types}\n}`;
  return { module: `module @program {\n${main}\n}`, inputs };
}

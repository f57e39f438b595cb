// An ONNX model as bytes. The field numbers are those of onnx.proto.
import { BinaryWriter, WireType } from '@bufbuild/protobuf/wire';
import { sum } from '../../collections.ts';

export const ELEMENT_TYPES = { float32: 1, uint8: 2, int8: 3, int32: 6, int64: 7 };
export type ElementType = keyof typeof ELEMENT_TYPES;

/** A number is a whole one. */
export type Attributes = Record<string, number | number[] | { float: number }>;

export interface Node {
  operator: string;
  inputs: string[];
  outputs: string[];
  attributes: Attributes;
}

/** An input or output of a graph. A size that is free has a name. */
export interface Port {
  name: string;
  type: ElementType;
  shape?: (number | string)[];
}

/** Bytes of a file beside the model. */
export interface ExternalData {
  location: string;
  offset: number;
  length: number;
}

export interface Initializer {
  name: string;
  type: ElementType;
  shape: number[];
  data: ArrayBufferView | ExternalData;
}

export interface Graph {
  inputs: Port[];
  outputs: Port[];
  nodes: Node[];
  initializers: Initializer[];
}

/** The first version that has Gelu. ONNX Runtime runs it from release 1.17. */
const OPERATOR_SET = 20;
const FILE_VERSION = 9;
/** The one operator that is ONNX Runtime's own. Its standard parts would take two more passes over each result. */
const EXTENSION = { operator: 'MatMulIntegerToFloat', domain: 'com.microsoft', version: 1 };
const ATTRIBUTE_TYPES = { float: 1, integer: 2, integers: 7 };

/** Pieces are joined only at the end, so that weights are copied once. */
type Bytes = Uint8Array[];

function integer(field: number, value: number): Bytes {
  return [new BinaryWriter().tag(field, WireType.Varint).int64(value).finish()];
}

function float(field: number, value: number): Bytes {
  return [new BinaryWriter().tag(field, WireType.Bit32).float(value).finish()];
}

function text(field: number, value: string): Bytes {
  return message(field, [[Buffer.from(value)]]);
}

function message(field: number, fields: Bytes[]): Bytes {
  const pieces = fields.flat();
  const length = sum(pieces.map((piece) => piece.length));
  return [new BinaryWriter().tag(field, WireType.LengthDelimited).uint32(length).finish(), ...pieces];
}

export function encodeModel({ inputs, outputs, nodes, initializers }: Graph): Uint8Array {
  const graph = [
    ...nodes.map((node) => message(1, encodeNode(node))),
    text(2, 'model'),
    ...initializers.map((initializer) => message(5, encodeInitializer(initializer))),
    ...inputs.map((port) => message(11, encodePort(port))),
    ...outputs.map((port) => message(12, encodePort(port))),
  ];
  const isExtended = nodes.some(({ operator }) => operator === EXTENSION.operator);
  const model = [
    integer(1, FILE_VERSION),
    text(2, 'raps-humset'),
    message(7, graph),
    message(8, [integer(2, OPERATOR_SET)]),
    isExtended ? message(8, [text(1, EXTENSION.domain), integer(2, EXTENSION.version)]) : [],
  ];
  return Buffer.concat(model.flat());
}

function encodeNode({ operator, inputs, outputs, attributes }: Node): Bytes[] {
  return [
    ...inputs.map((name) => text(1, name)),
    ...outputs.map((name) => text(2, name)),
    text(4, operator),
    operator === EXTENSION.operator ? text(7, EXTENSION.domain) : [],
    ...Object.entries(attributes).map(([name, value]) => message(5, [text(1, name), ...encodeAttribute(value)])),
  ];
}

function encodeAttribute(value: Attributes[string]): Bytes[] {
  if (typeof value === 'number') return [integer(3, value), integer(20, ATTRIBUTE_TYPES.integer)];
  if (Array.isArray(value)) return [...value.map((each) => integer(8, each)), integer(20, ATTRIBUTE_TYPES.integers)];
  return [float(2, value.float), integer(20, ATTRIBUTE_TYPES.float)];
}

function encodeInitializer({ name, type, shape, data }: Initializer): Bytes[] {
  const described = [...shape.map((size) => integer(1, size)), integer(2, ELEMENT_TYPES[type]), text(8, name)];
  if ('buffer' in data)
    return [...described, message(9, [[new Uint8Array(data.buffer, data.byteOffset, data.byteLength)]])];
  const entries = Object.entries(data).map(([key, value]) => message(13, [text(1, key), text(2, String(value))]));
  return [...described, ...entries, integer(14, 1)];
}

function encodePort({ name, type, shape }: Port): Bytes[] {
  const sizes = shape?.map((size) => message(1, [typeof size === 'number' ? integer(1, size) : text(2, size)]));
  const tensor = [integer(1, ELEMENT_TYPES[type]), sizes ? message(2, sizes) : []];
  return [text(1, name), message(2, [message(1, tensor)])];
}

import { type Tensor, tf } from '../backend.ts';

interface Attribute {
  name: string;
  type: number;
  value: boolean | number | string | number[];
}

/** The part of tfjs-node's backend that this project uses. */
export interface NativeBackend {
  isUsingGpuDevice: boolean;
  incRef(dataId: object): void;
  executeMultipleOutputs(name: string, attributes: Attribute[], inputs: Tensor[], outputs: number): Tensor[];
}

// TF_AttrType and TF_DataType, from TensorFlow's C API.
const ATTRIBUTE_TYPES = { string: 0, boolean: 3, dataType: 4, shape: 5 };
const DATA_TYPES = { float32: 1, int32: 3 };

export const attribute = {
  string: (name: string, value: string): Attribute => ({ name, type: ATTRIBUTE_TYPES.string, value }),
  flag: (name: string, value = false): Attribute => ({ name, type: ATTRIBUTE_TYPES.boolean, value }),
  shape: (name: string, value: number[]): Attribute => ({ name, type: ATTRIBUTE_TYPES.shape, value }),
  dataType: (name: string, value: keyof typeof DATA_TYPES): Attribute => ({
    name,
    type: ATTRIBUTE_TYPES.dataType,
    value: DATA_TYPES[value],
  }),
};

export function integers(values: number | number[]): Tensor {
  return tf.tensor(values, undefined, 'int32');
}

export function nativeBackend(): NativeBackend {
  return tf.backend() as unknown as NativeBackend;
}

/** Runs a TensorFlow kernel that has one output. TensorFlow infers the types of the inputs. */
export function rawOp(name: string, inputs: Tensor[], ...attributes: Attribute[]): Tensor {
  return nativeBackend().executeMultipleOutputs(name, attributes, inputs, 1)[0];
}

/** Runs a TensorFlow kernel that changes a variable and has no output. */
export function rawEffect(name: string, inputs: Tensor[], ...attributes: Attribute[]): void {
  nativeBackend().executeMultipleOutputs(name, attributes, inputs, 0);
}

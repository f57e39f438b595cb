import { UserError } from '../errors.ts';
import { writeSafetensors } from '../formats/safetensors.ts';
import type { TensorFile } from '../formats/tensor-file.ts';
import { type Tensor, tf } from './backend.ts';
import { Random } from './random.ts';
import { read } from './tensors.ts';

export interface Parameter {
  /** Its keys in a checkpoint. With several, the value is those tensors stacked along the first axis. */
  readonly names: string[];
  /** The shape under each name. */
  readonly shape: number[];
  readonly trainable: boolean;
  /** Replaced at every update, so read it when it is used. */
  value: Tensor;
}

/** The starting value of entry `index` of a tensor. */
export type Initialiser = (random: Random, index: number) => number;

export const zeros: Initialiser = () => 0;
export const ones: Initialiser = () => 1;

export function normal(deviation: number): Initialiser {
  return (random) => deviation * random.normal();
}

/** For a square matrix of the given width. */
export function diagonal(width: number, onDiagonal: number, elsewhere = 0): Initialiser {
  return (_, index) => (index % (width + 1) === 0 ? onDiagonal : elsewhere);
}

/** Where the values of parameters come from. */
export type WeightSource = (name: string, shape: number[], initialiser: Initialiser) => Float32Array;

export function fromSeed(seed: number): WeightSource {
  return (name, shape, initialiser) => {
    const random = new Random(seed, 'weights', name);
    return new Float32Array(tf.util.sizeFromShape(shape)).map((_, index) => initialiser(random, index));
  };
}

/** A missing or misshapen tensor is an error, never a random start. */
export function fromFile(file: TensorFile): WeightSource {
  return (name, shape) => {
    const found = file.shapes.get(name);
    const remedy = 'Check that these weights belong to this model.';
    if (!found) throw new UserError(`${file.path}: the tensor ${name} is missing. ${remedy}`);
    if (!tf.util.arraysEqual(found, shape)) {
      throw new UserError(`${file.path}: ${name} has shape [${found}] where [${shape}] is needed. ${remedy}`);
    }
    return file.read(name).data;
  };
}

/** How a model asks for a parameter, without knowing where it comes from or whether it trains. */
export type Declare = (names: string | string[], shape: number[], initialiser: Initialiser) => Parameter;

/** Owns the parameters of a model. */
export class ParameterSet implements Disposable {
  readonly all: Parameter[] = [];

  get trainable(): Parameter[] {
    return this.all.filter((parameter) => parameter.trainable);
  }

  from(source: WeightSource, use: 'trainable' | 'frozen'): Declare {
    return (nameOrNames, shape, initialiser) => {
      const names = [nameOrNames].flat();
      const value = stackedTensor(source, names, shape, initialiser);
      const parameter = { names, shape, trainable: use === 'trainable', value };
      this.all.push(parameter);
      return parameter;
    };
  }

  /** Replaces the values of the trainable parameters. No optimiser may be holding them. */
  restore(file: TensorFile): void {
    for (const parameter of this.trainable) {
      parameter.value.dispose();
      parameter.value = stackedTensor(fromFile(file), parameter.names, parameter.shape);
    }
  }

  [Symbol.dispose](): void {
    for (const parameter of this.all) parameter.value.dispose();
  }
}

export function stackedTensor(source: WeightSource, names: string[], shape: number[], initialiser = zeros): Tensor {
  return tf.tidy(() => tf.concat(names.map((name) => tf.tensor(source(name, shape, initialiser), shape))));
}

/** Writes safetensors, with stacked parameters taken apart again. */
export async function saveParameters(path: string, parameters: Parameter[]): Promise<void> {
  const byName = new Map(parameters.flatMap((parameter) => parameter.names.map((name) => [name, parameter] as const)));
  const shapes = new Map([...byName].map(([name, { shape }]) => [name, shape]));
  await writeSafetensors(path, shapes, (name) => {
    const { names, shape, value } = byName.get(name) as Parameter;
    return read(() => tf.slice(value, names.indexOf(name) * shape[0], shape[0]));
  });
}

import { quantise } from '../../formats/quantisation.ts';
import { backend } from '../backend.ts';
import type { Initializer } from './protobuf.ts';
import { nameScales, type Weight } from './writer.ts';

/** Reads a weight from the backend, to be kept inside the model's own bytes. */
export async function embedWeight({ name, tensor, int8 }: Weight): Promise<Initializer[]> {
  const { shape } = tensor;
  const data = await backend.read(tensor);
  if (!int8) return [{ name, type: 'float32', shape, data }];
  const { values, scales } = quantise({ shape, data });
  return [
    { name, type: 'int8', shape, data: values },
    { name: nameScales(name), type: 'float32', shape: [scales.length], data: scales },
  ];
}

// Inference with weights of 8 bits.
import { UserError } from '../../errors.ts';
import { offload } from '../backend.ts';
import { type DeviceChoice, spellOut } from '../device-choice.ts';
import { startEngine } from '../devices.ts';
import type { Parameter } from '../parameters.ts';
import { installOnnxRuntime } from './install.ts';

/** A narrower matrix, such as MPNet's table of biases, would save little and lose much. */
const LEAST_SIZE = 16;

/** Has ONNX graphs hold the matrices among these parameters in 8 bits. */
export function useInt8(parameters: Parameter[]): void {
  for (const parameter of parameters) {
    parameter.int8 = parameter.shape.length === 2 && Math.min(...parameter.shape) >= LEAST_SIZE;
  }
}

/** Only ONNX Runtime multiplies in 8 bits, so where that is asked for, nothing else will do. */
export async function startForInference(device: DeviceChoice, int8 = false): Promise<void> {
  const settings = spellOut(device);
  await startEngine(int8 && settings.name === 'auto' ? { ...settings, name: 'cpu' } : settings);
  if (!int8) return;
  if (!offload) throw new UserError('--int8 runs on a CPU, without --compile. Use --device cpu, or leave --int8 out.');
  await installOnnxRuntime();
}

// Records what crosses the native binding. That is the same on a CPU as on a GPU, where each crossing is a copy and a wait.
import { useBackend } from '../../src/engine/backend.ts';
import { NativeBackend } from '../../src/engine/native/backend.ts';
import { installNative } from '../../src/engine/native/install.ts';
import { loadNative } from '../../src/engine/native/load.ts';

const TYPE_ATTRIBUTE = 4;

/** Starts the native backend as it behaves on a GPU. Gives a function that records some work. Types are DataType numbers. */
export async function startRecordedEngine() {
  const binding = loadNative(await installNative(), { useGpu: false });
  const typesById = new Map();
  let traffic = { calls: [], uploadedValues: 0, reads: [] };
  const spies = {
    isUsingGpuDevice: () => true,
    deleteTensor: binding.deleteTensor,
    createTensor(shape, type, values) {
      traffic.uploadedValues += values.length;
      const id = binding.createTensor(shape, type, values);
      typesById.set(id, type);
      return id;
    },
    tensorDataSync(id) {
      const values = binding.tensorDataSync(id);
      traffic.reads.push(values.length);
      return values;
    },
    executeOp(op, attributes, inputIds, outputCount) {
      const types = attributes.filter(({ type }) => type === TYPE_ATTRIBUTE);
      traffic.calls.push({
        op,
        inputs: inputIds.map((id) => typesById.get(id)),
        attributes: Object.fromEntries(types.map(({ name, value }) => [name, value])),
      });
      const outputs = binding.executeOp(op, attributes, inputIds, outputCount);
      for (const { id, dtype } of outputs) typesById.set(id, dtype);
      return outputs;
    },
  };
  useBackend(new NativeBackend(spies));
  return async (work) => {
    traffic = { calls: [], uploadedValues: 0, reads: [] };
    await work();
    return { ...traffic, calls: [...traffic.calls], reads: [...traffic.reads] };
  };
}

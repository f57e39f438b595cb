// What the ONNX exports of both programs share: the graphs' inputs, and the writing of the folder.
import { readdirSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { sum } from '../collections.ts';
import type { TaskName } from '../config/packaged.ts';
import { type DeviceChoice, startEngine } from '../engine/devices.ts';
import { installNative } from '../engine/native/install.ts';
import { embedWeight } from '../engine/onnx/embedded-weights.ts';
import { FreeSizeWriter, type GraphDefinition } from '../engine/onnx/free-sizes.ts';
import { encodeModel, type Initializer } from '../engine/onnx/protobuf.ts';
import { nameScales, type Weight } from '../engine/onnx/writer.ts';
import { reshape } from '../engine/ops.ts';
import { type Parameter, readParameter } from '../engine/parameters.ts';
import type { OnDevice } from '../engine/program.ts';
import type { Tensor } from '../engine/tensor.ts';
import { ExplainedError } from '../errors.ts';
import { namesInOutput, requireWritableFolder, writeJson } from '../files.ts';
import { FileBytes } from '../formats/file-bytes.ts';
import { quantise, ROW_SCALES } from '../formats/quantisation.ts';
import { locateTensors, writeSafetensors } from '../formats/safetensors.ts';
import type { StoredTensor } from '../formats/stored-tensor.ts';
import type { Tokenizer } from '../formats/tokenizer.ts';
import type { EncoderBatch } from '../models/encoder/encoder.ts';
import { writeChecksums } from '../training/checksums.ts';
import { EXPORT_FORMAT, MANIFEST_FILE, WEIGHTS_FILE } from './exported-folder.ts';

export type TextInput = 'input_ids' | 'attention_mask';

/** A text in each row, padded on the right. */
export const TEXT_INPUTS: GraphDefinition<TextInput>['inputs'] = {
  input_ids: { type: 'int64', shape: ['batch', 'length'] },
  attention_mask: { type: 'int64', shape: ['batch', 'length'] },
};

/** What `Encoder.collate` gives for a text in each lane, but computed by the graph. */
export function collateInGraph(ids: Tensor, mask: Tensor, writer: FreeSizeWriter): OnDevice<EncoderBatch> {
  const slots = writer.count(ids.shape[1]);
  return {
    words: [reshape(ids, [-1])],
    positions: reshape(writer.broadcast(slots, ids.shape), [-1]),
    tiers: [{ owners: mask, slots }],
  };
}

export interface FolderContent {
  task: TaskName;
  int8: boolean;
  /** Each parameter, with what its names start with in the file. */
  parameters: Map<Parameter, string>;
  /** By file name. */
  graphs: Record<string, GraphDefinition>;
  tokenizer: Tokenizer;
  /** What else a user of the graphs needs to know. */
  manifest: object;
  /** Writes the other files. */
  describe(folder: string): void;
}

/** Writing a graph needs little computing, so WASM will do where the native backend cannot be had. */
export async function startForExport(): Promise<DeviceChoice> {
  const device = await installNative().then(
    () => 'cpu' as const,
    (error) => (error instanceof ExplainedError ? ('wasm' as const) : Promise.reject(error)),
  );
  await startEngine(device);
  return device;
}

/** `out` must be empty, and is left so after a failure. The manifest comes last, and marks the folder as whole. */
export async function writeExportedFolder(out: string, content: FolderContent): Promise<void> {
  const { task, int8, parameters, graphs, tokenizer, manifest } = content;
  requireWritableFolder(out);
  try {
    await writeWeights(join(out, WEIGHTS_FILE), parameters);
    writeChecksums(out);
    const stored = locateTensors(new FileBytes(join(out, WEIGHTS_FILE)));
    const firstNames = new Map(
      Array.from(parameters, ([{ value, names }, prefix]) => [value.handle, prefix + names[0]]),
    );
    for (const [file, definition] of Object.entries(graphs)) {
      using writer = FreeSizeWriter.trace(definition);
      for (const [handle, weight] of writer.weights) {
        const name = firstNames.get(handle);
        writer.graph.initializers.push(...(name ? referToFile(weight, name, stored) : await embedWeight(weight)));
      }
      writeFileSync(join(out, file), encodeModel(writer.graph));
    }
    content.describe(out);
    const frame = { opening: tokenizer.opening, closing: [tokenizer.sep] };
    writeJson(join(out, MANIFEST_FILE), { format: EXPORT_FORMAT, task, int8, ...frame, ...manifest });
  } catch (error) {
    for (const name of namesInOutput(out)) rmSync(join(out, name));
    throw error;
  }
}

export function measureFolder(folder: string): number {
  return sum(readdirSync(folder).map((name) => statSync(join(folder, name)).size));
}

interface Entry {
  name: string;
  shape: number[];
  type: 'F32' | 'I8';
  read(): Promise<Float32Array | Int8Array>;
}

/** The parts of a stacked parameter follow each other, so a graph can read them as one tensor. */
async function writeWeights(path: string, parameters: FolderContent['parameters']): Promise<void> {
  const entries = [...parameters].flatMap(([parameter, prefix]) =>
    parameter.names.flatMap((own, index): Entry[] => {
      const [name, { shape }] = [prefix + own, parameter];
      if (!parameter.int8) return [{ name, shape, type: 'F32', read: () => readParameter(parameter, index) }];
      let quantised: Promise<ReturnType<typeof quantise>> | undefined;
      const read = () => (quantised ??= readParameter(parameter, index).then((data) => quantise({ shape, data })));
      return [
        { name, shape, type: 'I8', read: async () => (await read()).values },
        { name: name + ROW_SCALES, shape: [shape[0]], type: 'F32', read: async () => (await read()).scales },
      ];
    }),
  );
  // Floats come first, which keeps them aligned.
  const byName = new Map(entries.toSorted((a, b) => a.type.localeCompare(b.type)).map((entry) => [entry.name, entry]));
  const shapes = new Map(Array.from(byName, ([name, { shape }]) => [name, shape]));
  const find = (name: string): Entry => byName.get(name) as Entry;
  async function* readPieces(name: string): AsyncGenerator<Float32Array | Int8Array> {
    yield find(name).read();
  }
  await writeSafetensors(path, shapes, readPieces, (name) => find(name).type);
}

function referToFile({ name, tensor, int8 }: Weight, first: string, stored: Map<string, StoredTensor>): Initializer[] {
  const { shape, size } = tensor;
  function locate(key: string, length: number): Initializer['data'] {
    return { location: WEIGHTS_FILE, offset: (stored.get(key) as StoredTensor).position, length };
  }
  const floatBytes = Float32Array.BYTES_PER_ELEMENT;
  if (!int8) return [{ name, type: 'float32', shape, data: locate(first, floatBytes * size) }];
  const [rows] = shape;
  return [
    { name, type: 'int8', shape, data: locate(first, size) },
    { name: nameScales(name), type: 'float32', shape: [rows], data: locate(first + ROW_SCALES, floatBytes * rows) },
  ];
}

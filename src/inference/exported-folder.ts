// The folder that `export --format onnx` writes. Its graphs read their weights from a safetensors file, under the names
// that a run gives them, so the commands load the folder much as they load a run.
import { join } from 'node:path';
import { z } from 'zod';
import type { TaskName } from '../config/packaged.ts';
import { UserError } from '../errors.ts';
import { isFile, readJson } from '../files.ts';
import type { TensorFile } from '../formats/tensor-file.ts';
import { openChecked } from '../training/checksums.ts';

export const MANIFEST_FILE = 'export.json';
export const WEIGHTS_FILE = 'weights.safetensors';
export const EXPORT_FORMAT = 1;

const manifestSchema = z.object({
  format: z.literal(EXPORT_FORMAT),
  task: z.enum(['raps', 'humset']),
  int8: z.boolean(),
});

export interface ExportedFolder<Content> {
  manifest: Content & { int8: boolean };
  weights: TensorFile;
}

/** Gives undefined for any other folder, such as a run. `content` is what the manifest must hold for this program. */
export function openExported<Content>(
  folder: string,
  task: TaskName,
  content: z.ZodType<Content>,
): ExportedFolder<Content> | undefined {
  const path = join(folder, MANIFEST_FILE);
  if (!isFile(path)) return undefined;
  const written = readJson(path);
  function parse<Part>(schema: z.ZodType<Part>): Part {
    const { data, error } = schema.safeParse(written);
    if (!error) return data;
    const [issue] = error.issues;
    throw new UserError(`${[path, ...issue.path.slice(0, 1)].join(': ')}: ${issue.message}. Export the model again.`);
  }
  const manifest = parse(manifestSchema);
  if (manifest.task !== task) {
    throw new UserError(`${folder} holds a ${manifest.task} model. Use the ${manifest.task} program.`);
  }
  return { manifest: { ...parse(content), int8: manifest.int8 }, weights: openChecked(folder, WEIGHTS_FILE) };
}

/** For the commands that need to know how a model was trained. */
export function refuseExported(folder: string): void {
  if (isFile(join(folder, MANIFEST_FILE))) {
    throw new UserError(`${folder} is an exported model, which can only predict. Give the run that it came from.`);
  }
}

/** The tensors whose names start with `prefix`, without it. */
export function selectTensors(file: TensorFile, prefix: string): TensorFile {
  const own = [...file.shapes].filter(([name]) => name.startsWith(prefix));
  return {
    path: file.path,
    shapes: new Map(own.map(([name, shape]) => [name.slice(prefix.length), shape])),
    read: (name, rows) => file.read(prefix + name, rows),
  };
}

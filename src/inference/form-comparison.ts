// An export in 8 bits is scored beside the model that it came from.
import { offload } from '../engine/backend.ts';
import { installOnnxRuntime } from '../engine/onnx/install.ts';
import { ExplainedError, UserError } from '../errors.ts';
import { fetchData } from '../experiments/inputs.ts';
import { notice } from '../progress.ts';
import { readMetrics } from '../training/run-folder.ts';

export interface ExportRequest {
  run: string;
  out: string;
  int8?: boolean;
  /** A file to compare the two forms on, in place of the run's validation data. */
  data?: string;
}

export interface Comparison {
  measure: string;
  float32: number;
  int8: number;
}

export interface Exported {
  name: string;
  comparison?: Comparison;
}

interface DataFiles {
  train?: string;
  validation?: string;
  test?: string;
}

/** The files that a run was trained with, if they are as they were. */
export async function findDataFiles(run: string, { train, validation, test }: DataFiles): Promise<DataFiles> {
  if (!train) throw new UserError(`${run} was made without labelled rows.`);
  const { paths, hashes } = await fetchData({ train, validation, test });
  const recorded = readMetrics(run)?.data ?? {};
  const changed = Object.keys(hashes).find((key) => !recorded[key]?.startsWith(hashes[key]));
  if (changed) throw new UserError(`${paths[changed as keyof DataFiles]} has changed since training.`);
  return paths;
}

/** The export stands even if the run's data is gone, or nothing here can compute in 8 bits. */
export async function tryComparing(compare: () => Promise<Comparison>): Promise<Comparison | undefined> {
  try {
    if (!offload) throw new ExplainedError('scoring in 8 bits needs the native backend.');
    await installOnnxRuntime();
    return await compare();
  } catch (error) {
    if (!(error instanceof ExplainedError)) throw error;
    const advice = error instanceof UserError ? ' To compare them, export with --data FILE.' : '';
    notice(`The two forms are not compared: ${error.message}${advice}`);
    return undefined;
  }
}

import type { EncoderConfig } from '../config/common.ts';
import type { TaskName } from '../config/packaged.ts';
import { fetchDataFile } from '../data/datasets.ts';
import { UserError } from '../errors.ts';
import { hashFile, isFile } from '../files.ts';
import { getCommit } from '../formats/encoder-reference.ts';
import { notice } from '../progress.ts';
import { bestModel, type SavedModel } from '../training/checkpoints.ts';
import { readMetrics, requireMetrics } from '../training/run-folder.ts';
import { findEncoder, type Pretrained } from './pretrained.ts';
import { isEarlierRun } from './trained-rows.ts';

/** Downloads the data files that need it. Gives each one's path and hash, by its key in the config. */
export async function fetchData<Files extends Record<string, string | undefined>>(
  files: Files,
): Promise<{ paths: Files; hashes: Record<string, string> }> {
  const paths: Record<string, string> = {};
  const hashes: Record<string, string> = {};
  for (const [key, reference] of Object.entries(files)) {
    if (reference === undefined) continue;
    paths[key] = await fetchDataFile(reference);
    if (!isFile(paths[key])) {
      throw new UserError(
        `data.${key}: there is no file ${paths[key]}. Paths are relative to the config that names them.`,
      );
    }
    hashes[key] = await hashFile(paths[key]);
  }
  return { paths: paths as Files, hashes };
}

/**
 * Adds a name for each split that is made from the training file, so that reports pair only runs on the same rows.
 * `scored` tells runs apart whose rows do not follow from the files and the split's settings alone.
 */
export function withMadeSplits(hashes: Record<string, string>, split: object, scored?: string): Record<string, string> {
  const parts = hashes.validation ? [] : Object.keys(split).filter((key) => key !== 'seed');
  const made = parts.map((part) => [part, `${hashes.train} ${part} ${JSON.stringify(split)}`]);
  const names: Record<string, string> = { ...Object.fromEntries(made), ...hashes };
  for (const part of ['validation', 'test']) if (scored && names[part]) names[part] += ` ${scored}`;
  return names;
}

/** A run that has begun stays with the hub revision that it began on. One that continues another keeps its prompt. */
export function findEncoderFor(
  runFolder: string | undefined,
  { encoder, seed, init_from }: { encoder: EncoderConfig; seed: number; init_from?: string },
): Promise<Pretrained> {
  const earlier = runFolder ? readMetrics(runFolder)?.encoder : undefined;
  const pinned = earlier?.model === encoder.model ? getCommit(earlier) : undefined;
  const prompt = init_from ? inheritPrompt(init_from, encoder.prompt) : encoder.prompt;
  // Version 0.1.0 used no prompts.
  const takesDeclaredPrompt = !init_from && !isEarlierRun(runFolder);
  return findEncoder({ ...encoder, revision: encoder.revision ?? pinned, prompt }, seed, { takesDeclaredPrompt });
}

function inheritPrompt(start: string, given?: string): string | undefined {
  const { prompt } = (readMetrics(start)?.identity.encoder ?? {}) as { prompt?: string };
  if (given !== undefined && given !== (prompt ?? '')) {
    const trained = prompt ? `the prompt ${JSON.stringify(prompt)}` : 'no prompt';
    notice(`Warning: ${start} was trained with ${trained}, so it will score worse until it has learned this one.`);
  }
  return given ?? prompt;
}

export interface StartingModel extends SavedModel {
  hash: string;
}

/** The weights that `init_from` names. */
export async function startingModel(runFolder: string, task: TaskName): Promise<StartingModel> {
  requireMetrics(runFolder, task);
  const model = bestModel(runFolder);
  return { ...model, hash: await hashFile(model.weights.path) };
}

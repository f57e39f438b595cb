import { basename } from 'node:path';
import type { HumsetConfig } from '../../config/humset.ts';
import { UserError } from '../../errors.ts';
import { hashFile } from '../../files.ts';
import { type EncoderReference, getFingerprint, isRandom } from '../../formats/encoder-reference.ts';
import { bestModel } from '../../training/checkpoints.ts';
import { readMetrics } from '../../training/run-folder.ts';
import { isLibraryAdapter, readLibraryAdapter, type TrainedAdapter } from './library-format.ts';
import { readDescription } from './saved-tagger.ts';

export interface ImportedAdapter extends TrainedAdapter {
  hash: string;
}

/** The adapter of a finished `adapters/CATEGORY` run. */
export function adapterOfRun(runFolder: string): TrainedAdapter {
  const { folder, weights } = bestModel(runFolder);
  const { adapters, categories, encoder } = readDescription(folder);
  const head = { name: adapters[0].name, labels: categories[0].labels, weights };
  return { spec: adapters[0], weights, encoder: { model: encoder.model, fingerprint: getFingerprint(encoder) }, head };
}

/** The adapters under `adapters.from`, once they are known to fit this experiment. */
export async function importAdapters(config: HumsetConfig, encoder: EncoderReference): Promise<ImportedAdapter[]> {
  const imported: ImportedAdapter[] = [];
  for (const folder of config.adapters.from) {
    const adapter = await readAdapter(folder);
    const { name, kind } = adapter.spec;
    checkSameEncoder(folder, adapter.encoder, encoder);
    if (kind !== config.adapters.architecture) {
      throw new UserError(
        `${folder} is a ${kind} adapter, and a fusion takes one kind. Set adapters.architecture to ${kind}.`,
      );
    }
    if (imported.some(({ spec }) => spec.name === name)) {
      throw new UserError(`adapters.from: two adapters are named "${name}". Leave one out.`);
    }
    imported.push({ ...adapter, hash: await hashFile(adapter.weights.path) });
  }
  return imported;
}

async function readAdapter(folder: string): Promise<TrainedAdapter> {
  if (isLibraryAdapter(folder)) return readLibraryAdapter(folder);
  const metrics = readMetrics(folder);
  if (metrics?.status === 'finished' && metrics.identity.model === 'adapters') return adapterOfRun(folder);
  throw new UserError(
    `adapters.from: ${folder} is not an adapter. Give a finished RUN/adapters/CATEGORY, or a folder with an adapter_config.json.`,
  );
}

/** The library records only a name, with or without its owner, so that is all there is to compare for its adapters. */
export function checkSameEncoder(folder: string, made: TrainedAdapter['encoder'], wanted: EncoderReference): void {
  const shortName = (model = ''): string => basename(model).toLowerCase();
  const same = made.fingerprint
    ? made.fingerprint === getFingerprint(wanted)
    : !isRandom(wanted) && shortName(made.model) === shortName(wanted.model);
  if (same) return;
  const madeOn = `${made.model ?? 'an encoder that it does not name'}${made.fingerprint ? ` (${made.fingerprint})` : ''}`;
  const ifRenamed = made.fingerprint ? '' : ' If only the name differs, correct model_name in adapter_config.json.';
  throw new UserError(
    `${folder} was made on another encoder: ${madeOn}, not ${wanted.model} (${getFingerprint(wanted)}). ` +
      `Use that encoder, or train the adapter again.${ifRenamed}`,
  );
}

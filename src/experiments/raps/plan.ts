import { decisiveTraining } from '../../config/common.ts';
import type { RapsConfig } from '../../config/raps.ts';
import { fromFile } from '../../engine/parameters.ts';
import { getFingerprint } from '../../formats/encoder-reference.ts';
import type { RunPlan } from '../../training/run-folder.ts';
import { fetchData, findEncoderFor, type StartingModel, startingModel, withMadeSplits } from '../inputs.ts';
import type { Pretrained } from '../pretrained.ts';
import type { Splits } from '../splitting.ts';
import { isEarlierRun, listStartingFolders, type TrainedRows } from '../trained-rows.ts';
import { type NamedSet, readSplits, relationTextsIn } from './data.ts';
import { Extractor, type ExtractorSettings } from './extractor.ts';

export interface RapsPlan {
  run: RunPlan;
  sets: Splits<NamedSet>;
  trained: TrainedRows;
  settings: ExtractorSettings;
  pretrained: Pretrained;
  start?: StartingModel;
}

/** Finds and reads every input. `out` is the run's folder, if it has one. */
export async function planRaps(config: RapsConfig, out?: string): Promise<RapsPlan> {
  const { seed, encoder, episodes, model, training, evaluation } = config;
  const { train, validation, test, descriptions, split, columns, encoding, sheet } = config.data;
  const { paths, hashes } = await fetchData({ train, validation, test, relations: config.data.relations });
  // A run from version 0.1.0 has no record of its rows, and its identity has none of the keys for reading.
  const isEarlier = isEarlierRun(out);
  const starts = [...listStartingFolders(config), ...(isEarlier ? [out] : [])];
  const { sets, trained, scored, isAdjusted } = await readSplits(paths, config, starts);
  const pretrained = await findEncoderFor(out, encoder, seed);
  const start = config.init_from ? await startingModel(config.init_from, 'raps') : undefined;
  const inherited = start ? Extractor.settingsIn(start.folder).relations : [];
  const relations = [...new Map([...inherited, ...(await relationTextsIn(paths.relations, { encoding }))])];

  const identity = {
    task: config.task,
    seed,
    encoder: { weights: getFingerprint(pretrained.reference), max_length: encoder.max_length },
    data: { descriptions, split: paths.validation ? undefined : split },
    files: hashes,
    init_from: start?.hash,
    episodes,
    model,
    training: decisiveTraining(training),
    evaluation,
    ...(!isEarlier && { reading: { columns, encoding, sheet }, scored }),
  };
  const data = withMadeSplits(hashes, split, isAdjusted && !isEarlier ? scored : undefined);
  return {
    run: { task: 'raps', encoder: pretrained.reference, data, identity },
    sets,
    trained,
    settings: { model, max_length: encoder.max_length, descriptions, relations },
    pretrained,
    start,
  };
}

/** The model as it is before the first step. The engine must be running. */
export async function startingExtractor({ settings, pretrained, start }: RapsPlan, seed: number): Promise<Extractor> {
  const extractor = await Extractor.untrained(settings, pretrained, seed);
  if (start) extractor.parameters.restore(fromFile(start.weights), extractor.parameters.all);
  return extractor;
}

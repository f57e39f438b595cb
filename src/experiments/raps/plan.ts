import { decisiveTraining, settleRate, type Training } from '../../config/common.ts';
import type { RapsConfig } from '../../config/raps.ts';
import { fromFile, type WeightSource } from '../../engine/parameters.ts';
import { checkFolderServes, type RunPlan, readMetrics } from '../../training/run-folder.ts';
import { fetchData, findEncoderFor, type StartingModel, startingModel, withMadeSplits } from '../inputs.ts';
import { chooseLearningRate, identifyEncoder, type Pretrained } from '../pretrained.ts';
import { resumeEarlierRun, type Splits } from '../splitting.ts';
import { isEarlierRun, listStartingFolders, type TrainedRows } from '../trained-rows.ts';
import { type ExperimentSets, type NamedSet, readSplits, relationTextsIn } from './data.ts';
import { Extractor, type ExtractorSettings, openPretrained } from './extractor.ts';

type DataFiles = Pick<RapsConfig['data'], 'train' | 'validation' | 'test' | 'relations'>;

export interface RapsPlan {
  run: RunPlan;
  sets: Splits<NamedSet>;
  trained: TrainedRows;
  settings: ExtractorSettings;
  training: Training;
  pretrained: Pretrained;
  start?: StartingModel;
}

/** Finds and reads every input. `out` is the run's folder, if it has one. */
export async function planRaps(config: RapsConfig, out?: string): Promise<RapsPlan> {
  const { encoder, model } = config;
  const { descriptions, encoding } = config.data;
  const { paths, hashes } = await fetchFiles(config);
  const starts = listStartingFolders(config);
  // A run from version 0.1.0 has no record of its rows, and its identity has none of the keys for reading.
  const isEarlier = isEarlierRun(out);
  const read = isEarlier
    ? await resumeEarlierRun(out, readSplits(paths, config, [...starts, out]))
    : await readSplits(paths, config, starts);
  const { run, training, pretrained, start } = await identifyRun(config, hashes, out, isEarlier ? undefined : read);
  const inherited = start ? Extractor.settingsIn(start.folder).relations : [];
  const relations = [...new Map([...inherited, ...(await relationTextsIn(paths.relations, { encoding }))])];
  return {
    run,
    sets: read.sets,
    trained: read.trained,
    settings: { model, max_length: encoder.max_length, descriptions, relations },
    training,
    pretrained,
    start,
  };
}

/** The plan of a finished run from version 0.1.0, if `out` holds one. Its files, which may now read otherwise, are only hashed. */
export async function planFinishedRun(config: RapsConfig, out: string): Promise<RunPlan | undefined> {
  if (!isEarlierRun(out)) return undefined;
  const { run } = await identifyRun(config, (await fetchFiles(config)).hashes, out);
  checkFolderServes(out, run);
  return readMetrics(out)?.status === 'finished' ? run : undefined;
}

function fetchFiles({ data }: RapsConfig): ReturnType<typeof fetchData<DataFiles>> {
  const { train, validation, test, relations } = data;
  return fetchData({ train, validation, test, relations });
}

async function identifyRun(
  config: RapsConfig,
  hashes: Record<string, string>,
  out?: string,
  read?: ExperimentSets,
): Promise<Pick<RapsPlan, 'run' | 'training' | 'pretrained' | 'start'>> {
  const { seed, encoder, episodes, model, evaluation } = config;
  const { validation, descriptions, split, columns, encoding, sheet } = config.data;
  const pretrained = await findEncoderFor(out, config);
  const training = settleRate(config.training, chooseLearningRate(pretrained.architecture));
  const start = config.init_from ? await startingModel(config.init_from, 'raps') : undefined;
  const identity = {
    task: config.task,
    seed,
    encoder: identifyEncoder(pretrained, encoder),
    data: { descriptions, split: validation ? undefined : split },
    files: hashes,
    init_from: start?.hash,
    episodes,
    model,
    training: decisiveTraining(training),
    evaluation,
    ...(read && { reading: { columns, encoding, sheet }, scored: read.scored }),
  };
  const data = withMadeSplits(hashes, split, read?.isAdjusted ? read.scored : undefined);
  return { run: { task: 'raps', encoder: pretrained.reference, data, identity }, training, pretrained, start };
}

export async function openStartingWeights({ pretrained, start }: RapsPlan, seed: number): Promise<WeightSource> {
  return start ? fromFile(start.weights) : openPretrained(pretrained, seed);
}

/** The model as it is before the first step. The engine must be running. */
export async function startingExtractor({ settings, pretrained, start }: RapsPlan, seed: number): Promise<Extractor> {
  const extractor = await Extractor.untrained(settings, pretrained, seed);
  if (start) extractor.parameters.restore(fromFile(start.weights), extractor.parameters.all);
  return extractor;
}

import { decisiveTraining } from '../../config/common.ts';
import type { RapsConfig } from '../../config/raps.ts';
import { fetchDataFile } from '../../data/datasets.ts';
import { type Instance, type RelationText, readRelationSet, readRelationTexts } from '../../data/fewrel.ts';
import { type DeviceChoice, startEngine } from '../../engine/devices.ts';
import { Random } from '../../engine/random.ts';
import { fingerprintOf } from '../../models/encoder/pretrained.ts';
import { checkEpisodesFit } from '../../models/raps/episodes.ts';
import type { RapsScore } from '../../models/raps/evaluation.ts';
import { Extractor } from '../../models/raps/extractor.ts';
import { rapsTask } from '../../models/raps/task.ts';
import { notice } from '../../progress.ts';
import { removeLast } from '../../training/checkpoints.ts';
import { train } from '../../training/loop.ts';
import { type Metrics, RunFolder } from '../../training/run-folder.ts';
import { fetchData, findEncoderFor, startingModel } from '../inputs.ts';

export type RapsMetrics = Metrics<{ validation: RapsScore; test?: RapsScore }>;

export async function trainRaps(config: RapsConfig, out: string, device: DeviceChoice): Promise<RapsMetrics> {
  const { seed, encoder, episodes, model, training, evaluation } = config;
  const { descriptions, ...files } = config.data;
  const { paths, hashes } = await fetchData(files);
  const trainSet = readSplit(paths.train, config);
  const validationSet = readSplit(paths.validation, config, evaluation.sentences);
  const testSet = paths.test ? readSplit(paths.test, config, evaluation.sentences) : undefined;
  const relations = await relationTextsIn(paths.relations);
  const pretrained = await findEncoderFor(out, encoder, seed);
  const start = config.init_from ? await startingModel(config.init_from, 'raps') : undefined;

  const identity = {
    task: config.task,
    seed,
    encoder: { weights: fingerprintOf(pretrained.reference), max_length: encoder.max_length },
    data: { descriptions },
    files: hashes,
    init_from: start?.hash,
    episodes,
    model,
    training: decisiveTraining(training),
    evaluation,
  };
  using run = new RunFolder<RapsMetrics>(out, { task: 'raps', encoder: pretrained.reference, data: hashes, identity });
  if (run.finished) {
    notice(`${out} has already finished.`);
    removeLast(out);
    return run.metrics;
  }

  const runtime = await startEngine(device);
  const settings = { model, max_length: encoder.max_length, descriptions, relations };
  using extractor = await Extractor.untrained(settings, pretrained, seed);
  if (start) extractor.parameters.restore(start.weights);
  const splits = {
    train: extractor.prepare(...trainSet),
    validation: extractor.prepare(...validationSet),
    test: testSet && extractor.prepare(...testSet),
  };
  const task = rapsTask(config, extractor, splits, out);
  run.start(config, runtime);
  await train(task, { label: 'RAPS', seed, training, evaluation }, run);
  return run.metrics;
}

type Split = [path: string, instances: Map<string, Instance[]>];

/** Keeps at most `most` sentences of each relation. */
function readSplit(path: string, { episodes, evaluation }: RapsConfig, most?: number): Split {
  const random = new Random(evaluation.seed, 'sentences');
  const instances = new Map([...readRelationSet(path)].map(([id, all]) => [id, random.upTo(all, most)]));
  checkEpisodesFit(most ? `${path} (cut to evaluation.sentences)` : path, instances, episodes);
  return [path, instances];
}

export async function relationTextsIn(file: string | undefined): Promise<[string, RelationText][]> {
  return file ? [...readRelationTexts(await fetchDataFile(file))] : [];
}

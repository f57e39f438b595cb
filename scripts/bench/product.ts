// This product's side of the benchmark: `product.ts JOB DEVICE`. It speaks the protocol of peer.py.
import { readFileSync } from 'node:fs';
import { createInterface } from 'node:readline';
import { range } from '../../src/collections.ts';
import type { TrainingConfig } from '../../src/config/common.ts';
import { humsetSchema, trainingOf } from '../../src/config/humset.ts';
import { rapsSchema } from '../../src/config/raps.ts';
import { type DeviceChoice, startEngine } from '../../src/engine/devices.ts';
import { fromSeed, ParameterSet, type WeightSource } from '../../src/engine/parameters.ts';
import { openEncoderWeights, readArchitecture } from '../../src/experiments/pretrained.ts';
import { readJson } from '../../src/files.ts';
import { resolveModel } from '../../src/hub/resolve-model.ts';
import { type Example, Tagger, type TaggerSpec } from '../../src/models/adapters/tagger.ts';
import { Encoder } from '../../src/models/encoder/encoder.ts';
import type { Episode } from '../../src/models/raps/episodes.ts';
import { evaluate } from '../../src/models/raps/evaluation.ts';
import { Matcher } from '../../src/models/raps/matcher.ts';
import { Raps } from '../../src/models/raps/model.ts';
import { relationOf, type Sentence, sentenceAt, type Text } from '../../src/models/raps/texts.ts';
import type { Trainable } from '../../src/training/task.ts';
import { Trainer } from '../../src/training/trainer.ts';
import type { EpisodeIds, Job, Marked, RowIds, Timing } from './job.ts';

type Run = (batch: number) => Promise<unknown>;

const job = readJson<Job>(process.argv[2]);
await startEngine(process.argv[3] as DeviceChoice);
const architecture = readArchitecture(job.encoder);
const fresh = fromSeed(0);
const pretrained = await encoderWeights();
const unset = { encoder: { model: job.encoder }, data: { train: 'unused', validation: 'unused' } };

const run = job.work.startsWith('raps') ? rapsWork() : humsetWork();
console.log('ready');
for await (const line of createInterface(process.stdin)) {
  const startedAt = performance.now();
  await run(Number(line));
  const timing: Timing = { seconds: (performance.now() - startedAt) / 1000, peak_bytes: peakBytes() };
  console.log(JSON.stringify(timing));
}

async function encoderWeights(): Promise<WeightSource> {
  if (job.random_weights) return fresh;
  const { weightsFile } = await resolveModel(job.encoder, { weights: true });
  return (await openEncoderWeights({ reference: { model: job.encoder, revision: '' }, architecture, weightsFile }))
    .source;
}

/** As the peer measures it. */
function peakBytes(): number {
  return 1024 * Number(/VmHWM:\s*(\d+)/.exec(readFileSync('/proc/self/status', 'utf8'))?.[1]);
}

/** A step's batch is the one that is asked for. */
function steps<Item>(
  model: Pick<Trainable<Item>, 'parameters' | 'objective'>,
  training: TrainingConfig,
  items: (index: number) => Item[],
): Run {
  const batch = (step: number): Item[] => items(step % job.batches.length);
  const trainer = new Trainer({ ...model, maxLength: job.max_length, batch }, { ...training, precision: 'float32' }, 0);
  return (index) => trainer.step(index, 1e-5)();
}

function rapsWork(): Run {
  const { model: variant, training } = rapsSchema.parse({ task: 'raps', ...unset });
  const parameters = new ParameterSet();
  const model = new Raps(
    new Encoder(parameters.from(pretrained, 'trainable'), architecture),
    new Matcher(parameters.from(fresh, 'trainable'), variant, 2 * architecture.hidden_size),
  );
  const sentence = ({ ids, head, tail }: Marked): Sentence => sentenceAt(ids, head, tail) as Sentence;

  if (job.evaluation) {
    const { plan } = job.evaluation;
    const relations = job.evaluation.relations.map(({ ids, sentences }) => ({
      id: '',
      name: '',
      text: relationOf(ids),
      sentences: sentences.map(sentence),
    }));
    return (index) => evaluate(model, relations, index === 0 ? { ...plan, episodes: 2 } : plan, {});
  }

  // As in training, a relation has one text object, whichever episodes it is in.
  const texts = new Map<string, Text>();
  const relation = (ids: number[]): Text => {
    const text = texts.get(`${ids}`) ?? relationOf(ids);
    texts.set(`${ids}`, text);
    return text;
  };
  const episodeOf = ({ support, queries, relations, labels }: EpisodeIds): Episode => ({
    support: support.map((set) => set.map(sentence)),
    queries: queries.map(sentence),
    relations: relations.map(relation),
    labels,
  });
  return steps({ parameters, objective: model }, training, (index) =>
    (job.batches[index] as EpisodeIds[]).map(episodeOf),
  );
}

function humsetWork(): Run {
  const stage = job.work === 'baseline-step' ? 'baseline' : job.work === 'adapter-step' ? 'adapters' : 'fusion';
  const config = humsetSchema.parse({ task: 'humset', ...unset });
  const categories = job.label_counts.map((count, index) => ({
    name: `category${index}`,
    labels: range(count).map(String),
  }));
  const bottleneck = architecture.hidden_size / config.adapters.reduction;
  const adapterCount = { baseline: 0, adapters: 1, fusion: categories.length }[stage];
  const spec: TaggerSpec = {
    model: stage === 'fusion' ? 'multi' : stage,
    categories: job.work === 'predict' ? categories : categories.slice(0, 1),
    adapters: categories
      .slice(0, adapterCount)
      .map(({ name }) => ({ name, kind: config.adapters.architecture, bottleneck })),
    fusion: stage === 'fusion' ? 'fusion' : undefined,
  };
  const encoder =
    stage === 'baseline' ? pretrained : new Encoder(new ParameterSet().from(pretrained, 'frozen'), architecture);
  const tagger = new Tagger(spec, architecture, { encoder, adapter: () => fresh, head: () => fresh, fusion: fresh });

  const examples = (index: number): Example[] => {
    const { sequences, targets = [] } = job.batches[index] as RowIds;
    return sequences.map((ids, row) => ({ ids, targets: [targets[row]] }));
  };
  if (job.work === 'predict') return (index) => tagger.probabilities(examples(index));
  const training = trainingOf(config, stage);
  return steps({ parameters: tagger.parameters, objective: tagger.objective() }, training, examples);
}

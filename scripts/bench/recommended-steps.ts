// The cases that time `train --config recommended`. Each batch of such a job is a short run, with its number as the seed.
import { range } from '../../src/collections.ts';
import type { Training } from '../../src/config/common.ts';
import { humsetSchema } from '../../src/config/humset.ts';
import { loadConfig } from '../../src/config/load-config.ts';
import { rapsSchema } from '../../src/config/raps.ts';
import { startEngine } from '../../src/engine/devices.ts';
import { mapLeaves } from '../../src/engine/program.ts';
import { HostArray } from '../../src/engine/tensor.ts';
import { TaggerBuilder } from '../../src/experiments/humset/builder.ts';
import { readCorpus } from '../../src/experiments/humset/corpus.ts';
import { originOf, planExperiment } from '../../src/experiments/humset/plan.ts';
import { taggingTask } from '../../src/experiments/humset/task.ts';
import { openEncoderWeights } from '../../src/experiments/pretrained.ts';
import { prepareSplits } from '../../src/experiments/raps/data.ts';
import { planRaps, startingExtractor } from '../../src/experiments/raps/plan.ts';
import { rapsTask } from '../../src/experiments/raps/task.ts';
import { distinctTexts } from '../../src/models/raps/episodes.ts';
import { buildJob, type CaseOptions, findEncoder } from './cases.ts';
import type { Case, Job } from './job.ts';

export const RECOMMENDED_ENCODERS: Record<string, [name: string, model: string]> = {
  english: ['MiniLM-L6', 'sentence-transformers/all-MiniLM-L6-v2'],
  multilingual: ['multilingual MiniLM', 'sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2'],
};

const PROGRAMS = {
  raps: { steps: 4, buildJob: buildRapsJob },
  humset: { steps: 11, buildJob: buildTaggerJob },
};

export function recommendedStepCases(options: CaseOptions): Record<string, Case> {
  const cases = Object.entries(PROGRAMS).flatMap(([program, { steps, buildJob }]) =>
    Object.entries(RECOMMENDED_ENCODERS).map(([key, [name, model]]): [string, Case] => [
      `${program}-train-${key}`,
      {
        name: `A step of \`${program} train\`, ${name}`,
        targets: { sorted: 1.7 },
        job: () => buildJob([`encoder.model=${model}`, `training.steps=${steps}`], steps, options),
      },
    ]),
  );
  return Object.fromEntries(cases);
}

/** The timed steps of each run, which are all but its first. */
function listRuns<Step>(steps: number, rounds: number, describe: (step: number, seed: number) => Step): Step[][] {
  return range(rounds + 1).map((seed) => range(steps - 1).map((step) => describe(step + 1, seed)));
}

function toLists(arrays: unknown): unknown {
  return mapLeaves(arrays, (leaf) => (leaf instanceof HostArray ? { ...leaf, values: [...leaf.values] } : leaf));
}

async function buildRapsJob(given: string[], steps: number, options: CaseOptions): Promise<Job> {
  const data = [`data.train=${options.fewrelTrain}`, `data.relations=${options.relations}`];
  const settings = [...given, ...data, 'evaluation.episodes=2', 'evaluation.sentences=4'];
  const config = loadConfig('raps', rapsSchema, 'recommended', settings);
  await startEngine('cpu');
  const plan = await planRaps(config);
  using extractor = await startingExtractor(plan, config.seed);
  const task = rapsTask(config, extractor, prepareSplits(extractor, plan.sets), '');
  const batches = listRuns(steps, options.rounds, (step, seed) => {
    const episodes = task.batch(step, seed);
    const { texts: _, ...loss } = extractor.model.collate(episodes);
    return { texts: distinctTexts(episodes).map(({ ids, halves }) => ({ ids, halves })), loss: toLists(loss) };
  });
  return buildJob(options, 'pair-steps', await findEncoder(config.encoder.model), {
    command: { program: 'raps', settings },
    max_length: config.encoder.max_length,
    batches,
  });
}

async function buildTaggerJob(given: string[], steps: number, options: CaseOptions): Promise<Job> {
  const settings = [...given, `data.train=${options.rows}`, 'data.split={ validation: 0.002, test: 0 }'];
  const plan = await planExperiment(loadConfig('humset', humsetSchema, 'recommended', settings), 'joint');
  const { config, pretrained, stages } = plan;
  const corpus = await readCorpus(plan);
  await startEngine('cpu');
  using builder = new TaggerBuilder(config, pretrained, await openEncoderWeights(pretrained));
  using tagger = await builder.build(stages[0], corpus);
  const training = stages[0].training as Training;
  const task = taggingTask(tagger, corpus, { training, runFolder: '', origin: originOf(plan) });
  const batches = listRuns(steps, options.rounds, (step, seed) => {
    const examples = task.batch(step, seed);
    return { sequences: examples.map(({ ids }) => ids), targets: examples.map(({ targets }) => targets.flat()) };
  });
  return buildJob(options, 'joint-steps', await findEncoder(config.encoder.model), {
    command: { program: 'humset', settings },
    max_length: config.encoder.max_length,
    label_counts: tagger.spec.categories.map(({ labels }) => labels.length),
    batches,
  });
}

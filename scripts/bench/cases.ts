// Turns real data into the benchmark's cases.
import { mkdirSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { range } from '../../src/collections.ts';
import { type LabelledRow, readLabelledFile } from '../../src/data/labelled-text.ts';
import { readRelationSet, readRelationTexts } from '../../src/data/relations.ts';
import { Random } from '../../src/engine/random.ts';
import { readArchitecture } from '../../src/experiments/pretrained.ts';
import { writeJson } from '../../src/files.ts';
import { loadTokenizer } from '../../src/formats/tokenizer.ts';
import { resolveModel } from '../../src/hub/resolve-model.ts';
import { labelsIn, targetsOf } from '../../src/models/adapters/categories.ts';
import { TextMaker as RowMaker } from '../../src/models/adapters/texts.ts';
import { type EpisodeShape, type Relation, sampleEpisode } from '../../src/models/raps/episodes.ts';
import { type Text, TextMaker } from '../../src/models/raps/texts.ts';
import type { Case, EpisodeIds, Job, Marked, RowIds, Work } from './job.ts';

export interface CaseOptions {
  fewrelTrain: string;
  fewrelValidation: string;
  relations: string;
  rows: string;
  /** Timed steps for each side. */
  rounds: number;
  device: Job['device'];
  /** For the files of the small encoder. */
  scratch: string;
}

const RAPS_LENGTH = 128;
const HUMSET_LENGTH = 100;
const HUMSET_WORDS = 65;
const PEER_EPISODES = 2;

export const findEncoder = async (model: string): Promise<string> =>
  (await resolveModel(model, { weights: true })).folder;

export function buildJob(
  options: CaseOptions,
  work: Work,
  encoder: string,
  rest: Partial<Job> & Pick<Job, 'batches' | 'max_length'>,
): Job {
  return {
    work,
    encoder,
    random_weights: false,
    device: options.device,
    threads: availableParallelism(),
    label_counts: [],
    ...rest,
  };
}

export async function allCases(options: CaseOptions): Promise<Record<string, Case>> {
  return { ...(await rapsCases(options)), ...(await humsetCases(options)) };
}

async function rapsCases(options: CaseOptions): Promise<Record<string, Case>> {
  const encoder = await findEncoder('google-bert/bert-base-uncased');
  const maker = new TextMaker(loadTokenizer(encoder), RAPS_LENGTH);
  const names = await readRelationTexts(options.relations);
  const sets = await Promise.all([options.fewrelTrain, options.fewrelValidation].map((path) => readRelationSet(path)));
  const [train, validation] = sets.map((set) =>
    [...set.instances].map(([id, instances]) => ({
      id,
      name: id,
      text: maker.relation(names.get(id) ?? { name: id, description: '' }),
      sentences: instances.map((instance) => maker.sentence(instance)),
    })),
  );

  const marked = ({ ids, halves: [[head], [tail]] }: Text): Marked => ({ ids, head, tail });
  const random = new Random('benchmark');
  const episodes = (relations: Relation[], shape: EpisodeShape, count: number): EpisodeIds[] =>
    range(count).map(() => {
      const { support, queries, relations: texts, labels } = sampleEpisode(relations, shape, random);
      return {
        support: support.map((set) => set.map(marked)),
        queries: queries.map(marked),
        relations: texts.map(({ ids }) => ids),
        labels,
      };
    });
  const stepJob = (shots: number, ways = 5): Job => {
    const batches = range(options.rounds + 1).map(() => episodes(train, { ways, shots, queries: 1 }, 4));
    return buildJob(options, 'raps-step', encoder, { max_length: RAPS_LENGTH, batches });
  };
  const plan = { ways: 10, shots: 5, queries: 1, episodes: 10_000, seed: 0 };

  return {
    raps: {
      name: 'RAPS step, BERT-base, 5-way 1-shot',
      targets: { fixed: 5, longest: 2, sorted: 1.4 },
      job: () => stepJob(1),
    },
    'raps-5-shot': { name: 'RAPS step, BERT-base, 5-way 5-shot', targets: { sorted: 1.4 }, job: () => stepJob(5) },
    // Only the GPU check times this one.
    'raps-10-way': { name: 'RAPS step, BERT-base, 10-way 5-shot', targets: {}, job: () => stepJob(5, 10) },
    'raps-eval': {
      name: 'RAPS evaluation, 10,000 episodes of 10-way 5-shot',
      targets: { fixed: 150, longest: 50 },
      job: () =>
        buildJob(options, 'raps-eval', encoder, {
          max_length: RAPS_LENGTH,
          batches: [
            episodes(validation, { ways: 2, shots: 1, queries: 1 }, 1),
            episodes(validation, plan, PEER_EPISODES),
          ],
          evaluation: {
            plan,
            relations: validation.map(({ text, sentences }) => ({ ids: text.ids, sentences: sentences.map(marked) })),
          },
        }),
    },
  };
}

async function humsetCases(options: CaseOptions): Promise<Record<string, Case>> {
  const { categories: names, rows: read } = await readLabelledFile(options.rows, { repeated_texts: 'keep' });
  const rows = new Random('benchmark').sample(read, read.length);
  const categories = names.map((name, column) => ({ name, labels: labelsIn(rows, column) }));

  const large = await findEncoder('FacebookAI/xlm-roberta-base');
  const small = await smallEncoder(options.scratch);
  const makers = new Map([large, small].map((folder) => [folder, new RowMaker(loadTokenizer(folder), HUMSET_LENGTH)]));
  function job(work: Work, encoder: string, groups: LabelledRow[][]): Job {
    const maker = makers.get(encoder) as RowMaker;
    const batches = groups.map(
      (group): RowIds => ({
        sequences: group.map(({ text }) => maker.opening(text).ids),
        targets: group.map(({ labels }) => targetsOf(categories[0], labels[0])),
      }),
    );
    const label_counts = categories.map(({ labels }) => labels.length);
    return buildJob(options, work, encoder, {
      max_length: HUMSET_LENGTH,
      label_counts,
      batches,
      random_weights: encoder === small,
    });
  }
  const batchesOf = (source: LabelledRow[], rounds = options.rounds): LabelledRow[][] =>
    range(rounds + 1).map((batch) => source.slice(32 * batch, 32 * (batch + 1)));

  return {
    fusion: {
      name: 'Fusion step, XLM-R base',
      targets: { fixed: 8, longest: 5, sorted: 2.5 },
      job: () => job('fusion-step', large, batchesOf(rows)),
    },
    'fusion-small': {
      name: 'Fusion step, 6 layers of width 256',
      targets: { fixed: 5, longest: 3, sorted: 2 },
      job: () => job('fusion-step', small, batchesOf(rows, 3 * options.rounds)),
    },
    'fusion-long': {
      name: `Fusion step, XLM-R base, rows of about ${HUMSET_WORDS} words`,
      targets: { fixed: 3, longest: 3, sorted: 2 },
      job: () => job('fusion-step', large, batchesOf(joined(rows))),
    },
    adapter: {
      name: 'Adapter step, XLM-R base',
      targets: { longest: 2, sorted: 1.2 },
      job: () => job('adapter-step', large, batchesOf(rows)),
    },
    baseline: {
      name: 'Baseline step, XLM-R base',
      targets: { longest: 2, sorted: 1.2 },
      job: () => job('baseline-step', large, batchesOf(rows)),
    },
    predict: {
      name: 'Predicting 2,000 rows with a fusion, XLM-R base',
      targets: { longest: 4, sorted: 1.7 },
      job: () => job('predict', large, [rows.slice(0, 32), rows.slice(-2000)]),
    },
  };
}

/** XtremeDistil's shape and vocabulary, without weights. */
async function smallEncoder(scratch: string): Promise<string> {
  const bert = await findEncoder('google-bert/bert-base-uncased');
  const folder = join(scratch, 'small-encoder');
  mkdirSync(folder, { recursive: true });
  const shape = { num_hidden_layers: 6, hidden_size: 256, num_attention_heads: 8, intermediate_size: 1024 };
  writeJson(join(folder, 'config.json'), { ...readArchitecture(bert), ...shape });
  loadTokenizer(bert).save(folder);
  return folder;
}

/** Joins rows for as long as that brings them nearer to HumSet's usual length. */
function joined(rows: LabelledRow[]): LabelledRow[] {
  const words = (row: LabelledRow): number => row.text.split(/\s+/).length;
  const result: LabelledRow[] = [];
  for (const row of rows) {
    const last = result.at(-1);
    if (last && words(last) + words(row) / 2 < HUMSET_WORDS) last.text += ` ${row.text}`;
    else result.push({ ...row });
  }
  return result;
}

import { join } from 'node:path';
import { mean } from '../../collections.ts';
import type { Training } from '../../config/common.ts';
import type { LabelledRow } from '../../data/labelled-text.ts';
import { Random } from '../../engine/random.ts';
import { writeJson } from '../../files.ts';
import { outcomesOn, type Split, score, thresholdsIn } from '../../models/adapters/evaluation.ts';
import { Fusion } from '../../models/adapters/fusion.ts';
import { meanAttention } from '../../models/adapters/mean-attention.ts';
import { meanMacroF1, type Scores } from '../../models/adapters/metrics.ts';
import type { Example, Tagger } from '../../models/adapters/tagger.ts';
import { positiveWeight } from '../../models/adapters/targets.ts';
import type { TextMaker } from '../../models/adapters/texts.ts';
import type { Task } from '../../training/task.ts';
import { describeEncoder } from '../pretrained.ts';
import { keepOutcomes } from './outcomes.ts';
import { type TaggerDescription, writeDescription } from './saved-tagger.ts';

export interface Corpus {
  texts: TextMaker;
  train: Split;
  validation: Split;
  test?: Split;
}

export interface TaggingSettings {
  training: Training;
  runFolder: string;
  origin: Pick<TaggerDescription, 'encoder' | 'text' | 'max_length'>;
}

export const ATTENTION_FILE = 'attention.json';

/** A fusion's mean attention over the validation tokens. */
export interface AttentionReport {
  adapters: string[];
  layers: string[];
  /** By layer and adapter. */
  mean: number[][];
}

/** Gives each step's rows. Every epoch has its own order, and ends with a smaller batch if rows are left over. */
export function batcher(rows: LabelledRow[], batchSize: number): (step: number, seed: number) => LabelledRow[] {
  const stepsPerEpoch = Math.ceil(rows.length / batchSize);
  let shuffled = { epoch: -1, seed: -1, rows };
  return (step, seed) => {
    const epoch = Math.floor(step / stepsPerEpoch);
    if (shuffled.epoch !== epoch || shuffled.seed !== seed) {
      shuffled = { epoch, seed, rows: new Random(seed, 'order', epoch).sample(rows, rows.length) };
    }
    const start = (step % stepsPerEpoch) * batchSize;
    return shuffled.rows.slice(start, start + batchSize);
  };
}

/** Writes what predicting needs besides the weights. */
export function describeTagger(
  folder: string,
  tagger: Tagger,
  texts: TextMaker,
  origin: TaggingSettings['origin'],
  thresholds: number[][],
): void {
  describeEncoder(folder, tagger.architecture, texts.tokenizer);
  writeDescription(folder, { ...tagger.spec, ...origin, thresholds });
}

export function taggingTask(
  tagger: Tagger,
  corpus: Corpus,
  { training, runFolder, origin }: TaggingSettings,
): Task<Scores, Example> {
  const { train, validation, test } = corpus;
  const pickRows = batcher(train.rows, training.batch_size);
  const positiveWeights =
    tagger.recipe.loss === 'positive-weights'
      ? tagger.spec.categories.map((category) => train.shares(category).map(positiveWeight))
      : undefined;

  return {
    parameters: tagger.parameters,
    stepsPerEpoch: Math.ceil(train.rows.length / training.batch_size),

    objective: tagger.objective(positiveWeights),
    maxLength: origin.max_length,
    batch: (step, seed) => train.examples(tagger, pickRows(step, seed)),

    async evaluate(signal) {
      const results = score(tagger, await outcomesOn(tagger, validation, { label: 'Validating', signal }), 'tune');
      const tuned = meanMacroF1(results);
      const plain = mean(
        Object.values(results)
          .map((category) => category.at_0_5.macro_f1)
          .filter(Number.isFinite),
      );
      const byCategory = Object.entries(results).map(([name, { macro_f1 }]) => [`macro_f1.${name}`, macro_f1]);
      return {
        score: tuned,
        summary: `validation macro F1 ${tuned.toFixed(3)} (${plain.toFixed(3)} at 0.5)`,
        figures: { macro_f1: tuned, macro_f1_at_0_5: plain, ...Object.fromEntries(byCategory) },
        results,
      };
    },

    describeModel: (folder, results) =>
      describeTagger(folder, tagger, corpus.texts, origin, thresholdsIn(results, tagger)),

    async finalResults(results, signal) {
      const { fusion, spec } = tagger;
      if (fusion instanceof Fusion) {
        const report: AttentionReport = {
          adapters: spec.adapters.map((adapter) => adapter.name),
          layers: [...fusion.modules.keys()],
          mean: await meanAttention(tagger, fusion, validation.examples(tagger), {
            label: 'Reading attention',
            signal,
          }),
        };
        writeJson(join(runFolder, ATTENTION_FILE), report);
      }
      const thresholds = thresholdsIn(results, tagger);
      const reported = test ?? validation;
      const outcomes = await outcomesOn(tagger, reported, { label: test ? 'Testing' : 'Validating', signal });
      keepOutcomes(runFolder, spec.categories, { rows: reported.rows, outcomes }, thresholds);
      return { validation: results, test: test && score(tagger, outcomes, thresholds) };
    },
  };
}

// Scores as their authors report them. Each set is shown only beside a run with the packaged config's data and settings.
import { isDeepStrictEqual } from 'node:util';
import { decisiveTraining } from '../config/common.ts';
import { type HumsetConfig, humsetSchema, trainingOf } from '../config/humset.ts';
import { loadConfig } from '../config/load-config.ts';
import { type RapsConfig, rapsSchema } from '../config/raps.ts';
import type { PublishedScore } from './comparison.ts';

const SETTINGS = ['5-way 1-shot', '5-way 5-shot', '10-way 1-shot', '10-way 5-shot'];

/** Validation accuracy in percent, by packaged config and method. */
const FEWREL = {
  fewrel: {
    'Proto-BERT': [82.92, 91.32, 73.24, 83.68],
    HCRP: [90.9, 93.22, 84.11, 87.79],
    SimpleFSRE: [91.29, 94.05, 86.09, 89.68],
  },
  fewrel2: { HCRP: [78.9, 83.22, 68.99, 74.45] },
};

/** Test macro F1 in the HumSet paper. */
const HUMSET_BASELINE = { sectors: 0.73, pillars_1d: 0.53, pillars_2d: 0.63, subpillars_1d: 0.38, subpillars_2d: 0.4 };

export function publishedAccuracies(config: RapsConfig, column: string): PublishedScore[] {
  const settingsOf = ({ encoder, data, init_from, episodes, training, evaluation }: RapsConfig): unknown => [
    { ...encoder, revision: null },
    { ...data, test: null },
    [init_from, episodes.queries, decisiveTraining(training), evaluation.sentences, evaluation.patience],
  ];
  return Object.entries(FEWREL)
    .filter(([name]) => isDeepStrictEqual(settingsOf(config), settingsOf(loadConfig('raps', rapsSchema, name))))
    .flatMap(([, methods]) => (SETTINGS.includes(column) ? Object.entries(methods) : []))
    .map(([method, scores]) => ({ method, column, score: scores[SETTINGS.indexOf(column)] / 100 }));
}

/** For the config of a baseline. */
export function publishedMacroF1(config: HumsetConfig): PublishedScore[] {
  const settingsOf = (each: HumsetConfig): unknown => [
    { ...each.encoder, revision: null },
    [each.data, each.init_from, decisiveTraining(trainingOf(each, 'baseline')), each.evaluation],
  ];
  if (!isDeepStrictEqual(settingsOf(config), settingsOf(loadConfig('humset', humsetSchema, 'xlm-roberta')))) return [];
  return Object.entries(HUMSET_BASELINE).map(([column, score]) => ({ method: 'XLM-R base baseline', column, score }));
}

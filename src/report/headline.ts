import type { ExperimentMetrics } from '../experiments/humset/summary.ts';
import type { RapsMetrics } from '../experiments/raps/train.ts';
import { meanMacroF1 } from '../models/adapters/metrics.ts';
import { describeScore } from '../models/raps/evaluation.ts';
import type { Metrics } from '../training/run-folder.ts';

/** A finished run's main score, in a line. */
export function headlineOf(metrics: Metrics): string {
  if (!metrics.results) return '';
  if (metrics.task === 'raps')
    return describeScore('validation', (metrics as Required<RapsMetrics>).results.validation);
  const { validation, test } = (metrics as Required<ExperimentMetrics>).results;
  const f1 = meanMacroF1(test ?? validation);
  return Number.isNaN(f1) ? 'unscored' : `${test ? 'test' : 'validation'} macro F1 ${f1.toFixed(3)}`;
}

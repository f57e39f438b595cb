import type { RapsConfig } from '../../config/raps.ts';
import { type DeviceChoice, startEngine } from '../../engine/devices.ts';
import type { RapsScore } from '../../models/raps/evaluation.ts';
import { notice } from '../../progress.ts';
import { removeLast } from '../../training/checkpoints.ts';
import { train } from '../../training/loop.ts';
import { type Metrics, RunFolder } from '../../training/run-folder.ts';
import { warnIfUnimproved } from '../../training/unimproved.ts';
import { warnOf } from '../data-warnings.ts';
import { writeTrainedRows } from '../trained-rows.ts';
import { prepareSplits } from './data.ts';
import { relationFindings } from './findings.ts';
import { openStartingWeights, planFinishedRun, planRaps, startingExtractor } from './plan.ts';
import { rapsTask } from './task.ts';

export type RapsMetrics = Metrics<{ validation: RapsScore; test?: RapsScore }>;

export async function trainRaps(config: RapsConfig, out: string, device: DeviceChoice): Promise<RapsMetrics> {
  const finished = await planFinishedRun(config, out);
  if (finished) {
    using run = new RunFolder<RapsMetrics>(out, finished);
    return recallResults(run);
  }
  const plan = await planRaps(config, out);
  using run = new RunFolder<RapsMetrics>(out, plan.run);
  if (run.finished) return recallResults(run);

  const runtime = await startEngine(device);
  using extractor = await startingExtractor(plan, config.seed);
  const splits = prepareSplits(extractor, plan.sets);
  warnOf(relationFindings(plan.sets, splits, config.encoder.max_length));
  const task = rapsTask(config, extractor, splits, out);
  const share = config.model.starting_share;
  // Random weights hold nothing to go back to.
  if (share && (plan.start || config.encoder.init !== 'random')) {
    task.settleWeights = async (best) =>
      extractor.mixWeights(best, await openStartingWeights(plan, config.seed), share);
  }
  run.start(config, runtime);
  writeTrainedRows(out, plan.trained);
  await train(task, { ...config, training: plan.training, label: 'RAPS' }, run);
  return run.metrics;
}

function recallResults({ path, metrics }: RunFolder<RapsMetrics>): RapsMetrics {
  notice(`${path} has already finished.`);
  warnIfUnimproved(path);
  removeLast(path);
  return metrics;
}

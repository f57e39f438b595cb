import type { RapsConfig } from '../../config/raps.ts';
import { type DeviceChoice, startEngine } from '../../engine/devices.ts';
import { estimateRun, measurePace } from '../../training/estimate.ts';
import { type CheckReport, checkReport } from '../check-report.ts';
import { prepareSplits } from './data.ts';
import { relationFindings } from './findings.ts';
import { planRaps, startingExtractor } from './plan.ts';
import { rapsTask } from './task.ts';

export async function checkRaps(config: RapsConfig, device: DeviceChoice): Promise<CheckReport> {
  const plan = await planRaps(config);
  const runtime = await startEngine(device);
  using extractor = await startingExtractor(plan, config.seed);
  const splits = prepareSplits(extractor, plan.sets);
  const findings = relationFindings(plan.sets, splits, config.encoder.max_length);

  const task = rapsTask(config, extractor, splits, '');
  const settings = { ...config, training: plan.training, label: 'RAPS' };
  const sentences = splits.validation.flatMap((relation) => relation.sentences);
  const pace = await measurePace(task, settings, sentences, (sample) => extractor.model.encodeTexts(sample));

  const { ways, shots, queries } = config.episodes;
  const draws = config.evaluation.episodes * ways * (shots + queries);
  // A sentence is encoded once, however often it is drawn.
  const distinct = (rows = 0): number => rows && rows * (1 - Math.exp(-draws / rows));
  const texts = { validation: distinct(findings.splits.validation.rows), final: distinct(findings.splits.test?.rows) };
  return checkReport(findings, estimateRun(pace, settings, task.stepsPerEpoch, texts), runtime);
}

import { sum } from '../../collections.ts';
import type { HumsetConfig } from '../../config/humset.ts';
import { type DeviceChoice, startEngine } from '../../engine/devices.ts';
import { type ModelName, RECIPES } from '../../models/adapters/recipes.ts';
import { type Estimate, estimateRun, measurePace } from '../../training/estimate.ts';
import { type CheckReport, checkReport } from '../check-report.ts';
import { openEncoderWeights } from '../pretrained.ts';
import { TaggerBuilder } from './builder.ts';
import { readCorpus } from './corpus.ts';
import { corpusFindings } from './findings.ts';
import { originOf, planExperiment } from './plan.ts';
import { estimateProbe } from './probe-training.ts';
import { taggingTask } from './task.ts';

export async function checkHumset(
  given: HumsetConfig,
  model: ModelName | 'auto',
  device: DeviceChoice,
): Promise<CheckReport> {
  const plan = await planExperiment(given, model);
  const { config, pretrained } = plan;
  const corpus = await readCorpus(plan);
  const findings = corpusFindings(corpus, config.encoder.max_length);

  const runtime = await startEngine(device);
  using builder = new TaggerBuilder(config, pretrained, await openEncoderWeights(pretrained));

  const { validation, test = validation } = corpus;
  const estimates: Estimate[] = [];
  // The stages of one model cost the same, so its first stands for all.
  for (const stages of Map.groupBy(plan.stages, ({ model }) => model).values()) {
    const [stage] = stages;
    using tagger = await builder.build(stage, corpus);
    if (!stage.training) {
      estimates.push(await estimateProbe(tagger, corpus));
      continue;
    }
    const settings = { ...config, label: stage.folder, training: stage.training };
    const task = taggingTask(tagger, corpus, { ...settings, runFolder: '', origin: originOf(plan) });
    const pace = await measurePace(task, settings, validation.rows, (sample) =>
      tagger.probabilities(validation.examples(tagger, sample)),
    );
    const final = test.rows.length + (RECIPES[stage.model].adapters === 'fusion' ? validation.rows.length : 0);
    const estimate = estimateRun(pace, settings, task.stepsPerEpoch, { validation: validation.rows.length, final });
    estimates.push(...stages.map(() => estimate));
  }
  const total = (figure: keyof Estimate): number => sum(estimates.map((estimate) => estimate[figure]));
  return checkReport(findings, { steps: total('steps'), seconds: total('seconds') }, runtime);
}

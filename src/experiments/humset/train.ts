import { join } from 'node:path';
import { median } from '../../collections.ts';
import { type HumsetConfig, resolvedHumset } from '../../config/humset.ts';
import { type DeviceChoice, type Runtime, startEngine } from '../../engine/devices.ts';
import type { ModelName } from '../../models/adapters/recipes.ts';
import { notice } from '../../progress.ts';
import { removeLast } from '../../training/checkpoints.ts';
import { train } from '../../training/loop.ts';
import { RunFolder, readMetrics, requireMetrics } from '../../training/run-folder.ts';
import { warnIfUnimproved } from '../../training/unimproved.ts';
import { warnOf } from '../data-warnings.ts';
import { openEncoderWeights } from '../pretrained.ts';
import { isEarlierRun, takesSteps, writeTrainedRows } from '../trained-rows.ts';
import { TaggerBuilder } from './builder.ts';
import { continueFrom } from './continuation.ts';
import { readCorpus } from './corpus.ts';
import { corpusFindings, refuseConstantLabels } from './findings.ts';
import { type ExperimentPlan, originOf, type PlannedStage, planExperiment } from './plan.ts';
import { trainProbe } from './probe-training.ts';
import { fingerprintRow } from './rows.ts';
import { type ExperimentMetrics, summariseModels } from './summary.ts';
import { taggingTask } from './task.ts';
import { adapterOfRun } from './trained-adapters.ts';

/** Trains whatever a model needs that the folder does not have yet. */
export async function trainHumset(
  config: HumsetConfig,
  model: ModelName | 'auto',
  out: string,
  device: DeviceChoice,
): Promise<ExperimentMetrics> {
  const plan = await planExperiment(config, model, out);
  using experiment = new RunFolder<ExperimentMetrics>(out, plan.run);
  await new Experiment(plan, experiment).run(plan.model, await startEngine(device));
  return experiment.metrics;
}

class Experiment {
  private readonly plan: ExperimentPlan;
  private readonly folder: RunFolder<ExperimentMetrics>;
  private readonly resolved: HumsetConfig;

  constructor(plan: ExperimentPlan, folder: RunFolder<ExperimentMetrics>) {
    this.plan = plan;
    this.folder = folder;
    this.resolved = resolvedHumset(plan.config);
  }

  async run(model: ModelName, runtime: Runtime): Promise<void> {
    const { stages, categories } = this.plan;
    const finished = stages.filter((stage) => readMetrics(this.pathOf(stage))?.status === 'finished');
    if (finished.length > 0) notice(`Already finished: ${finished.map((stage) => stage.folder).join(', ')}.`);
    for (const stage of finished) {
      warnIfUnimproved(this.pathOf(stage));
      removeLast(this.pathOf(stage));
    }
    const pending = stages.filter((stage) => !finished.includes(stage));
    if (pending.length > 0) await this.trainStages(pending, model, runtime);
    else this.start(model, runtime);

    const models = summariseModels(this.folder.path, categories);
    const runs = stages
      .filter((stage) => stage.model === model)
      .map((stage) => requireMetrics(this.pathOf(stage), 'humset'));
    const seconds = runs.flatMap(({ timing }) => timing?.seconds_per_step ?? []);
    const peak = (key: 'peak_memory_bytes' | 'peak_gpu_memory_bytes'): number =>
      Math.max(...runs.map((run) => run.timing?.[key] ?? 0));
    const timing = {
      seconds_per_step: seconds.length > 0 ? median(seconds) : null,
      peak_memory_bytes: peak('peak_memory_bytes'),
      peak_gpu_memory_bytes: peak('peak_gpu_memory_bytes') || undefined,
    };
    const { results } = models[model] ?? {};
    this.folder.record({ status: 'finished', runtime: runs[0].runtime, timing, results, models });
  }

  /** `results` and `timing` of an earlier command must not pass for this one's, should it stop or fail. */
  private start(model: ModelName, runtime: Runtime): void {
    const { categories } = this.plan;
    const models = summariseModels(this.folder.path, categories);
    this.folder.start(this.resolved, runtime);
    this.folder.record({ categories, model, models, results: undefined, timing: undefined });
  }

  private async trainStages(stages: PlannedStage[], model: ModelName, runtime: Runtime): Promise<void> {
    const { plan } = this;
    const { config } = plan;
    const { seed, evaluation } = config;
    const corpus = await readCorpus(plan);
    if (!isEarlierRun(this.folder.path)) refuseConstantLabels(corpus, config);
    warnOf(corpusFindings(corpus, config.encoder.max_length));
    using builder = new TaggerBuilder(config, plan.pretrained, await openEncoderWeights(plan.pretrained));

    await this.folder.attempt(async () => {
      for (const stage of stages) {
        const adapters = [...stage.fuses.map((fused) => adapterOfRun(this.pathOf(fused))), ...plan.imported];
        using tagger = await builder.build(stage, corpus, adapters);
        if (stage.start && !stage.training) {
          notice(
            `The probe keeps the labels of ${config.init_from}, but learns from this file alone. Keep the earlier rows in it.`,
          );
        } else if (stage.start) await continueFrom(stage.start, tagger, plan.pretrained.reference);
        else if (config.init_from) notice(`${config.init_from} has no ${stage.folder}, so that starts afresh.`);

        this.start(model, runtime);
        using run = new RunFolder(this.pathOf(stage), stage.run);
        run.start(this.resolved, runtime);
        const { training } = stage;
        const isTrained = [stage, ...stage.fuses].some((each) => !each.training || takesSteps(each.training));
        writeTrainedRows(
          run.path,
          corpus.inheritedRows.union(new Set(isTrained ? corpus.train.rows.map(fingerprintRow) : [])),
        );
        const origin = originOf(plan);
        if (training) {
          const task = taggingTask(tagger, corpus, { training, runFolder: run.path, origin });
          await train(task, { label: stage.folder, seed, training, evaluation }, run);
        } else {
          await trainProbe(tagger, corpus, { origin, splitSeed: config.data.split.seed }, run);
        }
      }
    });
  }

  private pathOf(stage: { folder: string }): string {
    return join(this.folder.path, stage.folder);
  }
}

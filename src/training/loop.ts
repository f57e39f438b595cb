import { median } from '../collections.ts';
import type { Training } from '../config/common.ts';
import { AdamW, type StepReport } from '../engine/adamw.ts';
import { seededDropout } from '../engine/dropout.ts';
import { ExplainedError } from '../errors.ts';
import { breathe } from '../models/encoder/batches.ts';
import { notice, Progress } from '../progress.ts';
import { type BestState, Checkpoints, removeLast } from './checkpoints.ts';
import { History } from './history.ts';
import { Interrupted, Interruption } from './interruption.ts';
import type { RunFolder } from './run-folder.ts';
import { learningRate, totalSteps } from './schedule.ts';
import type { MicroBatch, Task } from './task.ts';

export interface LoopSettings {
  /** What progress lines call this training. */
  label: string;
  seed: number;
  training: Training;
  /** `every` is in steps; by default, an epoch. */
  evaluation: { every?: number; patience?: number };
}

/** Trains a task in its run folder, going on from the last checkpoint if there is one. */
export async function train<Results>(task: Task<Results>, settings: LoopSettings, run: RunFolder): Promise<void> {
  using interruption = new Interruption();
  await run.attempt(() => new Loop(task, settings, run, interruption.signal).run());
  // A Ctrl-C that came too late to stop this training must still stop whatever follows it.
  await breathe(interruption.signal);
}

/** One optimiser step, counted from 0. */
export async function takeStep(
  batch: MicroBatch[],
  optimiser: AdamW,
  seed: number,
  step: number,
  rate: number,
  meanwhile?: () => void,
): Promise<StepReport> {
  using dropout = seededDropout(seed, step);
  const terms = batch.map(({ share, loss }) => ({
    weight: share,
    compute() {
      const value = loss(dropout);
      dropout.freeUnused();
      return value;
    },
  }));
  return await optimiser.step(terms, step + 1, rate, meanwhile);
}

class Loop<Results> {
  private readonly checkpoints: Checkpoints<Results>;
  private readonly history: History;
  private readonly optimiser: AdamW;
  private readonly total: number;
  private readonly evaluationPeriod: number;
  /** Steps taken so far. */
  private step: number;
  private evaluatedStep: number | null;
  private best?: BestState<Results>;
  /** The coming step's batch, if it was prepared during the step before. */
  private prepared?: MicroBatch[];
  private savedAt = performance.now();

  constructor(
    private readonly task: Task<Results>,
    private readonly settings: LoopSettings,
    private readonly folder: RunFolder,
    private readonly signal: AbortSignal,
  ) {
    this.total = totalSteps(settings.training, task.stepsPerEpoch);
    this.evaluationPeriod = settings.evaluation.every ?? task.stepsPerEpoch;
    this.checkpoints = new Checkpoints(folder.path, task);
    const { best, last } = this.checkpoints.resume();
    this.step = last?.state.step ?? 0;
    this.evaluatedStep = last?.state.evaluated_step ?? null;
    this.best = best;
    this.history = new History(folder.path, last?.state.history_bytes ?? 0);
    this.optimiser = new AdamW(task.parameters.trainable, settings.training, last?.moments);
    if (last) notice(`${settings.label}: resuming at step ${this.step} of ${this.total}.`);
  }

  async run(): Promise<void> {
    try {
      await this.optimise();
    } catch (error) {
      if (error instanceof Interrupted) await this.saveLast();
      throw error;
    } finally {
      this.optimiser[Symbol.dispose]();
    }
    await this.finish(this.best as BestState<Results>);
  }

  private async optimise(): Promise<void> {
    while (true) {
      if (this.evaluatedStep !== this.step && this.isEvaluationStep()) await this.evaluate();
      if (this.step === this.total) return;
      if (this.hasStalled()) return notice(`${this.settings.label}: stopping early, as validation no longer improves.`);

      using progress = new Progress(this.settings.label, this.total, 'steps', this.step);
      do {
        await breathe(this.signal);
        if (performance.now() - this.savedAt >= this.settings.training.checkpoint_minutes * 60_000)
          await this.saveLast();
        const loss = await this.update();
        progress.update(this.step, `loss ${loss.toFixed(4)}`);
      } while (!this.isEvaluationStep());
    }
  }

  private isEvaluationStep(): boolean {
    return this.step % this.evaluationPeriod === 0 || this.step === this.total;
  }

  private hasStalled(): boolean {
    const { patience = Infinity } = this.settings.evaluation;
    return this.step - (this.best?.step ?? 0) >= patience * this.evaluationPeriod;
  }

  private async update(): Promise<number> {
    const startedAt = performance.now();
    const rate = learningRate(this.settings.training, this.step, this.total, this.task.stepsPerEpoch);
    const batch = this.prepared ?? this.task.batch(this.step);
    const { seed } = this.settings;
    const { loss, gradientNorm } = await takeStep(batch, this.optimiser, seed, this.step, rate, () => {
      this.prepared = this.task.batch(this.step + 1);
    });
    if (!Number.isFinite(loss + gradientNorm)) {
      throw new ExplainedError(
        `${this.settings.label}: the loss or its gradient is not finite at step ${this.step + 1}. ` +
          `The checkpoints in ${this.folder.path} are kept. Lower the learning rate, and train into a new folder.`,
      );
    }
    this.step++;
    const seconds = (performance.now() - startedAt) / 1000;
    this.history.append({
      event: 'step',
      step: this.step,
      loss,
      gradient_norm: gradientNorm,
      learning_rate: rate,
      seconds,
    });
    return loss;
  }

  private async evaluate(): Promise<void> {
    const { step } = this;
    const { score, summary, figures, results } = await this.task.evaluate(this.signal);
    notice(`${this.settings.label}, step ${step}: ${summary}`);
    this.history.append({ event: 'evaluation', step, epoch: step / this.task.stepsPerEpoch, ...figures });
    if (!this.best || score > this.best.score) {
      this.best = { step, score, results };
      await this.checkpoints.saveBest(this.best);
    }
    this.evaluatedStep = step;
    await this.saveLast();
  }

  private async saveLast(): Promise<void> {
    const state = { step: this.step, evaluated_step: this.evaluatedStep, history_bytes: this.history.bytes };
    await this.checkpoints.saveLast(state, this.optimiser);
    this.savedAt = performance.now();
  }

  private async finish(best: BestState<Results>): Promise<void> {
    if (best.step === 0 && this.step > 0) {
      notice(`${this.settings.label}: training did not improve validation, so the weights of step 0 are kept.`);
    }
    this.checkpoints.restoreBest();
    const results = await this.task.finalResults(best.results, this.signal);
    const seconds = this.history.stepSeconds();
    const timing = {
      seconds_per_step: seconds.length > 0 ? median(seconds) : null,
      peak_memory_bytes: process.resourceUsage().maxRSS * 1024,
    };
    this.folder.record({ status: 'finished', steps: this.step, best_step: best.step, timing, results });
    removeLast(this.folder.path);
  }
}

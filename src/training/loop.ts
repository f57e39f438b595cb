import { median } from '../collections.ts';
import type { Training } from '../config/common.ts';
import { backend } from '../engine/backend.ts';
import { ExplainedError } from '../errors.ts';
import { notice, Progress, yieldToSignals } from '../progress.ts';
import { type BestState, Checkpoints, removeLast } from './checkpoints.ts';
import { History } from './history.ts';
import { Interrupted, Interruption } from './interruption.ts';
import type { RunFolder } from './run-folder.ts';
import { learningRate, totalSteps } from './schedule.ts';
import type { Task } from './task.ts';
import { type StepReport, Trainer } from './trainer.ts';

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
  await yieldToSignals(interruption.signal);
}

/** A save that takes longer than this many milliseconds is slow. Slow saves get at most a twentieth of the time. */
const SLOW_SAVE = 1000;
const SLOW_SAVE_SHARE = 0.05;

/** A step that the device may still be working on. */
interface QueuedStep {
  step: number;
  rate: number;
  queuedAt: number;
  report(): Promise<StepReport>;
}

class Loop<Results> {
  private readonly task: Task<Results>;
  private readonly settings: LoopSettings;
  private readonly folder: RunFolder;
  private readonly signal: AbortSignal;
  private readonly checkpoints: Checkpoints<Results>;
  private readonly history: History;
  private readonly trainer: Trainer<unknown>;
  private readonly total: number;
  private readonly evaluationPeriod: number;
  /** Steps taken so far, counting a queued one. */
  private step: number;
  private evaluatedStep: number | null;
  private best?: BestState<Results>;
  private queued?: QueuedStep;
  private latest = { loss: Number.NaN, recordedAt: 0 };
  private lastSave = { endedAt: performance.now(), took: 0 };

  constructor(task: Task<Results>, settings: LoopSettings, folder: RunFolder, signal: AbortSignal) {
    [this.task, this.settings, this.folder, this.signal] = [task, settings, folder, signal];
    this.total = totalSteps(settings.training, task.stepsPerEpoch);
    this.evaluationPeriod = settings.evaluation.every ?? task.stepsPerEpoch;
    this.checkpoints = new Checkpoints(folder.path, task);
    const { best, last } = this.checkpoints.resume();
    this.step = last?.state.step ?? 0;
    this.evaluatedStep = last?.state.evaluated_step ?? null;
    this.best = best;
    this.history = new History(folder.path, last?.state.history_bytes ?? 0);
    this.trainer = new Trainer(task, settings.training, settings.seed, last?.moments);
    const { precision } = this.trainer;
    if (settings.training.precision === 'bfloat16' && precision !== 'bfloat16') {
      notice('Training in float32: bfloat16 needs --compile, and on a GPU a card from Ampere on.');
    }
    folder.record({ runtime: folder.metrics.runtime && { ...folder.metrics.runtime, precision } });
    if (last) notice(`${settings.label}: resuming at step ${this.step} of ${this.total}.`);
  }

  async run(): Promise<void> {
    try {
      await this.optimise();
    } catch (error) {
      if (error instanceof Interrupted) await this.saveLast();
      throw error;
    } finally {
      this.trainer[Symbol.dispose]();
    }
    await this.finish(await this.settle(this.best as BestState<Results>));
  }

  private async optimise(): Promise<void> {
    while (true) {
      if (this.evaluatedStep !== this.step && this.isEvaluationStep()) await this.evaluate();
      if (this.step === this.total) return;
      if (this.hasStalled()) return notice(`${this.settings.label}: stopping early, as validation no longer improves.`);

      using progress = new Progress(this.settings.label, this.total, 'steps', this.step);
      do {
        await yieldToSignals(this.signal);
        if (this.millisecondsSinceSave() >= this.settings.training.checkpoint_minutes * 60_000) await this.saveLast();
        await this.takeStep();
        progress.update(this.step, Number.isNaN(this.latest.loss) ? '' : `loss ${this.latest.loss.toFixed(4)}`);
      } while (!this.isEvaluationStep());
      await this.recordQueued();
    }
  }

  private isEvaluationStep(): boolean {
    return this.step % this.evaluationPeriod === 0 || this.step === this.total;
  }

  private hasStalled(): boolean {
    const { patience = Infinity } = this.settings.evaluation;
    return this.step - (this.best?.step ?? 0) >= patience * this.evaluationPeriod;
  }

  /** A GPU gets each step before the one before it is read, so that it never waits for the host. */
  private async takeStep(): Promise<void> {
    const queuedAt = performance.now();
    const rate = learningRate(this.settings.training, this.step, this.total, this.task.stepsPerEpoch);
    const report = this.trainer.step(this.step++, rate);
    await this.recordQueued();
    this.queued = { step: this.step, rate, queuedAt, report };
    if (backend.runsOnHost) await this.recordQueued();
  }

  private async recordQueued(): Promise<void> {
    if (!this.queued) return;
    const { step, rate, queuedAt, report } = this.queued;
    this.queued = undefined;
    const { loss, gradientNorm } = await report();
    if (!Number.isFinite(loss + gradientNorm)) {
      throw new ExplainedError(
        `${this.settings.label}: the loss or its gradient is not finite at step ${step}. ` +
          `The checkpoints in ${this.folder.path} are kept. Lower the learning rate, and train into a new folder.`,
      );
    }
    const recordedAt = performance.now();
    const seconds = (recordedAt - Math.max(queuedAt, this.latest.recordedAt)) / 1000;
    this.latest = { loss, recordedAt };
    this.history.append({ event: 'step', step, loss, gradient_norm: gradientNorm, learning_rate: rate, seconds });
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
    const { took } = this.lastSave;
    const isOver = step === this.total || this.hasStalled();
    if (isOver || took < SLOW_SAVE || took < SLOW_SAVE_SHARE * this.millisecondsSinceSave()) await this.saveLast();
  }

  private millisecondsSinceSave(): number {
    return performance.now() - this.lastSave.endedAt;
  }

  private async saveLast(): Promise<void> {
    await this.recordQueued();
    const startedAt = performance.now();
    const state = { step: this.step, evaluated_step: this.evaluatedStep, history_bytes: this.history.bytes };
    await this.checkpoints.saveLast(state, this.trainer.optimiser);
    this.lastSave = { endedAt: performance.now(), took: performance.now() - startedAt };
  }

  private async settle(best: BestState<Results>): Promise<BestState<Results>> {
    if (!this.task.settleWeights || best.settled || best.step === 0) return best;
    await this.task.settleWeights(this.checkpoints.openBest());
    const { score, summary, results } = await this.task.evaluate(this.signal);
    notice(`${this.settings.label}, final weights: ${summary}`);
    const settled = { step: best.step, score, results, settled: true };
    await this.checkpoints.saveBest(settled);
    return settled;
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
      peak_gpu_memory_bytes: backend.peakBytes?.(),
    };
    this.folder.record({ status: 'finished', steps: this.step, best_step: best.step, timing, results });
    removeLast(this.folder.path);
  }
}

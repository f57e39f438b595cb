import type { TensorFile } from '../formats/tensor-file.ts';
import type { Gradients } from './autograd.ts';
import { type AdamScalars, backend, type Slot } from './backend.ts';
import { fromFile, loadTensor, type Parameter, saveParameters } from './parameters.ts';
import type { OnDevice } from './program.ts';
import * as raw from './raw.ts';
import { dispose, floats, type HostArray, scope, type Tensor } from './tensor.ts';

export interface AdamWSettings {
  betas: [number, number];
  epsilon: number;
  bias_correction: boolean;
  weight_decay: number;
  /** Zero turns clipping off. */
  clip_norm: number;
}

/** The scalars of an update that the host works out. They are inputs, so runs that differ in them share programs. */
export type Schedule = Record<
  'rate' | 'epsilon' | 'decay' | 'firstBlend' | 'secondBlend' | 'inverseClipNorm',
  HostArray
>;

/** Bounds the copies that stacking gradients and decaying weights make. */
const BANK_VALUES = 2 ** 25;
const LARGEST_FLOAT = 3.4e38;
const MOMENTS = { firstMoment: 'first_moment', secondMoment: 'second_moment' } as const;
type Moment = keyof typeof MOMENTS;

/** AdamW with clipping by global norm. */
export class AdamW implements Disposable {
  private readonly banks: Bank[];
  private readonly settings: AdamWSettings;

  constructor(parameters: Parameter[], settings: AdamWSettings, savedMoments?: TensorFile) {
    this.settings = settings;
    // In a compiled program there are no calls to save, and stacking would only add copies.
    const groups = backend.compile ? parameters.map((parameter) => [parameter]) : groupIntoBanks(parameters);
    this.banks = groups.map((members) => new Bank(members, savedMoments));
  }

  get moments(): Slot[] {
    return this.banks.flatMap(({ firstMoment, secondMoment }) => [firstMoment, secondMoment]);
  }

  /** For update `number`, counted from 1. */
  schedule(number: number, rate: number): Schedule {
    const { betas, epsilon, bias_correction, weight_decay, clip_norm } = this.settings;
    const [first, second] = betas.map((beta) => (bias_correction ? 1 - beta ** number : 1));
    const scalar = (value: number): HostArray => floats([value], []);
    return {
      rate: scalar((rate * Math.sqrt(second)) / first),
      epsilon: scalar(epsilon * Math.sqrt(second)),
      decay: scalar(rate * weight_decay),
      firstBlend: scalar(1 - betas[0]),
      secondBlend: scalar(1 - betas[1]),
      inverseClipNorm: scalar(clip_norm && 1 / clip_norm),
    };
  }

  /**
   * Updates the parameters on the device, and gives the gradient's norm before clipping. If the loss or the norm is not
   * finite, nothing changes.
   */
  update(loss: Tensor, gradients: Gradients, schedule: OnDevice<Schedule>): Tensor {
    const stacked = this.banks.map((bank) => bank.takeGradient(gradients));
    const halves = stacked.map((gradient) => scope(() => backend.halfSumSquares(gradient())));
    const norm = raw.sqrt(
      raw.mul(
        halves.reduce((total, half) => raw.add(total, half)),
        2,
      ),
    );

    // This is positive only for finite numbers, since every comparison with NaN is false.
    const headroom = raw.sub(LARGEST_FLOAT, raw.add(raw.square(loss), norm));
    const ifFinite = (x: Tensor): Tensor => backend.wherePositive(x, headroom);
    const scalars = {
      clip: ifFinite(raw.div(1, raw.maximum(raw.mul(raw.add(norm, 1e-6), schedule.inverseClipNorm), 1))),
      rate: ifFinite(schedule.rate),
      epsilon: schedule.epsilon,
      beta1: raw.sub(1, ifFinite(schedule.firstBlend)),
      beta2: raw.sub(1, ifFinite(schedule.secondBlend)),
      shrink: this.settings.weight_decay > 0 ? raw.sub(1, ifFinite(schedule.decay)) : undefined,
    };
    for (const [index, bank] of this.banks.entries()) scope(() => bank.update(stacked[index](), scalars));
    return norm;
  }

  async saveMoments(path: string): Promise<void> {
    const moments = this.banks.flatMap((bank) => [
      ...bank.viewMoment('firstMoment'),
      ...bank.viewMoment('secondMoment'),
    ]);
    try {
      await saveParameters(path, moments);
    } finally {
      dispose(moments.map((moment) => moment.value));
    }
  }

  /** The parameters keep their values. */
  [Symbol.dispose](): void {
    for (const bank of this.banks) bank[Symbol.dispose]();
  }
}

/** Parameters with rows of one width, stored as one tensor so that a few calls update them all. Each is a view of it. */
class Bank implements Disposable {
  readonly firstMoment: Slot;
  readonly secondMoment: Slot;
  private readonly members: Parameter[];
  private readonly sizes: number[];
  /** Absent where the only member holds the weights itself. */
  private stacked?: Tensor;

  constructor(members: Parameter[], savedMoments?: TensorFile) {
    this.members = members;
    this.sizes = members.map(({ value }) => value.shape[0]);
    const weights = stackAndFree(members.map(({ value }) => value));
    const load = (moment: Moment, file: TensorFile): Tensor =>
      stackAndFree(members.map((member) => loadTensor(nameMoment(member, moment), fromFile(file))));
    const start = (moment: Moment): Slot => ({
      value: savedMoments ? load(moment, savedMoments) : backend.fill(weights.shape, 0),
    });
    [this.firstMoment, this.secondMoment] = [start('firstMoment'), start('secondMoment')];
    scope(() => this.setWeights(weights));
    weights.dispose();
  }

  /** A shard's gradient stays as a few rows between its two uses, so a large table's is never dense all at once. */
  takeGradient(gradients: Gradients): () => Tensor {
    const [{ value, rows, shape }] = this.members;
    if (!this.stacked && rows.count < shape[0]) return () => gradients.peek(value);
    const stacked = stackAndFree(this.members.map((member) => gradients.take(member.value)));
    return () => stacked;
  }

  update(gradient: Tensor, scalars: AdamScalars): void {
    const weights = this.stacked ?? this.members[0].value;
    if (this.stacked) dispose(this.members.map(({ value }) => value));
    const next = backend.adamUpdate(
      { weights, firstMoment: this.firstMoment.value, secondMoment: this.secondMoment.value },
      gradient,
      this.members[0].decays ? scalars : { ...scalars, shrink: undefined },
    );
    this.firstMoment.value = next.firstMoment.retain();
    this.secondMoment.value = next.secondMoment.retain();
    this.setWeights(next.weights);
  }

  viewMoment(moment: Moment): Parameter[] {
    const views = raw.split(this[moment].value, this.sizes);
    return this.members.map((member, index) => ({ ...nameMoment(member, moment), value: views[index] }));
  }

  private setWeights(weights: Tensor): void {
    if (this.members.length > 1) this.stacked = weights.retain();
    for (const [index, view] of raw.split(weights, this.sizes).entries()) this.members[index].value = view.retain();
  }

  [Symbol.dispose](): void {
    dispose([this.firstMoment.value, this.secondMoment.value]);
    this.stacked?.dispose();
  }
}

function nameMoment(parameter: Parameter, moment: Moment): Parameter {
  return { ...parameter, names: parameter.names.map((name) => `${MOMENTS[moment]}.${name}`) };
}

function stackAndFree(parts: Tensor[]): Tensor {
  const stacked = raw.concat(parts);
  dispose(parts);
  return stacked;
}

function groupIntoBanks(parameters: Parameter[]): Parameter[][] {
  const banks: { kind: string; size: number; members: Parameter[] }[] = [];
  for (const parameter of parameters) {
    const kind = `${parameter.decays} ${parameter.shape.slice(1)}`;
    const { size } = parameter.value;
    const bank = banks.find((each) => each.kind === kind && each.size + size <= BANK_VALUES);
    if (bank) {
      bank.members.push(parameter);
      bank.size += size;
    } else {
      banks.push({ kind, size, members: [parameter] });
    }
  }
  return banks.map((bank) => bank.members);
}

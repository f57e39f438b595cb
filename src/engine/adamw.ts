import { sum } from '../collections.ts';
import type { TensorFile } from '../formats/tensor-file.ts';
import { differentiate, type Gradients, type LossTerm } from './autograd.ts';
import { kernels, type Tensor, tf } from './backend.ts';
import type { AdamState, AdamUpdate } from './kernels.ts';
import { fromFile, type Parameter, saveParameters, tensorAt } from './parameters.ts';
import { read } from './tensors.ts';

export interface AdamWSettings {
  betas: [number, number];
  epsilon: number;
  bias_correction: boolean;
  weight_decay: number;
  /** Zero turns clipping off. */
  clip_norm: number;
}

export interface StepReport {
  loss: number;
  /** Before clipping. */
  gradientNorm: number;
}

/** Bounds the copies that stacking gradients and decaying weights make. */
const BANK_VALUES = 2 ** 25;
const MOMENTS = { firstMoment: 'first_moment', secondMoment: 'second_moment' } as const;
type Moment = keyof typeof MOMENTS;

/** AdamW with clipping by global norm. Biases and LayerNorm do not decay. */
export class AdamW implements Disposable {
  private readonly banks: Bank[];

  constructor(
    parameters: Parameter[],
    private readonly settings: AdamWSettings,
    savedMoments?: TensorFile,
  ) {
    this.banks = groupIntoBanks(parameters).map((members) => new Bank(members, savedMoments));
  }

  /**
   * Takes update `number`, counted from 1. A non-finite loss or gradient is reported and changes nothing.
   * `meanwhile` runs when the gradients are queued and not yet awaited, so on a GPU its time is free.
   */
  async step(terms: LossTerm[], number: number, rate: number, meanwhile?: () => void): Promise<StepReport> {
    const leaves = this.banks.flatMap((bank) => bank.members.map((member) => member.value));
    const { loss: lossTensor, gradients } = differentiate(terms, leaves);
    const stacked = this.banks.map((bank) => bank.gradientIn(gradients));
    meanwhile?.();

    const halfSquareOf = ({ values }: BankGradient): Tensor => tf.tidy(() => kernels.halfSumSquares(values()));
    const [loss, ...halves] = await read(() => tf.stack([lossTensor, ...stacked.map(halfSquareOf)]));
    const gradientNorm = Math.sqrt(2 * sum(halves));
    if (Number.isFinite(loss + gradientNorm)) {
      const clip = Math.min(1, (this.settings.clip_norm || Infinity) / (gradientNorm + 1e-6));
      const update = this.updateFor(number, rate);
      for (const [index, bank] of this.banks.entries()) bank.update(stacked[index], clip, update);
    }
    lossTensor.dispose();
    for (const { free } of stacked) free();
    return { loss, gradientNorm };
  }

  private updateFor(number: number, rate: number): AdamUpdate {
    const { betas, epsilon, bias_correction, weight_decay } = this.settings;
    const [first, second] = betas.map((beta) => (bias_correction ? 1 - beta ** number : 1));
    return {
      rate: (rate * Math.sqrt(second)) / first,
      epsilon: epsilon * Math.sqrt(second),
      beta1: betas[0],
      beta2: betas[1],
      shrink: 1 - rate * weight_decay,
    };
  }

  async saveMoments(path: string): Promise<void> {
    const moments = this.banks.flatMap((bank) => [...bank.moment('firstMoment'), ...bank.moment('secondMoment')]);
    try {
      await saveParameters(path, moments);
    } finally {
      tf.dispose(moments.map((moment) => moment.value));
    }
  }

  /** The parameters keep their values. */
  [Symbol.dispose](): void {
    for (const bank of this.banks) bank.state.dispose();
  }
}

interface BankGradient {
  values(): Tensor;
  free(): void;
}

/** Parameters with rows of one width, stored as one tensor so that a few calls update them all. Each is a view of it. */
class Bank {
  readonly state: AdamState;

  constructor(
    readonly members: Parameter[],
    savedMoments?: TensorFile,
  ) {
    const weights = stackAndFree(members.map((member) => member.value));
    const startOf = (moment: Moment): Tensor =>
      savedMoments
        ? stackAndFree(
            members.map((each) => tensorAt({ ...each, names: momentNames(each, moment) }, fromFile(savedMoments))),
          )
        : tf.fill(weights.shape, 0);
    const initial = { weights, firstMoment: startOf('firstMoment'), secondMoment: startOf('secondMoment') };
    this.state = kernels.adamState(initial);
    tf.dispose(initial);
    this.refreshMembers();
  }

  /** A shard's gradient stays as a few rows between its uses, so a large table's is never dense all at once. */
  gradientIn(gradients: Gradients): BankGradient {
    const [{ value, rows, shape }, ...others] = this.members;
    if (others.length === 0 && rows.count < shape[0]) {
      return { values: () => gradients.peek(value), free: () => gradients.free(value) };
    }
    const stacked = stackAndFree(this.members.map((member) => gradients.take(member.value)));
    return { values: () => tf.clone(stacked), free: () => stacked.dispose() };
  }

  update({ values }: BankGradient, clip: number, update: AdamUpdate): void {
    for (const member of this.members) member.value.dispose();
    const shrink = decays(this.members[0]) ? update.shrink : 1;
    tf.tidy(() => this.state.update(clip < 1 ? tf.mul(values(), clip) : values(), { ...update, shrink }));
    this.refreshMembers();
  }

  moment(moment: Moment): Parameter[] {
    const views = this.viewsOf(moment);
    return this.members.map((member, index) => ({
      ...member,
      names: momentNames(member, moment),
      value: views[index],
    }));
  }

  private refreshMembers(): void {
    for (const [index, view] of this.viewsOf('weights').entries()) this.members[index].value = view;
  }

  private viewsOf(slot: Moment | 'weights'): Tensor[] {
    const sizes = this.members.map(({ names, rows }) => names.length * rows.count);
    return tf.tidy(() => tf.split(this.state.read(slot), sizes));
  }
}

function decays({ names }: Parameter): boolean {
  return !/\.bias$|\.LayerNorm\.weight$/.test(names[0]);
}

function momentNames({ names }: Parameter, moment: Moment): string[] {
  return names.map((name) => `${MOMENTS[moment]}.${name}`);
}

function stackAndFree(parts: Tensor[]): Tensor {
  const stacked = tf.concat(parts);
  tf.dispose(parts);
  return stacked;
}

function groupIntoBanks(parameters: Parameter[]): Parameter[][] {
  const banks: { kind: string; size: number; members: Parameter[] }[] = [];
  for (const parameter of parameters) {
    const kind = `${decays(parameter)} ${parameter.shape.slice(1)}`;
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

// Reverse-mode differentiation. The tape holds only what a primitive saves, and frees that as soon as its gradient has
// been taken.
import { backend } from './backend.ts';
import * as raw from './raw.ts';
import { dispose, scope, type Tensor } from './tensor.ts';

/** Keeps a tensor for the backward pass, if the gradient of `wantedBy` (by default, of any input) will be taken. */
export type Save = (tensor: Tensor, wantedBy?: Tensor) => Tensor;

/** A matrix's gradient that is zero except in the rows that `indices` names. A repeated index adds up. */
export interface RowGradient {
  rows: Tensor;
  indices: Tensor;
}

export interface Forward<Value> {
  value: Value;
  /** From the value's gradient, a function for each input's. Those of frozen inputs are never called. */
  backward(gradient: Value): (() => Tensor | RowGradient)[];
}

interface TapeEntry {
  inputs: Tensor[];
  outputs: Tensor[];
  saved: Tensor[];
  backward: Forward<Tensor[]>['backward'];
}

let tape: TapeEntry[] = [];
/** The ids of tensors that depend on a trainable parameter. Empty outside training. */
let tracked = new Set<number>();

export function needsGradient(tensor: Tensor): boolean {
  return tracked.has(tensor.id);
}

/** Defines a differentiable operation with one result. Its temporaries are freed. */
export function primitive(inputs: Tensor[], forward: (save: Save) => Forward<Tensor>): Tensor {
  const [result] = primitiveWithResults(inputs, (save) => {
    const { value, backward } = forward(save);
    return { value: [value], backward: ([gradient]) => backward(gradient) };
  });
  return result;
}

export function primitiveWithResults(inputs: Tensor[], forward: (save: Save) => Forward<Tensor[]>): Tensor[] {
  const recording = inputs.some(needsGradient);
  const saved: Tensor[] = [];
  const save: Save = (tensor, wantedBy) => {
    if (!(wantedBy ? needsGradient(wantedBy) : recording)) return tensor;
    const alias = tensor.retain();
    saved.push(alias);
    return alias;
  };
  return scope(() => {
    const { value: outputs, backward } = forward(save);
    if (recording) {
      tape.push({ inputs, outputs, saved, backward });
      for (const output of outputs) tracked.add(output.id);
    }
    return outputs;
  });
}

/** Gives `weight` times the loss, and adds its gradients with respect to `leaves` into `gradients`. */
export function differentiate(compute: () => Tensor, weight: Tensor, leaves: Tensor[], gradients: Gradients): Tensor {
  tracked = new Set(leaves.map((leaf) => leaf.id));
  try {
    const loss = scope(compute);
    gradients.add(loss, weight);
    for (let entry = tape.pop(); entry; entry = tape.pop()) propagate(entry, gradients);
    return raw.mul(loss, weight);
  } finally {
    for (const entry of tape) dispose(entry.saved);
    tape = [];
    tracked = new Set();
  }
}

function propagate({ inputs, outputs, saved, backward }: TapeEntry, gradients: Gradients): void {
  if (outputs.some((output) => gradients.has(output))) {
    scope(() => {
      backward(outputs.map((output) => gradients.take(output))).forEach((inputGradient, index) => {
        if (needsGradient(inputs[index])) gradients.add(inputs[index], inputGradient());
      });
    });
  }
  dispose(saved);
}

/** Running sums of gradients, by the tensor that they belong to. */
export class Gradients implements Disposable {
  private readonly sums = new Map<number, Tensor>();
  /** Kept as rows until they are taken: the dense gradient of XLM-R's vocabulary is 768 MB. */
  private readonly rowParts = new Map<number, RowGradient[]>();

  has(tensor: Tensor): boolean {
    return this.sums.has(tensor.id) || this.rowParts.has(tensor.id);
  }

  add(tensor: Tensor, gradient: Tensor | RowGradient): void {
    if ('indices' in gradient) {
      this.rowParts
        .getOrInsert(tensor.id, [])
        .push({ rows: gradient.rows.retain(), indices: gradient.indices.retain() });
      return;
    }
    const earlier = this.sums.get(tensor.id);
    this.sums.set(tensor.id, (earlier ? raw.add(earlier, gradient) : gradient).retain());
    earlier?.dispose();
  }

  /** Hands the sum over to the current scope. */
  take(tensor: Tensor): Tensor {
    const sum = this.peek(tensor);
    this.free(tensor.id);
    return sum;
  }

  /** As `take`, but the sum can be asked for again. Rows are made dense anew each time. */
  peek(tensor: Tensor): Tensor {
    const [sum, parts] = [this.sums.get(tensor.id), this.rowParts.get(tensor.id)];
    return scope(() => {
      if (!parts) return sum?.view() ?? backend.fill(tensor.shape, 0);
      const [rows, indices] = [parts.map((part) => part.rows), parts.map((part) => part.indices)];
      const scattered = backend.scatterRows(raw.concat(rows), raw.concat(indices), tensor.shape[0]);
      return sum ? raw.add(sum, scattered) : scattered;
    });
  }

  private free(id: number): void {
    this.sums.get(id)?.dispose();
    for (const { rows, indices } of this.rowParts.get(id) ?? []) dispose([rows, indices]);
    this.sums.delete(id);
    this.rowParts.delete(id);
  }

  [Symbol.dispose](): void {
    for (const id of [...this.sums.keys(), ...this.rowParts.keys()]) this.free(id);
  }
}

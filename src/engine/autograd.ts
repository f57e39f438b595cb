// Reverse-mode differentiation. TensorFlow.js's own tape holds every intermediate tensor until the whole backward
// pass ends; this one holds only what a primitive saves, and frees that as soon as its gradient has been taken.
import { kernels, type Tensor, tf } from './backend.ts';
import { retain } from './tensors.ts';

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
    const alias = retain(tensor);
    saved.push(alias);
    return alias;
  };
  return tf.tidy(() => {
    const { value: outputs, backward } = forward(save);
    if (recording) {
      tape.push({ inputs, outputs, saved, backward });
      for (const output of outputs) tracked.add(output.id);
    }
    return outputs;
  });
}

/** Part of a loss. Parts are differentiated one by one, so only one's activations are in memory. */
export interface LossTerm {
  weight: number;
  compute(): Tensor;
}

/** The weighted sum of the terms, and its gradients. The caller takes that of each of `leaves`, and frees them all. */
export function differentiate(terms: LossTerm[], leaves: Tensor[]): { loss: Tensor; gradients: Gradients } {
  const gradients = new Gradients();
  try {
    const loss = tf.tidy(() => tf.addN(terms.map((term) => differentiateTerm(term, leaves, gradients))));
    return { loss, gradients };
  } finally {
    for (const entry of tape) tf.dispose(entry.saved);
    tape = [];
    tracked = new Set();
  }
}

function differentiateTerm(term: LossTerm, leaves: Tensor[], gradients: Gradients): Tensor {
  tracked = new Set(leaves.map((leaf) => leaf.id));
  const loss = tf.tidy(term.compute);
  const weight = tf.scalar(term.weight);
  gradients.add(loss, weight);
  for (let entry = tape.pop(); entry; entry = tape.pop()) propagate(entry, gradients);
  return tf.mul(loss, weight);
}

function propagate({ inputs, outputs, saved, backward }: TapeEntry, gradients: Gradients): void {
  if (outputs.some((output) => gradients.has(output))) {
    const outputGradients = outputs.map((output) => gradients.take(output));
    tf.tidy(() => {
      backward(outputGradients).forEach((inputGradient, index) => {
        if (needsGradient(inputs[index])) gradients.add(inputs[index], inputGradient());
      });
    });
    tf.dispose(outputGradients);
  }
  tf.dispose(saved);
}

/** Running sums of gradients, by the tensor that they belong to. */
export class Gradients {
  private readonly sums = new Map<number, Tensor>();
  /** Kept as rows until they are taken: the dense gradient of XLM-R's vocabulary is 768 MB. */
  private readonly rowParts = new Map<number, RowGradient[]>();

  has(tensor: Tensor): boolean {
    return this.sums.has(tensor.id) || this.rowParts.has(tensor.id);
  }

  add(tensor: Tensor, gradient: Tensor | RowGradient): void {
    if ('indices' in gradient) {
      const part = { rows: retain(gradient.rows), indices: retain(gradient.indices) };
      this.rowParts.set(tensor.id, [...(this.rowParts.get(tensor.id) ?? []), part]);
      return;
    }
    const earlier = this.sums.get(tensor.id);
    this.sums.set(tensor.id, retain(earlier ? tf.add(earlier, gradient) : gradient));
    earlier?.dispose();
  }

  /** Hands the sum over to the caller. */
  take(tensor: Tensor): Tensor {
    const sum = this.peek(tensor);
    this.free(tensor);
    return sum;
  }

  /** As `take`, but the sum can be asked for again. Rows are made dense anew each time. */
  peek(tensor: Tensor): Tensor {
    const [sum, parts] = [this.sums.get(tensor.id), this.rowParts.get(tensor.id)];
    return tf.tidy(() => {
      if (!parts) return sum ? tf.clone(sum) : tf.fill(tensor.shape, 0);
      const [rows, indices] = [parts.map((part) => part.rows), parts.map((part) => part.indices)];
      const scattered = kernels.scatterRows(tf.concat(rows), tf.concat(indices), tensor.shape[0]);
      return sum ? tf.add(sum, scattered) : scattered;
    });
  }

  free({ id }: Tensor): void {
    this.sums.get(id)?.dispose();
    for (const { rows, indices } of this.rowParts.get(id) ?? []) tf.dispose([rows, indices]);
    this.sums.delete(id);
    this.rowParts.delete(id);
  }
}

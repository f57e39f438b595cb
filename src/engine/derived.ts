import { needsGradient } from './autograd.ts';
import { type Tensor, tf } from './backend.ts';

/** Tensors that depend on parameters alone. They are kept until one changes, unless they need a gradient. */
export class Derived<Name extends string> implements Disposable {
  private kept?: { ids: string; tensors: Record<Name, Tensor> };

  constructor(
    private readonly sources: { value: Tensor }[],
    private readonly compute: () => Record<Name, Tensor>,
  ) {}

  /** The caller does not free them, and uses them only in the current scope. */
  get(): Record<Name, Tensor> {
    if (this.sources.some(({ value }) => needsGradient(value))) return this.compute();
    const ids = this.sources.map(({ value }) => value.id).join();
    if (this.kept?.ids === ids) return this.kept.tensors;

    this[Symbol.dispose]();
    const tensors = tf.tidy(this.compute);
    for (const tensor of Object.values<Tensor>(tensors)) tf.keep(tensor);
    this.kept = { ids, tensors };
    return tensors;
  }

  [Symbol.dispose](): void {
    tf.dispose(this.kept?.tensors);
    this.kept = undefined;
  }
}

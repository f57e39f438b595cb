import { needsGradient } from './autograd.ts';
import { type Slot, withOwnBackend } from './backend.ts';
import { dispose, scope, type Tensor } from './tensor.ts';

/** Tensors that depend on parameters alone. They are kept until one changes, unless they need a gradient. */
export class Derived<Name extends string> implements Disposable {
  private readonly sources: Slot[];
  private readonly compute: () => Record<Name, Tensor>;
  private ids?: string;
  private kept = {} as Record<Name, Tensor>;

  constructor(sources: Slot[], compute: () => Record<Name, Tensor>) {
    this.sources = sources;
    this.compute = compute;
  }

  /** The caller does not free them, and uses them only in the current scope. */
  get(): Record<Name, Tensor> {
    if (this.sources.some(({ value }) => needsGradient(value))) return this.compute();
    const ids = this.sources.map(({ value }) => value.id).join();
    if (ids !== this.ids) {
      this[Symbol.dispose]();
      scope(() => {
        const computed = withOwnBackend(this.compute);
        for (const [name, tensor] of Object.entries<Tensor>(computed)) this.kept[name as Name] = tensor.retain();
      });
      this.ids = ids;
    }
    return this.kept;
  }

  [Symbol.dispose](): void {
    dispose(Object.values(this.kept));
    this.ids = undefined;
  }
}

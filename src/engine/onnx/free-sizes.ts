// A graph for inputs of any size, from model code that knows only numbers. Each free size is traced as a large prime, so
// factorising any other size tells how it depends on them. Code that does more with a size than multiply it would give
// another graph for other primes, so every graph is traced twice and compared.
import { isDeepStrictEqual } from 'node:util';
import { type Slot, withBackend } from '../backend.ts';
import { scope, type Tensor } from '../tensor.ts';
import type { Port } from './protobuf.ts';
import { GraphWriter, wrap } from './writer.ts';

const PRIMES = [
  [10_007, 10_009, 10_037],
  [20_011, 20_021, 20_023],
];

export interface GraphDefinition<Input extends string = string> {
  /** The weights that it reads. */
  slots: Slot[];
  inputs: Record<Input, Required<Omit<Port, 'name'>>>;
  /** Gives the outputs by name. */
  compute(inputs: Record<Input, Tensor>, writer: FreeSizeWriter): Record<string, Tensor>;
}

export class FreeSizeWriter extends GraphWriter {
  /** By name: the prime that stands for a free size, and the vector that holds it in the graph. */
  private readonly free = new Map<string, { prime: number; vector: string }>();
  private readonly vectors = new Map<string, string>();

  private constructor({ slots, inputs, compute }: GraphDefinition, primes: number[]) {
    super(slots);
    scope(() => {
      const given = Object.entries(inputs).map(([name, { type, shape }]) => {
        const sizes = shape.map((size, start) => {
          if (typeof size === 'number') return size;
          return this.free.getOrInsertComputed(size, () => ({
            prime: primes[this.free.size],
            vector: this.write('Shape', [name], { start, end: start + 1 }),
          })).prime;
        });
        return [name, this.addInput({ name, type, shape }, sizes)];
      });
      const names = new Map(Array.from(this.free, ([name, { prime }]) => [prime, name]));
      for (const [name, result] of Object.entries(withBackend(this, () => compute(Object.fromEntries(given), this)))) {
        const shape = result.shape.map((size) => names.get(size) ?? size);
        this.addOutput(name, result, shape);
      }
    });
  }

  static trace(definition: GraphDefinition): FreeSizeWriter {
    const writer = new FreeSizeWriter(definition, PRIMES[0]);
    using other = new FreeSizeWriter(definition, PRIMES[1]);
    const hasSameWeights = writer.weights.keys().every((handle) => other.weights.has(handle));
    if (hasSameWeights && isDeepStrictEqual(writer.graph, other.graph)) return writer;
    writer[Symbol.dispose]();
    throw new Error('The graph depends on the sizes that it was traced at.');
  }

  /** The running sum along the last axis. */
  accumulate(x: Tensor): Tensor {
    return wrap(x.shape, this.write('CumSum', [this.nameFloats(x), this.writeIntegers([x.rank - 1], [])]));
  }

  /** 0, 1, 2 and so on. */
  count(length: number): Tensor {
    return this.binary('sub', this.accumulate(this.fill([length], 1)), this.fill([], 1));
  }

  protected writeSizes(sizes: number[]): string {
    return this.vectors.getOrInsertComputed(`${sizes}`, () => {
      const parts = sizes.map((size) => {
        const factor = this.free.values().find(({ prime }) => size % prime === 0);
        if (!factor) return this.writeIntegers([size]);
        const rest = size / factor.prime;
        return rest === 1 ? factor.vector : this.write('Mul', [factor.vector, this.writeSizes([rest])]);
      });
      return parts.length === 0 ? this.writeIntegers([]) : this.write('Concat', parts, { axis: 0 });
    });
  }
}

import { createHash } from 'node:crypto';
import { uniformFloat64 } from 'pure-rand/distribution/uniformFloat64';
import { uniformInt } from 'pure-rand/distribution/uniformInt';
import { xoroshiro128plusFromState } from 'pure-rand/generator/xoroshiro128plus';
import type { RandomGenerator } from 'pure-rand/types/RandomGenerator';
import { range } from '../collections.ts';

/** A random stream that depends on its keys alone, such as (seed, 'episodes', step). So resuming saves no random state. */
export class Random {
  private readonly generator: RandomGenerator;

  constructor(...keys: (number | string)[]) {
    const digest = createHash('sha256').update(JSON.stringify(keys)).digest();
    this.generator = xoroshiro128plusFromState([0, 4, 8, 12].map((offset) => digest.readInt32LE(offset)));
  }

  /** In [0, 1). */
  uniform(): number {
    return uniformFloat64(this.generator);
  }

  /** From 0 to `limit` − 1. */
  integer(limit: number): number {
    return uniformInt(this.generator, 0, limit - 1);
  }

  /** Standard normal, by the Box–Muller transform. */
  normal(): number {
    return Math.sqrt(-2 * Math.log(1 - this.uniform())) * Math.cos(2 * Math.PI * this.uniform());
  }

  pick<Item>(items: readonly Item[]): Item {
    return items[this.integer(items.length)];
  }

  /** `count` different items in random order, in time that grows with `count` only. */
  sample<Item>(items: readonly Item[], count: number): Item[] {
    // A Fisher–Yates shuffle that stops early and records its swaps instead of copying the items.
    const swapped = new Map<number, number>();
    return range(count).map((position) => {
      const chosen = position + this.integer(items.length - position);
      const index = swapped.get(chosen) ?? chosen;
      swapped.set(chosen, swapped.get(position) ?? position);
      return items[index];
    });
  }

  /** All the items, in their order, unless they are more than `most`: then a sample. */
  upTo<Item>(items: Item[], most = Infinity): Item[] {
    return items.length > most ? this.sample(items, most) : items;
  }
}

import { setImmediate } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { mapAhead } from '../src/collections.ts';

describe('mapAhead', () => {
  async function* count(end: number, failure?: Error): AsyncGenerator<number> {
    for (let item = 0; item < end; item++) yield item;
    if (failure) throw failure;
  }

  async function record(items: AsyncIterable<number>, events: string[], failing?: number): Promise<void> {
    async function work(item: number): Promise<number> {
      events.push(`begin ${item}`);
      if (item === failing) throw new Error('The work failed.');
      await setImmediate();
      return item;
    }
    for await (const item of mapAhead(items, work)) {
      await setImmediate();
      events.push(`give ${item}`);
    }
  }

  test('works on the next item while a result is used, and gives all that came before a bad item', async () => {
    const events: string[] = [];
    await expect(record(count(3, new Error('A bad row.')), events)).rejects.toThrow('A bad row.');
    expect(events).toEqual(['begin 0', 'begin 1', 'give 0', 'begin 2', 'give 1', 'give 2']);
  });

  test('reports a failure of the work in its turn', async () => {
    const events: string[] = [];
    await expect(record(count(9), events, 1)).rejects.toThrow('The work failed.');
    expect(events).toEqual(['begin 0', 'begin 1', 'give 0', 'begin 2']);
  });
});

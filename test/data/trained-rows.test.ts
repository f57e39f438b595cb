// No row is scored that the model, or any run that it started from, has trained on.
import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import * as fc from 'fast-check';
import { describe, expect, test, vi } from 'vitest';
import { range } from '../../src/collections.ts';
import { humsetSchema } from '../../src/config/humset.ts';
import { rapsSchema } from '../../src/config/raps.ts';
import { Random } from '../../src/engine/random.ts';
import { fingerprintRow, readExperimentRows } from '../../src/experiments/humset/rows.ts';
import { readScoredSet, readSplits } from '../../src/experiments/raps/data.ts';
import { writeTrainedRows } from '../../src/experiments/trained-rows.ts';
import { hashFile, writeJson } from '../../src/files.ts';
import { scratchFiles } from './scratch-files.ts';

vi.mock('../../src/progress.ts');
const file = scratchFiles();
const root = dirname(file('empty', ''));
const encoder = { model: 'any' };

function createRun(name: string, trained: Set<string>): string {
  mkdirSync(join(root, name), { recursive: true });
  writeTrainedRows(join(root, name), trained);
  return join(root, name);
}

/** As version 0.1.0 left it: with a config and its file's hash, and no record of rows. */
async function createEarlierRun(name: string, config: { data: { train: string } }): Promise<string> {
  const run = join(root, name);
  mkdirSync(join(run, 'best'), { recursive: true });
  writeJson(join(run, 'metrics.json'), { format: 1, identity: {}, data: { train: await hashFile(config.data.train) } });
  writeFileSync(join(run, 'config.yaml'), JSON.stringify(config));
  return run;
}

describe('labelled text', () => {
  const writeRows = (name: string, ids: number[], style = (text: string) => text): string =>
    file(
      name,
      ['doc,text,labels', ...ids.map((id) => `d${id >> 2},${style(`Row ${id} is here.`)},l${id % 2}`)].join('\n'),
    );
  const configure = (data: object, more = {}) => humsetSchema.parse({ task: 'humset', encoder, data, ...more });
  async function split(data: object, starts: string[] = []) {
    const config = configure(data);
    const rows = await readExperimentRows(config.data, config.data, { starts, known: [] });
    const toIds = (part: { text: string }[]): Set<number> => new Set(part.map(({ text }) => Number(/\d+/.exec(text))));
    return {
      train: toIds(rows.train),
      scored: toIds([...rows.validation, ...(rows.test ?? [])]),
      record: rows.inherited.union(new Set(rows.train.map(fingerprintRow))),
    };
  }

  test('however a file grows, shrinks, is reordered or is retyped, over a chain of runs', async () => {
    const step = fc.record({ added: fc.integer({ min: 30, max: 200 }), dropped: fc.nat(30), seed: fc.nat(3) });
    const property = fc.asyncProperty(fc.array(step, { minLength: 2, maxLength: 4 }), async (steps) => {
      let [size, starts, trained] = [40, [] as string[], new Set<number>()];
      for (const [index, { added, dropped, seed }] of steps.entries()) {
        size += added;
        const ids = new Random(index).sample(range(size), size - dropped);
        const train = writeRows('grown.csv', ids, (text) => (index % 2 ? text.toUpperCase().replace('.', ' !') : text));
        const parts = await split({ train, split: { seed } }, starts);
        trained = trained.union(parts.train);
        expect(parts.scored.intersection(trained).size).toBe(0);
        expect([parts.scored.size > 0, parts.train.size + parts.scored.size]).toEqual([true, ids.length]);
        starts = [createRun(`chain-${index}`, parts.record)];
      }
    });
    await fc.assert(property, { seed: 1, numRuns: 15 });
  });

  test('the same file gives the same split again', async () => {
    const train = writeRows('same.csv', range(200));
    const first = await split({ train });
    expect(await split({ train }, [createRun('same', first.record)])).toEqual(first);
  });

  test('a given validation file is not trained on, and loses the rows that the starting model has trained on', async () => {
    const data = { train: writeRows('all.csv', range(40)), validation: writeRows('gold.csv', [0, 1, 2, 3]) };
    const start = createRun('gold', new Set([fingerprintRow({ text: 'Row 0 is here.' })]));
    expect(await split(data)).toMatchObject({ train: new Set(range(40).slice(4)), scored: new Set([0, 1, 2, 3]) });
    expect((await split(data, [start])).scored).toEqual(new Set([1, 2, 3]));
    await expect(split({ ...data, validation: data.train })).rejects.toThrow('every row is also in validation');
  });

  test('a run without a record has its file split again, and must be given that file if it has changed', async () => {
    const train = writeRows('earlier.csv', range(100));
    const first = await split({ train, split: { seed: 1 } });
    const starts = [await createEarlierRun('earlier', configure({ train, text: 'text', split: { seed: 1 } }))];
    const after = writeRows('after.csv', range(400));
    const recorded = await split({ train: after }, [createRun('recorded', first.record)]);
    expect((await split({ train: after })).scored.intersection(first.train).size).toBeGreaterThan(0);
    expect(await split({ train: after }, starts)).toEqual(recorded);

    writeRows('earlier.csv', range(400));
    await expect(split({ train }, starts)).rejects.toThrow('data.trained_on');
    expect(await split({ train, trained_on: [writeRows('copy.csv', range(100))] }, starts)).toEqual(recorded);
    const { scored } = await split({ train, trained_on: [writeRows('similar.csv', range(101))] }, starts);
    expect(Math.min(...scored)).toBeGreaterThan(100);
  });
});

describe('relations', () => {
  const writeRelations = (name: string, count: number, extra: string[] = []): string => {
    const lines = range(count).flatMap((id) => range(4).map((row) => `Ada r${id} Bo ${row},Ada,Bo,r${id}`));
    return file(name, ['text,head,tail,relation', ...lines, ...extra].join('\n'));
  };
  const configure = (data: object) => rapsSchema.parse({ task: 'raps', encoder, data, episodes: { ways: 2 } });
  async function split(data: object, starts: string[] = []) {
    const config = configure(data);
    const { sets, trained } = await readSplits(config.data, config, starts);
    return { train: new Set(sets.train.instances.keys()), held: new Set(sets.validation.instances.keys()), trained };
  }

  test.each(range(4))('a trained relation is never held out, with the seed %d', async (seed) => {
    const train = writeRelations('ten.csv', 10);
    const first = await split({ train });
    for (const start of [
      createRun('ten', first.trained),
      await createEarlierRun('earlier-ten', configure({ train })),
    ]) {
      const { held } = await split({ train: writeRelations('twenty.csv', 20), split: { seed } }, [start]);
      expect([held.size, held.intersection(first.train).size]).toEqual([4, 0]);
    }
  });

  test.each(['NA', 'NaN'])(
    'a run without a record may have held out "%s", so none of its rows is scored',
    async (id) => {
      const train = writeRelations(`${id}.csv`, 10, [`Ada met Bo,Ada,Bo,${id}`]);
      const start = await createEarlierRun(`earlier-${id}`, configure({ train }));
      await expect(split({ train }, [start])).rejects.toThrow('trained on every row');
    },
  );

  test('eval leaves out trained instances, and relations that are too small for an episode', async () => {
    const { held, trained } = await split({ train: writeRelations('eval.csv', 10) });
    const request = {
      run: createRun('eval', trained),
      data: writeRelations('rare.csv', 10, ['Ada met Bo,Ada,Bo,met']),
    };
    const shape = { ways: 2, shots: 1, queries: 1 };
    expect(new Set((await readScoredSet(request, shape)).instances.keys())).toEqual(held);
    expect((await readScoredSet({ ...request, includeTrained: true }, shape)).instances.size).toBe(10);
  });
});

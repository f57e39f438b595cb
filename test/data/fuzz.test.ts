// Every reader either reads a damaged file or explains it. None may crash.
import { readFileSync } from 'node:fs';
import { basename } from 'node:path';
import * as fc from 'fast-check';
import { expect, test, vi } from 'vitest';
import { loadConfig } from '../../src/config/load-config.ts';
import { rapsSchema } from '../../src/config/raps.ts';
import { readLabelledFile } from '../../src/data/labelled-text.ts';
import { readRelationSet, readRelationTexts } from '../../src/data/relations.ts';
import { UserError } from '../../src/errors.ts';
import { openWeights } from '../../src/formats/weights.ts';
import { contentsOf } from '../formats/support.ts';
import { example } from '../support/cli.ts';
import { fixture } from '../support/numeric.ts';
import { scratchFiles } from './scratch-files.ts';

vi.mock('../../src/progress.ts');
const file = scratchFiles();

const labelled = (path: string) => readLabelledFile(path);
const weights = async (path: string) => contentsOf(await openWeights(path));

const SAMPLES: [string, (path: string) => unknown][] = [
  ...['clean.jsonl', 'columns.json', 'indexed.csv'].map((name) => [fixture('tables', name), labelled]),
  ...['types.safetensors', 'model.zip.bin', 'model.legacy.bin'].map((name) => [fixture('checkpoints', name), weights]),
  [example('relations', 'support.json'), readRelationSet],
  [example('relations', 'support.csv'), readRelationSet],
  [example('relations', 'relations.json'), readRelationTexts],
  [example('..', 'configs', 'raps', 'tiny.yaml'), (path) => loadConfig('raps', rapsSchema, path)],
];

const pieces = fc.oneof(
  fc.uint8Array({ minLength: 1, maxLength: 1 }),
  fc.constantFrom(...'"\'[]{},;:\n\\-09&*', '', 'null', '1e999', '__proto__').map((text) => Buffer.from(text)),
);
const edits = fc.array(fc.record({ at: fc.noBias(fc.nat()), cut: fc.constantFrom(1, 1, 1, 0, 9), put: pieces }), {
  minLength: 1,
  maxLength: 3,
});

test.each(SAMPLES.map(([path, read]) => [basename(path), path, read]))('%s', async (name, path, read) => {
  const original = readFileSync(path);
  await read(file(name, original));
  let refusals = 0;
  const property = fc.property(edits, async (changes) => {
    const damaged = changes.reduce((bytes, { at, cut, put }) => {
      const start = at % bytes.length;
      return Buffer.concat([bytes.subarray(0, start), put, bytes.subarray(start + cut)]);
    }, original);
    try {
      await read(file(name, damaged));
    } catch (error) {
      if (!(error instanceof UserError)) throw error;
      refusals++;
    }
  });
  await fc.assert(property, { seed: 1, numRuns: Number(process.env.FUZZ_RUNS ?? 400) });
  expect(refusals).toBeGreaterThan(0);
});

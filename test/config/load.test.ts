import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { describe, expect, test } from 'vitest';
import { stringify } from 'yaml';
import { humsetSchema, resolvedHumset, trainingOf } from '../../src/config/humset.ts';
import { loadConfig } from '../../src/config/load-config.ts';
import { packagedConfigs } from '../../src/config/packaged.ts';
import { rapsSchema } from '../../src/config/raps.ts';
import { UserError } from '../../src/errors.ts';
import { example, scratchFolder } from '../support/cli.ts';

const scratch = scratchFolder();
const raps = (config: string, ...overrides: string[]) => loadConfig('raps', rapsSchema, config, overrides);
const humset = (config: string, ...overrides: string[]) => loadConfig('humset', humsetSchema, config, overrides);

function write(name: string, ...lines: string[]): string {
  mkdirSync(dirname(scratch(name)), { recursive: true });
  writeFileSync(scratch(name), lines.join('\n'));
  return scratch(name);
}

const MINIMAL = ['task: raps', 'encoder: { model: owner/name }', 'data: { train: a.json, validation: ../b.json }'];
const base = write('base/base.yaml', ...MINIMAL, 'training: { steps: 7, batch_size: 3 }');

describe('packaged configs', () => {
  test.each([...packagedConfigs('raps').keys()])('raps %s loads, and so does its resolved form', (name) => {
    expect(raps(write('resolved.yaml', stringify(raps(name))))).toEqual(raps(name));
  });

  test.each([...packagedConfigs('humset').keys()])('humset %s loads, and so does its resolved form', (name) => {
    const resolved = resolvedHumset(humset(name));
    expect(resolvedHumset(humset(write('resolved.yaml', stringify(resolved))))).toEqual(resolved);
  });
});

describe('layers', () => {
  test("three keys are enough, and the rest is the paper's", () => {
    expect(raps(write('minimal.yaml', ...MINIMAL))).toMatchObject({
      seed: 42,
      encoder: { model: 'owner/name', max_length: 128 },
      model: { prototype: 'attention', fusion: 'uas' },
      training: { steps: 30_000, batch_size: 4, learning_rate: 1e-5, bias_correction: false },
    });
  });

  test('blocks merge, and each path is relative to the file that names it', () => {
    const child = write(
      'child.yaml',
      'extends: base/base.yaml',
      'data: { relations: c.json }',
      'training: { steps: 9 }',
    );
    expect(raps(child)).toMatchObject({
      data: { train: scratch('base', 'a.json'), validation: scratch('b.json'), relations: scratch('c.json') },
      training: { steps: 9, batch_size: 3 },
    });
    expect(raps(write('variant.yaml', 'extends: tiny')).data.train).toBe(example('relations', 'train.json'));
  });

  test('epochs replace steps, and null resets its own key only', () => {
    expect(raps(base, 'training.epochs=2').training).not.toHaveProperty('steps');
    expect(raps(base, 'training.epochs=2', 'training.steps=5').training).not.toHaveProperty('epochs');
    expect(raps(base, 'training.steps=null').training).toMatchObject({ steps: 30_000, batch_size: 3 });
    expect(raps(base, 'training.epochs=null').training.steps).toBe(7);
    expect(humset('tiny', 'data.test=null').data.test).toBeUndefined();
  });

  test('--set takes lists, and paths as they are typed', () => {
    expect(humset('tiny', 'adapters.from=[x, y/z]').adapters.from).toEqual([resolve('x'), resolve('y/z')]);
    expect(raps(base, 'init_from=007', 'data.train=a #1: b=c.json', 'encoder.revision=12e45')).toMatchObject({
      init_from: resolve('007'),
      data: { train: resolve('a #1: b=c.json') },
      encoder: { revision: '12e45' },
    });
  });

  test('fusion takes its batch from the top training block, but not its length or rate', () => {
    const config = humset('tiny', 'fusion=null', 'training={ steps: 5, batch_size: 8, learning_rate: 0.1 }');
    expect(trainingOf(config, 'adapters')).toMatchObject({ steps: 5, batch_size: 8, learning_rate: 0.1 });
    expect(trainingOf(config, 'fusion')).toMatchObject({ epochs: 2, batch_size: 8, learning_rate: 5e-5 });
  });
});

describe('mistakes', () => {
  test.each([
    [
      ['training:', '  steps: 1', '  learnig_rate: 1'],
      'line 6: training.learnig_rate: unknown key. Did you mean "learning_rate"?',
    ],
    [['trainig:', '  steps: 1'], 'line 4: trainig: unknown key. Did you mean "training"?'],
    [['training: { steps: 1, epochs: 1 }'], 'line 4: training: give steps or epochs, not both'],
    [['training: { steps: 1.5 }'], 'line 4: training.steps: found 1.5. Give a whole number'],
    [['init_from: 2024'], 'line 4: init_from: found 2024. Give text, in quotes'],
    [['seed: 1', 'seed: 2'], 'is not valid YAML: Map keys must be unique at line 5'],
    [['extends: mistake.yaml'], 'extends itself'],
    [['extends: tyni'], 'There is no config file'],
  ])('%j', (lines, message) => {
    const load = (): unknown => raps(write('mistake.yaml', ...MINIMAL, ...lines));
    expect(load).toThrow(UserError);
    expect(load).toThrow(message);
  });

  test.each([
    ['episodes.way=3', '--set episodes.way=3: episodes.way: unknown key. Did you mean "ways"?'],
    ['training.steps=', 'write it as key.path=value'],
    ['data.train=null', 'data.train: this key is missing'],
    ['task=humset', 'Run it with the humset program'],
  ])('--set %s', (assignment, message) => {
    expect(() => raps(base, assignment)).toThrow(message);
  });
});

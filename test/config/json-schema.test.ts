import { readFileSync } from 'node:fs';
import { Ajv } from 'ajv';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { jsonSchemas } from '../../src/config/json-schema.ts';
import { packagedConfigs } from '../../src/config/packaged.ts';
import { packageRoot } from '../../src/paths.ts';
import { jsonIn } from '../support/cli.ts';

test.each(['raps', 'humset'])('schemas/%s.json is current, takes every packaged config, and finds a typo', (task) => {
  const schema = jsonIn(packageRoot, 'schemas', `${task}.json`);
  expect(schema, 'npm run schemas').toEqual(jsonSchemas()[task]);
  const isValid = new Ajv().compile(schema);
  for (const path of packagedConfigs(task).values())
    expect(isValid(parse(readFileSync(path, 'utf8'))), path).toBe(true);
  expect(isValid({ training: { learnig_rate: 1 } })).toBe(false);
});

import { closest } from 'fastest-levenshtein';
import { z } from 'zod';
import { UserError } from '../errors.ts';
import { overlay } from './common.ts';
import { fileLayers, findConfig, isSettings, type Layer, overrideLayer, type Settings } from './overrides.ts';
import type { TaskName } from './packaged.ts';

/** Reads a config, given by path or packaged name, with its `extends` chain and `key.path=value` overrides. */
export function loadConfig<Config>(
  task: TaskName,
  schema: z.ZodType<Config>,
  nameOrPath: string,
  overrides: string[] = [],
): Config {
  const path = findConfig(task, nameOrPath);
  return mergeAndCheck(task, schema, path, [...fileLayers(task, path), ...overrides.map(overrideLayer)]);
}

/** The `data` block that overrides give by themselves, for a command that has no config. */
export function loadReading<Reading>(task: TaskName, schema: z.ZodType<Reading>, overrides: string[] = []): Reading {
  const layers = [{ settings: { data: {} }, locate: () => undefined }, ...overrides.map(overrideLayer)];
  return mergeAndCheck(task, z.strictObject({ data: schema }), '--set', layers).data as Reading;
}

/** Merges layers and checks the result. An error about a key that no layer sets names `path`. */
export function mergeAndCheck<Config>(
  task: TaskName,
  schema: z.ZodType<Config>,
  path: string,
  layers: Layer[],
): Config {
  const settings = layers.reduce((merged, layer) => merge(merged, layer.settings), {} as Settings);
  if (settings.task !== task && (settings.task === 'raps' || settings.task === 'humset')) {
    throw new UserError(`${path} has "task: ${settings.task}". Run it with the ${settings.task} program.`);
  }
  return checked(schema, settings, path, layers);
}

/** Parses settings. An error names the layer that set the wrong value. */
export function checked<Config>(schema: z.ZodType<Config>, settings: Settings, path: string, layers: Layer[]): Config {
  const parsed = schema.safeParse(settings, { error: explain, reportInput: true });
  if (parsed.success) return parsed.data;
  // A misspelt key is often the cause of the other issues.
  const issue = parsed.error.issues.find(({ code }) => code === 'unrecognized_keys') ?? parsed.error.issues[0];
  const key = [...issue.path.map(String), ...(issue.code === 'unrecognized_keys' ? issue.keys.slice(0, 1) : [])];
  const place = layers.map((layer) => layer.locate(key)).findLast(Boolean) ?? path;
  throw new UserError(`${place}: ${key.join('.')}: ${issue.message}.`);
}

/** Blocks merge key by key. A null takes a key back to its default. */
function merge(base: Settings, changes: Settings): Settings {
  const kept = Object.entries(base).filter(([key]) => changes[key] !== null);
  const changed = Object.entries(changes)
    .filter(([, value]) => value !== null)
    .map(([key, value]) => [key, isSettings(value) ? merge(isSettings(base[key]) ? base[key] : {}, value) : value]);
  return overlay(Object.fromEntries(kept), Object.fromEntries(changed));
}

const WANTED: Record<string, string> = {
  string: 'text, in quotes if it looks like a number',
  number: 'a number without quotes, such as 100 or 3e-4',
  int: 'a whole number',
  boolean: 'true or false',
  array: 'a list, such as [a, b]',
  object: 'a block of keys, each with a colon and a space before its value',
};

const explain: z.core.$ZodErrorMap = (issue) => {
  if (issue.code === 'unrecognized_keys' && issue.inst instanceof z.ZodObject) {
    const known = Object.keys(issue.inst.shape);
    return `unknown key. Did you mean "${closest(issue.keys[0].toLowerCase(), known)}"? The keys here are ${known.join(', ')}`;
  }
  if (issue.input === undefined) return 'this key is missing. Add it';
  const wanted = issue.code === 'invalid_type' ? WANTED[issue.expected] : undefined;
  return wanted && `found ${JSON.stringify(issue.input)}. Give ${wanted}`;
};

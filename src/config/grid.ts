import { basename, dirname } from 'node:path';
import { z } from 'zod';
import { UserError } from '../errors.ts';
import { type Heads, type HumsetConfig, humsetSchema } from './humset.ts';
import { checked, mergeAndCheck } from './load-config.ts';
import { fileLayers, findConfig, keyLayer, type Layer, overrideLayer, readLayer, type Settings } from './overrides.ts';
import { packagedSweeps, type TaskName } from './packaged.ts';
import { type RapsConfig, rapsSchema } from './raps.ts';

const MAX_MEMBERS = 2000;

const changes = z.record(z.string(), z.unknown());
const axis = z.union([z.array(z.unknown()).min(1), z.record(z.string(), changes.nullable())], {
  error: 'give a list of values, or a block of named variants that each set some keys',
});
const sweepSchema = z.strictObject({ base: z.string(), set: changes.optional(), grid: z.record(z.string(), axis) });

export interface Member {
  /** Its folder inside the sweep's. */
  name: string;
  /** Where it lies on each axis of the grid. */
  coordinates: Record<string, string>;
  config: RapsConfig | HumsetConfig;
  /** If set, the HumSet member runs `fuse` instead of `train`. */
  heads?: Heads;
}

/** One value of one axis. */
interface Choice {
  axis: string;
  label: string;
  changes: Settings;
}

/** Reads a sweep file, and checks the config of every member. The last axis varies fastest. */
export function loadSweep(task: TaskName, nameOrPath: string, overrides: string[] = []): Member[] {
  const path = findConfig(task, nameOrPath, '.', packagedSweeps(task));
  const file = readLayer(path, 'a sweep is a set of keys: "base", which names a config, and "grid"');
  const { base, set = {}, grid } = checked(sweepSchema, file.settings, path, [file]);
  const basePath = findConfig(task, base, dirname(path));
  const buildLayers = (settings: Settings, place: string[]): Layer[] =>
    Object.entries(settings).map(([key, value]) => keyLayer(key, value, dirname(path), file.locate(place) ?? path));
  const shared = [...fileLayers(task, basePath), ...buildLayers(set, ['set']), ...overrides.map(overrideLayer)];

  return listCombinations(path, grid).map((choices) => {
    const own = choices.flatMap((choice) => buildLayers(choice.changes, ['grid', choice.axis]));
    return {
      name: choices.map(({ axis, label }) => `${folderName(axis)}=${label}`).join(','),
      coordinates: Object.fromEntries(choices.map(({ axis, label }) => [axis, label])),
      ...buildMemberSettings(task, basePath, [...shared, ...own]),
    };
  });
}

function buildMemberSettings(task: TaskName, path: string, layers: Layer[]): Pick<Member, 'config' | 'heads'> {
  if (task === 'raps') return { config: mergeAndCheck(task, rapsSchema, path, layers) };
  const schema = humsetSchema.extend({ heads: z.enum(['single', 'multi']).optional() });
  const { heads, ...config } = mergeAndCheck(task, schema, path, layers);
  return { config, heads };
}

function listCombinations(path: string, grid: z.infer<typeof sweepSchema>['grid']): Choice[][] {
  const axes = Object.entries(grid).map(([name, values]) => listChoices(path, name, values));
  const count = axes.reduce((product, choices) => product * choices.length, 1);
  if (axes.length === 0 || count === 0)
    throw new UserError(`${path}: grid: give a key and its values, such as seed: [1, 2].`);
  if (count > MAX_MEMBERS)
    throw new UserError(`${path}: the grid has ${count} members, and the most is ${MAX_MEMBERS}.`);
  return axes.reduce<Choice[][]>(
    (partial, choices) => partial.flatMap((earlier) => choices.map((choice) => [...earlier, choice])),
    [[]],
  );
}

function listChoices(path: string, name: string, values: z.infer<typeof axis>): Choice[] {
  const choices = Array.isArray(values)
    ? values.map((value) => ({
        label: typeof value === 'string' ? basename(value) : JSON.stringify(value),
        changes: { [name]: value },
      }))
    : Object.entries(values).map(([label, changes]) => ({ label, changes: changes ?? {} }));
  const named = choices.map(({ label, changes }) => ({ axis: name, label: folderName(label), changes }));
  // Some file systems ignore letter case.
  if (new Set(named.map(({ label }) => label.toLowerCase())).size < named.length) {
    throw new UserError(
      `${path}: grid.${name}: two values would share a folder. Remove one, or give them as named variants.`,
    );
  }
  return named;
}

function folderName(text: string): string {
  return text.replace(/[^\p{L}\p{N}._+-]+/gu, '-').replace(/^-(?!\d)|-$/g, '');
}

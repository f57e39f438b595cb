// A config is a stack of layers: the files it extends, the file itself, then each --set.
import { existsSync, statSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, resolve } from 'node:path';
import { type Document, isMap, isNode, isScalar, LineCounter, parse, parseDocument } from 'yaml';
import { isDatasetReference } from '../data/dataset-reference.ts';
import { readText } from '../data/text-file.ts';
import { messageOf, UserError } from '../errors.ts';
import { packagedConfigs, type TaskName } from './packaged.ts';

export type Settings = Record<string, unknown>;

export interface Layer {
  settings: Settings;
  /** Where this layer sets a key, such as `my.yaml, line 4`. Undefined if it does not. */
  locate(key: string[]): string | undefined;
}

export function isSettings(value: unknown): value is Settings {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

export function findConfig(task: TaskName, nameOrPath: string, folder = '.', packaged = packagedConfigs(task)): string {
  const path = resolve(folder, nameOrPath);
  if (existsSync(path) && !statSync(path).isDirectory()) return path;
  const found = packaged.get(nameOrPath);
  if (found) return found;
  throw new UserError(`There is no config file ${path}. Give a file, or one of: ${[...packaged.keys()].join(', ')}.`);
}

export function fileLayers(task: TaskName, path: string, extendedBy: string[] = []): Layer[] {
  if (extendedBy.includes(path)) throw new UserError(`${path} extends itself. Remove one of the "extends" keys.`);
  const { settings: content, locate } = readLayer(path, `a config is a set of keys, starting with "task: ${task}"`);
  const { extends: parent, ...settings } = content;
  const layer: Layer = { settings: withAbsolutePaths(settings, dirname(path)), locate };
  if (parent == null) return [layer];
  return [...fileLayers(task, findConfig(task, String(parent), dirname(path)), [...extendedBy, path]), layer];
}

/** A YAML file as it is written. `expected` says what it should have been, if it is not a set of keys. */
export function readLayer(path: string, expected: string): Layer {
  const lineCounter = new LineCounter();
  const document = parseDocument(readText(path), { lineCounter, merge: true });
  const settings = yamlOrExplain(path, () => {
    if (document.errors.length > 0) throw document.errors[0];
    return document.toJS();
  });
  if (!isSettings(settings)) throw new UserError(`${path}: ${expected}.`);
  return {
    settings,
    locate(key) {
      const node = findKeyNode(document, key);
      return isNode(node) && node.range ? `${path}, line ${lineCounter.linePos(node.range[0]).line}` : undefined;
    },
  };
}

/** Prefers the key's node to its value's, because a block starts on the line after its key. */
function findKeyNode(document: Document, key: string[]): unknown {
  const block = document.getIn(key.slice(0, -1), true);
  if (!isMap(block)) return document.getIn(key, true);
  return block.items.find((pair) => isScalar(pair.key) && String(pair.key.value) === key.at(-1))?.key;
}

/** On the command line these are taken as typed, even where YAML would read a number or a comment. */
const TEXT_KEY =
  /^(data\.(train|validation|test|relations|label_file|text|document|encoding|sheet|columns\.\w+)|encoder\.(model|revision|weights)|init_from)$/;

export function overrideLayer(assignment: string): Layer {
  const place = `--set ${assignment}`;
  // A prompt such as "query: " needs its last space, and is no block of keys. In quotes, it is read as YAML.
  const [, prompt] = /^encoder\.prompt=(?!["']|null$)(.*)$/s.exec(assignment) ?? [];
  if (prompt !== undefined) return keyLayer('encoder.prompt', prompt, '.', place);
  const [, dotted, text] = /^([^=]+?)\s*=\s*(\S.*)$/s.exec(assignment.trim()) ?? [];
  if (!dotted) {
    throw new UserError(`${place}: write it as key.path=value, such as training.steps=100. Give null for the default.`);
  }
  const value = TEXT_KEY.test(dotted) && text !== 'null' ? text : yamlOrExplain(place, () => parse(text));
  return keyLayer(dotted, value, '.', place);
}

/** Sets one key, such as `training.steps`. A path is relative to `folder`. */
export function keyLayer(dotted: string, value: unknown, folder: string, place: string): Layer {
  const keys = dotted.split('.');
  const settings = keys.reduceRight((inner, key) => ({ [key]: inner }), value) as Settings;
  return {
    settings: withAbsolutePaths(settings, folder),
    locate: (key) => (key.every((part, depth) => (keys[depth] ?? part) === part) ? place : undefined),
  };
}

function yamlOrExplain(place: string, read: () => unknown): unknown {
  try {
    return read();
  } catch (error) {
    throw new UserError(`${place} is not valid YAML: ${messageOf(error).split(':\n')[0]}.`);
  }
}

const PATH_KEY =
  /^(data\.(train|validation|test|relations|label_file|trained_on)|encoder\.(model|weights)|init_from|adapters\.from)$/;

/** Paths are relative to the file that names them. */
function withAbsolutePaths(settings: Settings, folder: string): Settings {
  function visit(value: unknown, key: string[]): unknown {
    if (isSettings(value) && key.length < 2) {
      return Object.fromEntries(Object.entries(value).map(([name, inner]) => [name, visit(inner, [...key, name])]));
    }
    const dotted = key.join('.');
    if (!PATH_KEY.test(dotted)) return value;
    const absolute = (text: unknown): unknown => {
      if (typeof text !== 'string' || text === '' || isDatasetReference(text)) return text;
      const path = resolve(folder, text.replace(/^~(?=\/)/, homedir()));
      const isHubId = dotted === 'encoder.model' && /^\w/.test(text) && !existsSync(path);
      return isHubId ? text : path;
    };
    return Array.isArray(value) ? value.map(absolute) : absolute(value);
  }
  return visit(settings, []) as Settings;
}

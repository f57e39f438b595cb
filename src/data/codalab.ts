// FewRel's hidden test set, as its CodaLab competitions hand it out and take answers back.
import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { zipSync } from 'fflate';
import { UserError } from '../errors.ts';
import { isFile } from '../files.ts';
import { parseInstance } from './instances.ts';
import { isObject, parseJson, shown } from './json.ts';
import { toRow } from './json-rows.ts';
import type { Instance } from './mentions.ts';
import { readText } from './text-file.ts';

export interface TestInput {
  path: string;
  ways: number;
  shots: number;
}

export interface TestEpisode {
  support: Instance[][];
  query: Instance;
  /** Older inputs do not name their relations. */
  relations?: string[];
}

/** The four inputs that a submission answers. */
export function findTestInputs(folder: string): TestInput[] {
  if (!existsSync(folder) || isFile(folder)) {
    throw new UserError(`${folder} is not a folder. Give the one that holds CodaLab's four test inputs.`);
  }
  const names = readdirSync(folder).filter((name) => !name.startsWith('.'));
  return [5, 10].flatMap((ways) =>
    [1, 5].map((shots) => {
      const endings = [`input-${ways}-${shots}.json`, `${ways}-${shots}-test-relid.json`];
      const found = names.filter((name) => endings.some((ending) => name.toLowerCase().endsWith(ending)));
      if (found.length === 0) {
        throw new UserError(
          `${folder} has no file named like test_wiki_${endings.join(' or ')}. A submission needs all four.`,
        );
      }
      if (found.length > 1)
        throw new UserError(`${folder} has both ${found.join(' and ')}. Keep each test set in a folder of its own.`);
      return { path: join(folder, found[0]), ways, shots };
    }),
  );
}

export function readTestEpisodes({ path, ways, shots }: TestInput): TestEpisode[] {
  const episodes = parseJson(readText(path), path);
  if (!Array.isArray(episodes) || episodes.length === 0) {
    throw new UserError(`${path} holds ${shown(episodes)}, not a list of episodes. Download it again.`);
  }
  return episodes.map((episode, index) => {
    const place = `${path}, episode ${index + 1}`;
    const requireList = (value: unknown, length: number, what: string): unknown[] => {
      if (Array.isArray(value) && value.length === length) return value;
      throw new UserError(
        `${place}: ${what} must be a list of ${length}, as the file's name says, and is ${shown(value)}.`,
      );
    };
    const {
      meta_train: support,
      meta_test: query,
      relation,
    } = isObject(episode) ? episode : ({} as Record<string, unknown>);
    return {
      support: requireList(support, ways, '"meta_train"').map((set) =>
        requireList(set, shots, 'each entry of "meta_train"').map(
          (instance) => parseInstance(toRow(instance, place)).instance,
        ),
      ),
      query: parseInstance(toRow(query, `${place}, "meta_test"`)).instance,
      relations: relation === undefined ? undefined : requireList(relation, ways, '"relation"').map(String),
    };
  });
}

/** The zip to upload: for each input, a flat list of 0-based indices into its episodes' relations. */
export function zipSubmission(answers: Map<TestInput, number[]>): Uint8Array {
  const files = [...answers].map(([{ ways, shots }, indices]) => [
    `pred-${ways}-${shots}.json`,
    Buffer.from(JSON.stringify(indices)),
  ]);
  return zipSync(Object.fromEntries(files));
}

// What a finished run keeps for `report`, which then needs neither the data nor the model.
import { join } from 'node:path';
import { Random } from '../../engine/random.ts';
import { readJson, writeJson } from '../../files.ts';
import type { Relation } from '../../models/raps/episodes.ts';
import type { EpisodeAccuracies } from '../../models/raps/evaluation.ts';
import type { Raps } from '../../models/raps/model.ts';

const OUTCOMES_FILE = 'outcomes.json';
const QUERIES_FILE = 'queries.json';
const SAMPLE = { relations: 5, sentences: 60 };

export type RapsOutcomes = Record<string, EpisodeAccuracies | undefined>;

/** The vectors of some sentences of one relation. */
export interface QuerySample {
  relation: string;
  vectors: number[][];
}

export const writeOutcomes = (run: string, bySplit: RapsOutcomes): void =>
  writeJson(join(run, OUTCOMES_FILE), bySplit, 'compact');
export const readOutcomes = (run: string): RapsOutcomes => readJson(join(run, OUTCOMES_FILE));
export const readQueries = (run: string): QuerySample[] => readJson(join(run, QUERIES_FILE));

/** Runs that share `seed` and the relations get the same sentences. */
export async function writeQueries(run: string, model: Raps, relations: Relation[], seed: number): Promise<void> {
  const random = new Random(seed, 'queries');
  const samples: QuerySample[] = [];
  for (const { name, sentences } of random.upTo(relations, SAMPLE.relations)) {
    const vectors = await model.encodeTexts(random.upTo(sentences, SAMPLE.sentences));
    samples.push({ relation: name, vectors: vectors.map((row) => Array.from(row, (x) => Number(x.toPrecision(3)))) });
  }
  writeJson(join(run, QUERIES_FILE), samples, 'compact');
}

// The figures for direction, "none" and raw text in docs/raps-results.md.
// node scripts/relation-benchmark.ts RUN val_wiki.json pid2name.json [--extract], after npm run build
import { spawnSync } from 'node:child_process';
import { mkdtempDisposableSync, readFileSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { mean, range } from '../src/collections.ts';
import { Random } from '../src/engine/random.ts';
import type { Triple } from '../src/predictions.ts';

type Mention = [name: string, id: string, words: number[][]];

interface Row {
  tokens: string[];
  h: Mention;
  t: Mention;
  relation: string;
}

/** Spouse, mother and child: a pair of these, reversed, often holds one of them. */
const LEFT_OUT = ['P26', 'P25', 'P40'];
const [DRAWS, WAYS, SHOTS, QUERIES] = [10, 5, 3, 20];

const { positionals, values } = parseArgs({ allowPositionals: true, options: { extract: { type: 'boolean' } } });
const [run, data, names] = positionals;
const file: Record<string, Row[]> = JSON.parse(readFileSync(data, 'utf8'));
const relations = Object.entries(file)
  .filter(([id]) => !LEFT_OUT.includes(id))
  .map(([relation, rows]) => rows.map((row) => ({ ...row, relation })));
using scratch = mkdtempDisposableSync(join(tmpdir(), 'relation-benchmark-'));

function drawTask(index: number): Record<'support' | 'held' | 'reversed' | 'unrelated', Row[]> {
  const random = new Random('relation benchmark', index);
  const chosen = random.sample(relations, WAYS);
  const drawn = chosen.map((rows) => random.sample(rows, SHOTS + QUERIES));
  const held = drawn.flatMap((rows) => rows.slice(SHOTS));
  const others = relations.filter((rows) => !chosen.includes(rows)).flat();
  return {
    support: drawn.flatMap((rows) => rows.slice(0, SHOTS)),
    held,
    reversed: held.map((row) => ({ ...row, h: row.t, t: row.h, relation: 'none' })),
    unrelated: random.sample(others, held.length).map((row) => ({ ...row, relation: 'none' })),
  };
}

function writeRows(name: string, rows: object[]): string {
  const path = join(scratch.path, `${name}.jsonl`);
  writeFileSync(path, rows.map((row) => `${JSON.stringify(row)}\n`).join(''));
  return path;
}

function runRaps<Line>(command: string, support: Row[], input: object[]): Line[] {
  const files = { run, support: writeRows('support', support), input: writeRows('input', input) };
  const options = Object.entries({ ...files, relations: names });
  const program = join(import.meta.dirname, '..', 'bin', 'raps.js');
  const args = [program, command, ...options.map(([name, path]) => `--${name}=${path}`)];
  const { status, stdout, stderr } = spawnSync(process.execPath, args, { encoding: 'utf8', maxBuffer: 2 ** 28 });
  if (status !== 0) throw new Error(stderr);
  return stdout.split('\n').flatMap((line) => (line ? JSON.parse(line) : []));
}

function scorePairs(index: number): Record<string, number> {
  const { support, held, reversed, unrelated } = drawTask(index);
  const answers = runRaps<{ relation: string }>('predict', support, [...held, ...reversed, ...unrelated]);
  const given = range(3).map(
    (part) => answers.slice(part * held.length, (part + 1) * held.length).filter((a) => a.relation !== 'none').length,
  );
  const hits = held.filter(({ relation }, row) => answers[row].relation === relation).length;
  return {
    micro_f1: (2 * hits) / (given[0] + given[1] + given[2] + held.length),
    recall: hits / held.length,
    reversed_given: given[1] / held.length,
    unrelated_given: given[2] / held.length,
  };
}

/** A triple is right if its relation is the marked one, and its head and tail each overlap the marked entity. */
function scoreText(index: number): Record<string, number> {
  const { support, held } = drawTask(index);
  const texts = held.map(({ tokens }, id) => ({ id, text: tokens.join(' ') }));
  const triples = runRaps<Triple & { id: number }>('extract', support, texts);
  const right = triples.filter(({ id, relation, sentence_start, ...triple }) => {
    const { tokens, h, t } = held[id];
    const findEnd = (word: number): number => [...tokens.slice(0, word + 1).join(' ')].length;
    const overlaps = ([, , mentions]: Mention, start: number, name: string): boolean =>
      mentions.some(
        (words) =>
          sentence_start + start < findEnd(words[words.length - 1]) &&
          sentence_start + start + [...name].length > findEnd(words[0] - 1),
      );
    const hasEntities = overlaps(h, triple.head_start, triple.head) && overlaps(t, triple.tail_start, triple.tail);
    return relation === held[id].relation && hasEntities;
  });
  const confident = (all: Triple[]): number => all.filter(({ score }) => score >= 0.9).length;
  return {
    precision: right.length / triples.length,
    recall: new Set(right.map(({ id }) => id)).size / held.length,
    precision_at_0_9: confident(right) / confident(triples),
    recall_at_0_9: new Set(right.filter(({ score }) => score >= 0.9).map(({ id }) => id)).size / held.length,
  };
}

const scores = values.extract ? [scoreText(0)] : range(DRAWS).map(scorePairs);
for (const name of Object.keys(scores[0])) console.log(name, mean(scores.map((each) => each[name])).toFixed(3));

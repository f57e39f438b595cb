import { expect, test } from 'vitest';
import { range } from '../../src/collections.ts';
import { Random } from '../../src/engine/random.ts';
import { makeUpRelations } from '../../src/experiments/raps/made-up.ts';
import { drawOtherPair } from '../../src/experiments/raps/sampling.ts';
import { loadTokenizer } from '../../src/formats/tokenizer.ts';
import { probeQuery } from '../../src/models/raps/none.ts';
import { TextMaker } from '../../src/models/raps/texts.ts';
import { example } from '../support/cli.ts';

const at = (start: number) => ({ start, end: start + 1 });
const spell = ({ tokens, head, tail }): string =>
  tokens.map((word, index) => (index === head.start ? 'HEAD' : index === tail.start ? 'TAIL' : word)).join(' ');

test("with brackets, a reversed pair has the same tokens, and a relation's text has two ends", () => {
  const tokenizer = loadTokenizer(example('tiny-encoder'));
  const texts = new TextMaker(tokenizer, 12, 'brackets');
  const tokens = ['a', 'b', 'c'];
  const forward = texts.sentence({ tokens, head: at(0), tail: at(2) });
  const backward = texts.sentence({ tokens, head: at(2), tail: at(0) });
  expect([backward.ids, backward.halves]).toEqual([forward.ids, forward.halves.toReversed()]);
  for (const name of ['a', 'a '.repeat(20)]) {
    const { ids, halves } = texts.relation({ name, description: 'b '.repeat(20) });
    const blank = ['[', '[MASK]', ']'].map((token) => tokenizer.findId(token));
    expect(halves.map((half) => half.map((position) => ids[position]))).toEqual([blank, blank]);
    expect(ids).toHaveLength(12);
  }
});

test('a made-up relation runs the way that its name says, in every wording', () => {
  const drawTwo = () => ['Ann', 'Bob'].map((name) => ({ tokens: [name, name], head: at(0), tail: at(1) }));
  const all = range(40).flatMap((seed) => makeUpRelations(50, 10, drawTwo, new Random(seed)));
  const sentencesOf = (wanted: string): string =>
    all.flatMap(({ name, instances }) => (name === wanted ? instances.map(spell) : [])).join('\n');
  const hires = /HEAD (hired|employed|recruited) TAIL|TAIL (was hired by|works for|is the employee of) HEAD/;
  const isHired = /TAIL (hired|employed|recruited) HEAD|HEAD (was hired by|works for|is the employee of) TAIL/;
  const [active, passive] = [
    ['hired', 'employed', 'employer of'],
    ['hired by', 'employed by', 'works for'],
  ].map((names) => names.map(sentencesOf).join('\n'));
  expect([hires.test(active), isHired.test(active)]).toEqual([true, false]);
  expect([hires.test(passive), isHired.test(passive)]).toEqual([false, true]);
  for (const { instances } of all) expect(instances.map(spell).join(' ')).not.toMatch(/\b(Ann|Bob|[ABEX])\b|\*/);
});

test('another pair takes a third name, or else another word, or else is the reverse', () => {
  const drawAll = (text: string) => {
    const instance = { tokens: text.split(' '), head: at(0), tail: at(2) };
    return new Set(range(20).map((seed) => spell(drawOtherPair(instance, new Random(seed)))));
  };
  expect(drawAll('A met B Jr in C')).toEqual(new Set(['HEAD met B Jr in TAIL', 'A met TAIL Jr in HEAD']));
  expect(drawAll('a met b in c')).toEqual(new Set(['HEAD met b in TAIL', 'a met TAIL in HEAD']));
  expect(drawAll('A met B')).toEqual(new Set(['TAIL met HEAD']));
});

test("an episode's probe applies the direction and the scale of the relations that are asked about", () => {
  const direction = { reversed: [-3.5, -9, -5], margins: range(3).map(() => [0.8, 0.8, 0.8]) };
  const probe = probeQuery([-4, -8, -6], 0, { direction, scales: [4, 2, 1] });
  expect(probe).toEqual({ isRight: true, bestWithOwn: -2, bestWithoutOwn: -Infinity });
});

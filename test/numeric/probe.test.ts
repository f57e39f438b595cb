import { beforeAll, expect, test } from 'vitest';
import { range } from '../../src/collections.ts';
import { ParameterSet } from '../../src/engine/parameters.ts';
import { Random } from '../../src/engine/random.ts';
import { readArchitecture } from '../../src/experiments/pretrained.ts';
import { outcomesOn, Split } from '../../src/models/adapters/evaluation.ts';
import { fitLogisticRegression } from '../../src/models/adapters/logistic-regression.ts';
import { ProbeFitter, toHeadWeights } from '../../src/models/adapters/probe-fitter.ts';
import { Tagger } from '../../src/models/adapters/tagger.ts';
import { TextMaker } from '../../src/models/adapters/texts.ts';
import type { Encoder } from '../../src/models/encoder/encoder.ts';
import { expectClose, fixture, fixtureEncoder, startTestEngine } from '../support/numeric.ts';

const architecture = readArchitecture(fixture('bert'));
/** Each character is a token. */
const tokenizer = {
  opening: [2],
  sep: 3,
  encode: (text) => [...text].map((letter) => 4 + (letter.charCodeAt(0) % 20)),
};
const texts = new TextMaker(tokenizer, 12);
const categories = [{ name: 'kind', labels: ['a', 'b'], descriptions: ['', 'bb'] }];
/** Some are longer than a passage. */
const rows = range(30).map((row) => {
  const text = new Random(row).sample([...'abcdefghijklmnop'], 3 + (row % 12)).join('');
  return { text, labels: [['a', 'b'].filter((label) => text.includes(label))] };
});
const split = new Split(rows, ['kind'], texts);
const folds = range(30).map((row) => row % 3);

let encoder: Encoder;
let fitter: ProbeFitter;
beforeAll(async () => {
  await startTestEngine();
  encoder = fixtureEncoder('bert', new ParameterSet(), 'frozen');
  fitter = new ProbeFitter(encoder, texts, categories);
});

test("logistic regression gives scikit-learn's weights", () => {
  const observations = range(40).map((row) => {
    const features = Float32Array.of(...range(3).map((axis) => 2 * Math.sin(3 * row + axis * axis * (row + 1))), 2);
    return { features, offset: 0, target: Number(features[0] - features[1] + 2 * Math.cos(7 * row) > 0.5) };
  });
  // From LogisticRegression(C=1, fit_intercept=False).
  const expected = [1.3336, -1.4915, -0.8347, -0.8987];
  expectClose(fitLogisticRegression(observations, 4, new Random(0)), expected, '', { relative: 2e-3 });
});

test('the head gives the probabilities that the fit works with', async () => {
  // With one fold, rows are scored by a fit to no rows.
  const alone = await fitter.fit(split, Array(30).fill(0));
  const { weights } = await fitter.fit(split.withRows([]), []);
  using tagger = buildTagger(weights);
  const [fromHead] = await outcomesOn(tagger, split, {});
  const flatten = (outcomes) => outcomes.flatMap(({ probabilities }) => probabilities);
  expectClose(flatten(fromHead), flatten(alone.heldOut[0]));
});

test('the head is at the minimum of the loss: its errors add up to the pull of the prior on its bias', async () => {
  // Where every row has the label, none sets it apart, so its vector stays that of the prior.
  const short = split.withRows(rows.filter(({ text }) => text.length <= 10 && text.includes('a')));
  using tagger = buildTagger((await fitter.fit(short, Array(short.rows.length).fill(0))).weights);
  using prior = buildTagger((await fitter.fit(split.withRows([]), [])).weights);
  const [[fitted], [before]] = [await outcomesOn(tagger, short, {}), await outcomesOn(prior, short, {})];
  const logit = ({ probabilities: [value] }) => Math.log(value / (1 - value));
  // The features are centred, so the mean change of the logits is the change of the bias, whose prior variance is 1.5².
  const biasChange = fitted.reduce((total, own, row) => total + logit(own) - logit(before[row]), 0) / fitted.length;
  const errors = fitted.reduce((total, { truth, probabilities }) => total + truth[0] - probabilities[0], 0);
  expect(Math.abs(biasChange)).toBeGreaterThan(0.5);
  expect(errors).toBeCloseTo(biasChange / 1.5 ** 2, 1);
});

test("a fold's probabilities are those of the head that is fitted to the other folds", async () => {
  const others = split.withRows(rows.filter((_, row) => folds[row] !== 0));
  using tagger = buildTagger((await fitter.fit(others, Array(others.rows.length).fill(0))).weights);
  const pick = ([own]) => own.filter((_, row) => folds[row] === 0).flatMap(({ probabilities }) => probabilities);
  expectClose(pick(await outcomesOn(tagger, split, {})), pick((await fitter.fit(split, folds)).heldOut));
});

test("a fold's own labels play no part in its probabilities", async () => {
  const flipped = rows.map((row, index) => (folds[index] === 0 ? { ...row, labels: [['b']] } : row));
  const [before, after] = [await fitter.fit(split, folds), await fitter.fit(split.withRows(flipped), folds)];
  const pick = ({ heldOut }, fold) =>
    heldOut[0].filter((_, row) => folds[row] === fold).flatMap(({ probabilities }) => probabilities);
  expectClose(pick(after, 0), pick(before, 0), '', { absolute: 2e-3 });
  expect(Math.max(...pick(after, 1).map((value, at) => Math.abs(value - pick(before, 1)[at])))).toBeGreaterThan(0.1);
});

test("a description changes its own label's query, and no other", async () => {
  const plain = new ProbeFitter(encoder, texts, [{ ...categories[0], descriptions: undefined }]);
  const [[without], [described]] = [(await plain.fit(split, folds)).weights, (await fitter.fit(split, folds)).weights];
  expectClose(described[0].query, without[0].query);
  expect(() => expectClose(described[1].query, without[1].query)).toThrow();
});

function buildTagger([weights]) {
  return new Tagger({ model: 'probe', categories, adapters: [] }, architecture, {
    encoder,
    head: () => toHeadWeights(weights),
  });
}

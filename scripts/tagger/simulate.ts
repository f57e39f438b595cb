// Measures `review`, `suggest`, the intervals and `--explain`, with the functions that the commands call.
// RUN is a probe, which gives the encoder and the labels. Each text is encoded once, which the commands cannot do.
//
//     node scripts/tagger/simulate.ts review  RUN POOL
//     node scripts/tagger/simulate.ts suggest RUN POOL TEST
//     node scripts/tagger/simulate.ts intervals RUN POOL
//     node scripts/tagger/simulate.ts explain RUN TEST
//
// Several can share one encoding of the pool, as `suggest,intervals`.
import { groupsWithin, mean, range, rowsOf, sum } from '../../src/collections.ts';
import { type LabelledRow, readLabelledFile } from '../../src/data/labelled-text.ts';
import { noDropout } from '../../src/engine/dropout.ts';
import { ParameterSet } from '../../src/engine/parameters.ts';
import { program, readResults } from '../../src/engine/program.ts';
import { Random } from '../../src/engine/random.ts';
import { floats, type HostArray } from '../../src/engine/tensor.ts';
import { summariseOutcomes } from '../../src/experiments/humset/outcomes.ts';
import { assignFolds } from '../../src/experiments/humset/splits.ts';
import { chooseModel, LoadedModel } from '../../src/inference/saved-model.ts';
import { addKeyWords, tagRows } from '../../src/inference/tagging.ts';
import { Split, score } from '../../src/models/adapters/evaluation.ts';
import { listWords, removeWords } from '../../src/models/adapters/explanation.ts';
import type { TokenGrid } from '../../src/models/adapters/head.ts';
import { collateTokenGrid, probeHead } from '../../src/models/adapters/label-attention.ts';
import { sigmoid } from '../../src/models/adapters/logistic-regression.ts';
import { meanMacroF1, measure, type Outcome } from '../../src/models/adapters/metrics.ts';
import { type FittedProbe, ProbeFitter, toHeadWeights } from '../../src/models/adapters/probe-fitter.ts';
import { pickInformativeRows, rankDoubts } from '../../src/models/adapters/row-ranking.ts';
import { expectedThresholds, sampleSheet } from '../../src/models/adapters/thresholds.ts';
import { assessLabel } from '../../src/models/adapters/trust.ts';
import type { StateLayout } from '../../src/models/encoder/encoder.ts';

const POOL_ROWS = 6000;
const EXPLAINED_ROWS = 100;

const [command, run, ...paths] = process.argv.slice(2);
const model = await LoadedModel.load(chooseModel({ run }), 'cpu');
const [{ tagger }] = model.taggers;
const { categories } = tagger.spec;
const names = categories.map(({ name }) => name);
const fitter = new ProbeFitter(tagger.encoder, model.texts, categories);
const empty = new Split([], names, model.texts);

const readFile = async (path: string): Promise<LabelledRow[]> =>
  (await readLabelledFile(path, { categories: names }, categories)).rows;
const fitRows = (rows: LabelledRow[]): Promise<FittedProbe> => fitter.fit(empty.withRows(rows), assignFolds(rows, 0));

/** Prints a line of JSON for each trial. 5% of 600 rows get one label flipped, or the labels of another row. */
async function simulateReview(pool: LabelledRow[]): Promise<void> {
  const everyLabel = categories.flatMap(({ labels }, column) => labels.map((label) => ({ column, label })));
  for (const seed of [1, 2, 3]) {
    const random = new Random('review', seed);
    const [clean, corrupted] = [random.sample(pool, 600), random.sample(range(600), 30)];
    function flip({ labels }: LabelledRow): string[][] {
      const [{ column, label }] = random.sample(everyLabel, 1);
      return labels.with(column, [...new Set(labels[column]).symmetricDifference(new Set([label]))]);
    }
    function swap({ labels }: LabelledRow): string[][] {
      const others = pool.filter((row) => JSON.stringify(row.labels) !== JSON.stringify(labels));
      return random.sample(others, 1)[0].labels;
    }
    for (const corrupt of [flip, swap]) {
      const rows = clean.map((row, index) => (corrupted.includes(index) ? { ...row, labels: corrupt(row) } : row));
      const { heldOut } = await fitRows(rows);
      const top = rankDoubts(heldOut).slice(0, corrupted.length);
      const [truth, probabilities] = (['truth', 'probabilities'] as const).map((key) =>
        rows.map((_, row) => heldOut.flatMap((own) => own[row][key])),
      );
      const found = top.filter(({ row }) => corrupted.includes(row)).length;
      console.log(JSON.stringify({ name: `${corrupt.name}, seed ${seed}`, corrupted, found, truth, probabilities }));
    }
  }
}

/** Runs the probe's head on the kept states. Gives outcomes by category and row. */
async function predict({ weights }: FittedProbe, rows: LabelledRow[]): Promise<Outcome[][]> {
  using parameters = new ParameterSet();
  const labels = weights.flat();
  const head = probeHead(parameters.from(toHeadWeights(labels), 'frozen'), 'all', tagger.architecture, labels.length);
  const apply = program<{ states: HostArray; grid: TokenGrid }>('the head', parameters.all, ({ states, grid }) => [
    head.apply(states, noDropout, grid),
  ]);
  const encoded = await fitter.encodeTexts(rows.map(({ text }) => text));
  const logits: Float32Array[] = [];
  for (const batch of groupsWithin(encoded.flat(), 1024, ({ tokens }) => tokens.length)) {
    const tokens = batch.flatMap((passage) => passage.tokens);
    const states = new Float32Array(tokens.length * tokens[0].length);
    for (const [index, token] of tokens.entries()) states.set(token, index * token.length);
    const lengths = batch.map((passage) => passage.tokens.length);
    const layout = { starts: lengths.map((_, index) => sum(lengths.slice(0, index))) } as StateLayout;
    const grid = collateTokenGrid(
      lengths.map((length) => ({ ids: range(length) })),
      layout,
    );
    const [values] = await readResults(apply({ states: floats(states, [tokens.length, tokens[0].length]), grid }));
    logits.push(...rowsOf(values.slice(), batch.length));
  }
  const byRow = encoded.map(({ length }) => logits.splice(0, length));
  return categories.map((category, index) => {
    const first = weights.slice(0, index).flat().length;
    return rows.map((row, at) => ({
      truth: empty.targets(row, category),
      probabilities: category.labels.map((_, label) =>
        sigmoid(Math.max(...byRow[at].map((own) => own[first + label]))),
      ),
    }));
  });
}

const leaveOut = (pool: LabelledRow[], rows: LabelledRow[]): LabelledRow[] => [
  ...new Set(pool).difference(new Set(rows)),
];

/** Each score is from a sheet that has the pool's other rows untagged, and in brackets from the labelled rows alone. */
async function simulateSuggest(all: LabelledRow[], test: LabelledRow[]): Promise<void> {
  const pool = new Random('pool').upTo(all, POOL_ROWS);
  async function scoreRows(rows: LabelledRow[]): Promise<string> {
    const fitted = await fitRows(rows);
    const outcomes = await predict(fitted, test);
    const sheet = await sampleSheet(fitted.heldOut, leaveOut(pool, rows), (untagged) => predict(fitted, untagged));
    const [inSheet, alone] = [sheet, fitted.heldOut].map((typical) =>
      meanMacroF1(score(tagger, outcomes, expectedThresholds(fitted.heldOut, categories, typical))).toFixed(3),
    );
    return `${inSheet} (${alone})`;
  }
  async function addSuggested(rows: LabelledRow[], count: number): Promise<LabelledRow[]> {
    const open = leaveOut(pool, rows);
    // One fold, as suggesting needs no thresholds.
    const outcomes = await predict(await fitter.fit(empty.withRows(rows), Array(rows.length).fill(0)), [
      ...open,
      ...rows,
    ]);
    const candidates = [...open, ...rows].map(({ text }, row) => ({
      probabilities: outcomes.flatMap((own) => own[row].probabilities),
      tokens: model.texts.passages(text).flatMap(({ ids }) => ids),
    }));
    const labelled = candidates.splice(open.length);
    return [...rows, ...pickInformativeRows(candidates, count, labelled).map((index) => open[index])];
  }
  for (const seed of [1, 2, 3, 4, 5]) {
    const random = new Random('suggest', seed).sample(pool, 800);
    let rows = random.slice(0, 100);
    for (const _ of range(3)) rows = await addSuggested(rows, 100);
    const scores = [await scoreRows(random.slice(0, 400)), await scoreRows(rows), await scoreRows(random)];
    console.log(`seed ${seed}: 400 random ${scores[0]}, 100 and 300 suggested ${scores[1]}, 800 random ${scores[2]}`);
  }
}

/** Holds the intervals from samples of 600 rows against the figures on the rest of the pool. No two samples share a row. */
async function simulateIntervals(all: LabelledRow[]): Promise<void> {
  const pool = new Random('pool').upTo(all, POOL_ROWS);
  const counts = { below: 0, within: 0, above: 0 };
  for (const rows of groupsWithin(pool, 600, () => 1).slice(0, 6)) {
    const fitted = await fitRows(rows);
    const thresholds = expectedThresholds(fitted.heldOut, categories);
    const rest = await predict(fitted, leaveOut(pool, rows));
    const summaries = summariseOutcomes(categories, { rows, outcomes: fitted.heldOut }, thresholds);
    for (const [category, { labels }] of summaries.entries()) {
      for (const [label, figures] of measure(rest[category], thresholds[category]).labels.entries()) {
        const trust = assessLabel(labels[label]);
        for (const name of ['precision', 'recall'] as const) {
          const [interval, figure] = [trust[name], figures[name]];
          if (interval) counts[figure < interval.low ? 'below' : figure > interval.high ? 'above' : 'within']++;
        }
      }
    }
  }
  console.log(
    `${counts.within} figures are within their interval, ${counts.below} below it and ${counts.above} above.`,
  );
}

/** Removes the words behind each given label, and as many of the text's other words, picked at random. */
async function simulateExplain(test: LabelledRow[]): Promise<void> {
  const random = new Random('explain');
  const tag = (texts: string[]): ReturnType<typeof tagRows> =>
    tagRows(
      model,
      texts.map((text) => model.texts.passages(text)),
    );
  const falls: number[][] = [];
  const texts = random.upTo(test, EXPLAINED_ROWS).map(({ text }) => text);
  const rows = (await tag(texts)).map((answer, row) => ({ text: texts[row], answer }));
  for await (const { text, answer: whole } of addKeyWords(model, rows)) {
    for (const [category, byLabel] of Object.entries(whole.words ?? {})) {
      for (const [label, words] of Object.entries(byLabel)) {
        const others = listWords(removeWords(text, words));
        if (others.length < words.length) continue;
        const without = await tag([words, random.sample(others, words.length)].map((own) => removeWords(text, own)));
        falls.push(without.map((own) => whole.probabilities[category][label] - own.probabilities[category][label]));
      }
    }
  }
  const [named, other] = [0, 1].map((kind) => mean(falls.map((own) => own[kind])).toFixed(3));
  const wins = falls.filter(([a, b]) => a > b).length;
  console.log(`The probability falls by ${named} against ${other}, and by more for ${wins} of ${falls.length} labels.`);
}

const simulations = {
  review: simulateReview,
  suggest: simulateSuggest,
  intervals: simulateIntervals,
  explain: simulateExplain,
};
const [first, second] = await Promise.all(paths.map(readFile));
for (const name of command.split(',')) await simulations[name as keyof typeof simulations](first, second);

// Measures `review`, `suggest` and `--explain` on labelled files, with the functions that those commands call.
// RUN is a probe, which gives the encoder and the labels. Each text is encoded once, which the commands cannot do.
//
//     node scripts/tagger/simulate.ts review  RUN POOL
//     node scripts/tagger/simulate.ts suggest RUN POOL TEST
//     node scripts/tagger/simulate.ts explain RUN TEST
import { mean, range } from '../../src/collections.ts';
import { type LabelledRow, readLabelledFile } from '../../src/data/labelled-text.ts';
import { Random } from '../../src/engine/random.ts';
import { assignFolds } from '../../src/experiments/humset/splits.ts';
import { chooseModel, LoadedModel } from '../../src/inference/saved-model.ts';
import { explainTags, tagRows } from '../../src/inference/tagging.ts';
import { Split, score } from '../../src/models/adapters/evaluation.ts';
import { listWords, removeWords } from '../../src/models/adapters/explanation.ts';
import { attend } from '../../src/models/adapters/label-fit.ts';
import { dot, sigmoid } from '../../src/models/adapters/logistic-regression.ts';
import { meanMacroF1 } from '../../src/models/adapters/metrics.ts';
import { type FittedProbe, ProbeFitter } from '../../src/models/adapters/probe-fitter.ts';
import { rankByUncertainty, rankDoubts } from '../../src/models/adapters/row-ranking.ts';
import { expectedThresholds } from '../../src/models/adapters/thresholds.ts';

const POOL_ROWS = 2000;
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

/** Gives a function from a fit to the rows' probabilities, by row, category and label. All fits share their queries. */
async function preparePrediction(rows: LabelledRow[]): Promise<(fit: FittedProbe) => number[][][]> {
  const { weights: start } = await fitRows([]);
  const encoded = await fitter.encodeTexts(rows.map(({ text }) => text));
  const attended = encoded.map((passages) =>
    start.map((labels) => labels.map(({ query }) => passages.map((passage) => attend(passage, query)))),
  );
  return ({ weights }) =>
    encoded.map((passages, row) =>
      weights.map((labels, category) =>
        labels.map(({ output, context, bias }, label) => {
          const own = attended[row][category][label];
          return sigmoid(Math.max(...passages.map(({ mean }, at) => dot(output, own[at]) + dot(context, mean))) + bias);
        }),
      ),
    );
}

async function simulateSuggest(all: LabelledRow[], test: LabelledRow[]): Promise<void> {
  const pool = new Random('pool').upTo(all, POOL_ROWS);
  const [predictPool, predictTest] = [await preparePrediction(pool), await preparePrediction(test)];
  async function measure(rows: LabelledRow[]): Promise<string> {
    const fitted = await fitRows(rows);
    const predicted = predictTest(fitted);
    const outcomes = categories.map((category, index) =>
      test.map((row, at) => ({ truth: empty.targets(row, category), probabilities: predicted[at][index] })),
    );
    return meanMacroF1(score(tagger, outcomes, expectedThresholds(fitted.heldOut, categories))).toFixed(3);
  }
  async function addSuggested(rows: LabelledRow[], count: number): Promise<LabelledRow[]> {
    // One fold, as suggesting needs no thresholds.
    const predicted = predictPool(await fitter.fit(empty.withRows(rows), Array(rows.length).fill(0)));
    const open = range(pool.length).filter((row) => !rows.includes(pool[row]));
    const ranked = rankByUncertainty(open.map((row) => predicted[row].flat()));
    return [...rows, ...ranked.slice(0, count).map((index) => pool[open[index]])];
  }
  for (const seed of [1, 2, 3, 4, 5]) {
    const random = new Random('suggest', seed).sample(pool, 800);
    let rows = random.slice(0, 100);
    for (const _ of range(3)) rows = await addSuggested(rows, 100);
    const scores = [await measure(random.slice(0, 400)), await measure(rows), await measure(random)];
    console.log(`seed ${seed}: 400 random ${scores[0]}, 100 and 300 suggested ${scores[1]}, 800 random ${scores[2]}`);
  }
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
  for (const { text } of random.upTo(test, EXPLAINED_ROWS)) {
    const [whole] = await tag([text]);
    for (const [category, byLabel] of Object.entries(await explainTags(model, text, whole))) {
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

const simulations = { review: simulateReview, suggest: simulateSuggest, explain: simulateExplain };
const [first, second] = await Promise.all(paths.map(readFile));
await simulations[command as keyof typeof simulations](first, second);

// Finds labels that are probably wrong. A model agrees with the rows that it has trained on, mistakes and all, so they
// are judged by a cross-validated probe on the run's pretrained encoder, whatever model the run holds.
import { dirname } from 'node:path';
import { range } from '../collections.ts';
import type { HumsetConfig } from '../config/humset.ts';
import type { Answered } from '../data/prediction-files.ts';
import { startEngine } from '../engine/devices.ts';
import { ParameterSet } from '../engine/parameters.ts';
import { UserError } from '../errors.ts';
import { countProbeParts } from '../experiments/humset/automatic-method.ts';
import { readFileForModel } from '../experiments/humset/scored-file.ts';
import { assignFolds, releaseLargeDocument } from '../experiments/humset/splits.ts';
import { readArchitecture } from '../experiments/pretrained.ts';
import { readRunConfig } from '../experiments/trained-rows.ts';
import { loadTokenizer } from '../formats/tokenizer.ts';
import { Split } from '../models/adapters/evaluation.ts';
import type { Outcome } from '../models/adapters/metrics.ts';
import { ProbeFitter } from '../models/adapters/probe-fitter.ts';
import { rankDoubts } from '../models/adapters/row-ranking.ts';
import { TextMaker } from '../models/adapters/texts.ts';
import { Encoder } from '../models/encoder/encoder.ts';
import { notice } from '../progress.ts';
import { chooseModel, openPretrainedWeights } from './saved-model.ts';
import type { TaggingRequest } from './tagging.ts';

export interface ReviewRequest extends TaggingRequest {
  /** By default, the run's training file. */
  data?: string;
  rows: number;
}

export interface SuspectLabel {
  category: string;
  label: string;
  /** What to do with the label, if the model is right. */
  advice: 'add' | 'remove';
  /** That the row has the label. */
  probability: number;
}

export async function* reviewLabels(request: ReviewRequest): AsyncGenerator<Answered<SuspectLabel>> {
  const chosen = chooseModel(request);
  const { parts } = chosen;
  const [{ folder, description }] = parts;
  const { train, encoding, sheet, document, ignore, split } = readRunConfig<HumsetConfig>(dirname(folder)).data;
  const path = request.data ?? train;
  if (!path) throw new UserError(`${request.run} was made without labelled rows. Name a file of them with --data.`);
  const categories = parts.flatMap((part) => part.description.categories);
  const reading = {
    ...(!request.data && { encoding, sheet, document, ignore }),
    text: request.text,
    ...request.reading,
  };
  const { file, text, ...read } = await readFileForModel(dirname(folder), path, categories, reading);
  const rows = releaseLargeDocument(read.rows);

  await startEngine(request.device);
  const source = await openPretrainedWeights(chosen);
  using parameters = new ParameterSet();
  const texts = new TextMaker(loadTokenizer(folder), description.max_length);
  const encoder = new Encoder(parameters.from(source, 'frozen'), readArchitecture(folder));
  const names = categories.map(({ name }) => name);
  // Each part is judged by itself, so memory stays flat. Taking every nth row suits a sorted file too.
  const count = countProbeParts(rows);
  const judged: Outcome[][][] = [];
  for (const part of range(count)) {
    if (count > 1) notice(`Part ${part + 1} of ${count}.`);
    const own = rows.filter((_, row) => row % count === part);
    const fitter = new ProbeFitter(encoder, texts, categories);
    judged.push((await fitter.fit(new Split(own, names, texts), assignFolds(own, split.seed))).heldOut);
  }
  const heldOut = names.map((_, category) =>
    rows.map((_, row) => judged[row % count][category][Math.floor(row / count)]),
  );

  const hasIds = rows.some(({ id }) => id !== undefined);
  // A row that the model agrees with is no suspect, however few others there are.
  const doubts = rankDoubts(heldOut).filter(({ agreement }) => agreement < 0.5);
  for (const { row, category, label } of doubts.slice(0, request.rows)) {
    const { line = null, id = null, labels } = rows[row];
    const { truth, probabilities } = heldOut[category][row];
    const cells = { line, ...(hasIds && { id }), [text]: rows[row].text, tagged: labels[category].join('; ') };
    yield {
      row: { place: file, cells },
      answer: {
        category: names[category],
        label: categories[category].labels[label],
        advice: truth[label] ? 'remove' : 'add',
        probability: probabilities[label],
      },
    };
  }
}

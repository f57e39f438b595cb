// The probe: a head on a frozen encoder, for files too small to fine-tune on. With uₜ the state of token t, scaled to
// unit length:
//
//     αₜ = softmaxₜ(query · uₜ)      logit = Σ αₜ (output · uₜ) + context · meanₜ(uₜ) + bias
//
// A label's query is the vector of its name, moved towards the words of the rows that have it. The rest starts as "the
// nearer that a word is to that vector, the likelier the label", which needs no rows at all, and the rows correct that.
import { rowsOf } from '../../collections.ts';
import { noDropout } from '../../engine/dropout.ts';
import { unitVectors } from '../../engine/ops.ts';
import type { WeightSource } from '../../engine/parameters.ts';
import { inference } from '../../engine/program.ts';
import { Random } from '../../engine/random.ts';
import { Progress, yieldToSignals } from '../../progress.ts';
import { inferInBatches, type Watch } from '../encoder/batches.ts';
import type { Encoder, EncoderBatch } from '../encoder/encoder.ts';
import { type Category, describeLabels } from './categories.ts';
import type { Split } from './evaluation.ts';
import {
  averageVectors,
  type Background,
  type EncodedPassage,
  fitLabel,
  type LabelWeights,
  measureBackground,
  scaleToUnit,
} from './label-fit.ts';
import type { Outcome } from './metrics.ts';
import { NEUTRAL_SENTENCES } from './neutral-sentences.ts';
import type { Tokens } from './tagger.ts';
import type { TextMaker } from './texts.ts';

export interface FittedProbe {
  /** By category and label, from all rows. */
  weights: LabelWeights[][];
  /** By category and row, from the rows of the other folds. */
  heldOut: Outcome[][];
}

/** Encodes labels and texts once, so that any number of fits can share them. */
export class ProbeFitter {
  private readonly categories: Category[];
  private readonly texts: TextMaker;
  private readonly encode: ReturnType<typeof createEncoding>;
  private readonly encoded = new Map<string, EncodedPassage[]>();
  private labels?: { names: Float32Array[][]; background: Background };

  constructor(encoder: Encoder, texts: TextMaker, categories: Category[]) {
    [this.categories, this.texts, this.encode] = [categories, texts, createEncoding(encoder)];
  }

  /** `folds` has the fold of each row. */
  async fit(split: Split, folds: number[], signal?: AbortSignal): Promise<FittedProbe> {
    this.labels ??= await this.encodeLabels();
    const { names, background } = this.labels;
    const passages = await this.encodeTexts(
      split.rows.map(({ text }) => text),
      { label: 'Encoding', signal },
    );
    using progress = new Progress('Fitting', names.flat().length, 'labels');
    let done = 0;
    const fitted: FittedProbe = { weights: [], heldOut: [] };
    for (const [index, category] of this.categories.entries()) {
      const truth = split.rows.map((row) => split.targets(row, category));
      const fits: ReturnType<typeof fitLabel>[] = [];
      for (const [label, name] of names[index].entries()) {
        await yieldToSignals(signal);
        const rows = passages.map((own, row) => ({ passages: own, target: truth[row][label], fold: folds[row] }));
        fits.push(fitLabel({ name, categorySize: category.labels.length }, background, rows, new Random('probe')));
        progress.update(++done);
      }
      fitted.weights.push(fits.map(({ weights }) => weights));
      fitted.heldOut.push(
        split.rows.map(({ lang }, row) => ({
          truth: truth[row],
          probabilities: fits.map(({ heldOut }) => heldOut[row]),
          lang,
        })),
      );
    }
    return fitted;
  }

  /** By text and passage. */
  async encodeTexts(texts: string[], watch?: Watch): Promise<EncodedPassage[][]> {
    const unseen = [...new Set(texts)].filter((text) => !this.encoded.has(text));
    const tokens = unseen.map((text) => {
      const passages = this.texts.passages(text);
      return passages.length > 0 ? passages : [this.texts.opening(text)];
    });
    const passages = (await this.encode(tokens.flat(), watch)).values();
    for (const [index, text] of unseen.entries()) {
      this.encoded.set(
        text,
        tokens[index].map(() => passages.next().value as EncodedPassage),
      );
    }
    return texts.map((text) => this.encoded.get(text) as EncodedPassage[]);
  }

  private async encodeLabels(): Promise<{ names: Float32Array[][]; background: Background }> {
    const descriptions = this.categories.flatMap(describeLabels);
    const passages = await this.encode([...descriptions, ...NEUTRAL_SENTENCES].map((text) => this.texts.opening(text)));
    const vectors = passages.slice(0, descriptions.length).map(({ tokens, mean }) => {
      // The opening and the last token are the same in every text.
      return scaleToUnit(averageVectors(tokens.slice(this.texts.tokenizer.opening.length, -1), mean.length));
    });
    const background = measureBackground(vectors, passages.slice(descriptions.length));
    return { names: this.categories.map(({ labels }) => vectors.splice(0, labels.length)), background };
  }
}

function createEncoding(encoder: Encoder): (texts: Tokens[], watch?: Watch) => Promise<EncodedPassage[]> {
  const encode = inference<EncoderBatch>('the encoder', encoder.weights, (batch) => [
    unitVectors(encoder.encode(batch, { dropout: noDropout })),
  ]);
  return (texts, watch) =>
    inferInBatches(
      texts,
      (text) => text,
      async (batch, sizes) => {
        const { batch: input, layout } = encoder.collate(batch, sizes);
        const [values] = await encode(input);
        // A copy, as a backend may use its buffer again.
        const states = rowsOf(values.slice(), layout.count);
        return batch.map(({ ids }, text) => {
          const tokens = states.slice(layout.starts[text], layout.starts[text] + ids.length);
          return { tokens, mean: averageVectors(tokens, tokens[0].length) };
        });
      },
      watch,
    );
}

/** The weights of one category's head. */
export function toHeadWeights(labels: LabelWeights[]): WeightSource {
  return (name) => {
    if (name.endsWith('.bias')) return Float32Array.from(labels, ({ bias }) => bias);
    const part = name.split('.').at(-2) as 'query' | 'output' | 'context';
    return Float32Array.from(labels.flatMap((label) => [...label[part]]));
  };
}

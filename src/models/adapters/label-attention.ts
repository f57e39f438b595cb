// A head in which each label picks the tokens that it is judged on. With hₜ the state of token t:
//
//     αₜ = softmaxₜ(query · hₜ)      logit = Σ αₜ (output · hₜ) + bias
//
// A label's query and output both start as the encoder's vector for its name. So before any training, a label attends
// to words that mean what it says, which is most of what a rare label ever learns.
import { mean, range, rowsOf } from '../../collections.ts';
import { MASKED, softmax } from '../../engine/activations.ts';
import { noDropout } from '../../engine/dropout.ts';
import { Dense } from '../../engine/layers.ts';
import { add, gatherRows, matMul, multiply, reshape, sumLast, swapAxes } from '../../engine/ops.ts';
import { type Declare, normal, type WeightSource } from '../../engine/parameters.ts';
import { read, type Tensor, tensorOf } from '../../engine/tensors.ts';
import type { Architecture } from '../../formats/architecture.ts';
import { inferInBatches } from '../encoder/batches.ts';
import { type Encoder, meansOfRuns, packedRows } from '../encoder/encoder.ts';
import { type Head, headDropoutOf } from './head.ts';
import type { TextMaker } from './texts.ts';

/** Reads every token. */
export function labelAttentionHead(
  declare: Declare,
  name: string,
  architecture: Architecture,
  labelCount: number,
): Head {
  const { hidden_size: width, initializer_range: deviation } = architecture;
  const paths = [`heads.${name}.query`, `heads.${name}.output`];
  const query = declare(`${paths[0]}.weight`, [labelCount, width], normal(deviation));
  const output = new Dense(declare, paths[1], width, labelCount, deviation);
  return {
    paths,
    labelPaths: paths,
    apply(states, dropout, lengths) {
      const { rows, mask } = padded(lengths);
      /** [tokens, labels] to [texts, labels, longest]. */
      const byText = (values: Tensor): Tensor =>
        swapAxes(reshape(gatherRows(values, rows), [lengths.length, -1, labelCount]), 1, 2);
      const tokens = dropout(states, headDropoutOf(architecture));
      const attention = softmax(add(byText(matMul(tokens, query.value, { right: true })), mask));
      return reshape(sumLast(multiply(attention, byText(output.apply(tokens)))), [lengths.length, labelCount]);
    },
  };
}

/** The row of each text's tokens, up to the longest text's length, and a mask [texts, 1, longest] of the spare ones. */
function padded(lengths: number[]): { rows: number[]; mask: Tensor } {
  const places = range(Math.max(...lengths));
  const positions = lengths.map((length) => places.map((place) => (place < length ? place : 0)));
  const mask = lengths.flatMap((length) => places.map((place) => (place < length ? 0 : MASKED)));
  return { rows: packedRows(lengths, positions), mask: tensorOf(mask, [lengths.length, 1, places.length]) };
}

/** A unit vector for each label: the mean state of its name, less what all the names have in common. */
export async function labelVectors(encoder: Encoder, texts: TextMaker, labels: string[]): Promise<number[][]> {
  const vectors = await inferInBatches(
    labels.map((label) => texts.opening(label.replace(/_|->/g, ' '))),
    async (batch) => {
      const sequences = batch.map(({ ids }) => ids);
      const lengths = sequences.map(({ length }) => length);
      const values = await read(() => meansOfRuns(encoder.encode(sequences, { dropout: noDropout }), lengths));
      return rowsOf(values, batch.length);
    },
  );
  // A lone label has nothing to be told from.
  const common = vectors[0].map((_, axis) => (labels.length > 1 ? mean(vectors.map((vector) => vector[axis])) : 0));
  return vectors.map((vector) => {
    const own = Array.from(vector, (value, axis) => value - common[axis]);
    const norm = Math.hypot(...own) || 1;
    return own.map((value) => value / norm);
  });
}

/** The start of a head: each label's vector, and a bias that gives its share of the training rows. */
export function labelAttentionStart(vectors: number[][], shares: number[]): WeightSource {
  return (name) =>
    Float32Array.from(name.endsWith('.bias') ? shares.map((share) => Math.log(share / (1 - share))) : vectors.flat());
}

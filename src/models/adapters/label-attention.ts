// A head in which each label picks the tokens that it is judged on. With hₜ the state of token t:
//
//     αₜ = softmaxₜ(query · hₜ)      logit = Σ αₜ (output · hₜ) + bias
//
// A label's query and output both start as the encoder's vector for its name. So before any training, a label attends
// to words that mean what it says, which is most of what a rare label ever learns.
import { mean, rowsOf } from '../../collections.ts';
import { MASKED, softmax } from '../../engine/activations.ts';
import { noDropout } from '../../engine/dropout.ts';
import { Dense } from '../../engine/layers.ts';
import { add, gatherRows, matMul, multiply, reshape, sumLast, swapAxes, unitVectors } from '../../engine/ops.ts';
import { type Declare, normal, type WeightSource } from '../../engine/parameters.ts';
import { type OnDevice, program, readResults } from '../../engine/program.ts';
import { floats, integers, type Tensor } from '../../engine/tensor.ts';
import type { Architecture } from '../../formats/architecture.ts';
import { inferInBatches } from '../encoder/batches.ts';
import type { Encoder, EncoderBatch, StateLayout } from '../encoder/encoder.ts';
import { findHeadDropout } from '../encoder/family.ts';
import type { Sequence, Sizes } from '../encoder/packing.ts';
import { collatePooling, type Pooling, poolMeans } from '../encoder/pooling.ts';
import type { Head, TokenGrid } from './head.ts';
import type { TextMaker } from './texts.ts';

export function labelAttentionHead(
  declare: Declare,
  name: string,
  architecture: Architecture,
  labelCount: number,
): Head {
  const { hidden_size: width, initializer_range: deviation } = architecture;
  const paths = [`heads.${name}.query`, `heads.${name}.output`];
  const query = declare(`${paths[0]}.weight`, [labelCount, width], normal(deviation));
  const output = new Dense(declare, paths[1], width, labelCount, { deviation });
  return {
    outputs: labelCount,
    readsEveryToken: true,
    paths,
    labelPaths: paths,
    apply(states, dropout, grid) {
      const own = grid as OnDevice<TokenGrid>;
      const tokens = dropout(states, findHeadDropout(architecture));
      const attention = softmax(add(groupByText(matMul(tokens, query.value, { right: true }), own), own.mask));
      return reshape(sumLast(multiply(attention, groupByText(output.apply(tokens), own))), [-1, labelCount]);
    },
  };
}

/** The head of the probe, which probe-fitter.ts explains. */
export function probeHead(declare: Declare, name: string, architecture: Architecture, labelCount: number): Head {
  const attention = labelAttentionHead(declare, name, architecture, labelCount);
  const path = `heads.${name}.context`;
  const shape = [labelCount, architecture.hidden_size];
  const context = declare(`${path}.weight`, shape, normal(architecture.initializer_range));
  const paths = [...attention.paths, path];
  return {
    outputs: labelCount,
    readsEveryToken: true,
    paths,
    labelPaths: paths,
    apply(states, dropout, grid) {
      const tokens = unitVectors(states);
      const own = grid as OnDevice<TokenGrid>;
      // The softmax of the mask weighs a text's own tokens equally.
      const means = sumLast(
        multiply(groupByText(matMul(tokens, context.value, { right: true }), own), softmax(own.mask)),
      );
      return add(attention.apply(tokens, dropout, grid), reshape(means, [-1, labelCount]));
    },
  };
}

/** From [tokens, labels] to [texts, labels, longest]. */
function groupByText(values: Tensor, { rows, mask }: OnDevice<TokenGrid>): Tensor {
  return swapAxes(reshape(gatherRows(values, rows), [mask.shape[0], -1, values.shape[1]]), 1, 2);
}

export function collateTokenGrid(sequences: Sequence[], { starts }: StateLayout, sizes?: Sizes): TokenGrid {
  const texts = sizes?.texts ?? sequences.length;
  const longest = sizes?.laneLength ?? Math.max(...sequences.map(({ ids }) => ids.length));
  const [rows, mask] = [new Int32Array(texts * longest), new Float32Array(texts * longest)];
  for (const [text, { ids }] of sequences.entries()) {
    rows.set(
      ids.map((_, position) => starts[text] + position),
      text * longest,
    );
    mask.fill(MASKED, text * longest + ids.length, (text + 1) * longest);
  }
  return { rows: integers(rows), mask: floats(mask, [texts, 1, longest]) };
}

/** A unit vector for each label: the mean state of its name, less what all the names have in common. */
export async function labelVectors(encoder: Encoder, texts: TextMaker, labels: string[]): Promise<number[][]> {
  const encode = program<{ tokens: EncoderBatch; pooling: Pooling }>('the encoder', encoder.weights, (batch) => [
    poolMeans(encoder.encode(batch.tokens, { dropout: noDropout }), batch.pooling),
  ]);
  const vectors = await inferInBatches(
    labels.map((label) => texts.opening(label)),
    (text) => text,
    async (batch, sizes) => {
      const { batch: tokens, layout } = encoder.collate(batch, sizes);
      const spans = batch.map(({ ids }, text) => ({ start: layout.starts[text], length: ids.length }));
      const [values] = await readResults(
        encode({ tokens, pooling: collatePooling(spans, layout.count, sizes?.texts) }),
      );
      return rowsOf(values, sizes?.texts ?? batch.length).slice(0, batch.length);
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

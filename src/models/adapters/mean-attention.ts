import { range } from '../../collections.ts';
import { noDropout } from '../../engine/dropout.ts';
import { concat, matMul } from '../../engine/ops.ts';
import { program, readResults } from '../../engine/program.ts';
import { dispose, floats, type HostArray, type Tensor } from '../../engine/tensor.ts';
import { inferInBatches, type Watch } from '../encoder/batches.ts';
import type { EncoderBatch } from '../encoder/encoder.ts';
import { countTokens, type Sizes } from '../encoder/packing.ts';
import type { Fusion } from './fusion.ts';
import type { Tagger, Tokens } from './tagger.ts';

/** A fusion's attention, as a mean over every token of the texts. Indexed by module and adapter. */
export async function meanAttention(
  { encoder, weights, spec }: Tagger,
  fusion: Fusion,
  texts: Tokens[],
  watch?: Watch,
): Promise<number[][]> {
  const sumOverTokens = program<{ tokens: EncoderBatch; isReal: HostArray }>(
    "the fusion's attention",
    weights,
    (batch) => {
      const observed: Tensor[] = [];
      const hook = fusion.hook(noDropout, (attention) => observed.push(attention.retain()));
      encoder.encode(batch.tokens, { dropout: noDropout, hook });
      const sums = matMul(batch.isReal, concat(observed, 1));
      dispose(observed);
      return [sums];
    },
  );

  const adapters = spec.adapters.length;
  const totals = new Float64Array(fusion.modules.size * adapters);
  async function accumulate(batch: Tokens[], sizes?: Sizes): Promise<Tokens[]> {
    const { batch: tokens, layout } = encoder.collate(batch, sizes);
    const isReal = new Float32Array(layout.count);
    for (const [index, start] of layout.starts.entries()) isReal.fill(1, start, start + batch[index].ids.length);
    const [sums] = await readResults(sumOverTokens({ tokens, isReal: floats(isReal, [1, layout.count]) }));
    for (const [index, value] of sums.entries()) totals[index] += value;
    return batch;
  }
  await inferInBatches(texts, ({ ids }) => ({ ids }), accumulate, watch);
  const tokenCount = countTokens(texts);
  return range(fusion.modules.size).map((module) =>
    range(adapters).map((at) => totals[module * adapters + at] / tokenCount),
  );
}

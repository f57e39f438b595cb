// MPNet (Song et al., arXiv 2004.09297). Besides learned positions, each head adds a learned bias to its scores, which
// depends on how far the key is from the query. All layers share it.
import { z } from 'zod';
import { range } from '../../../collections.ts';
import { add, atLeast, matMul, multiply, reshape } from '../../../engine/ops.ts';
import { type Declare, normal } from '../../../engine/parameters.ts';
import { floats, scope, type Tensor } from '../../../engine/tensor.ts';
import type { Architecture } from '../../../formats/architecture.ts';
import type { Lanes } from '../attention.ts';
import { activation, type Family, usualKeys } from '../family.ts';
import {
  type Biases,
  buildFirstTokenHead,
  buildLearnedPositions,
  buildPostNormLayer,
  type LayerNames,
} from '../post-norm.ts';

// transformers fixes these three, whatever config.json says.
const FIRST_POSITION = 2;
const BUCKETS = 32;
const MAX_DISTANCE = 128;

const schema = z.looseObject({
  model_type: z.string(),
  ...usualKeys,
  hidden_act: activation,
  relative_attention_num_buckets: z.literal(BUCKETS).default(BUCKETS),
});

const NAMES: LayerNames = {
  projections: ['q', 'k', 'v'].map((name) => `attention.attn.${name}`),
  attention: { dense: 'attention.attn.o', norm: 'attention.LayerNorm', site: 'attention' },
  intermediate: 'intermediate.dense',
  feedForward: { dense: 'output.dense', norm: 'output.LayerNorm', site: 'output' },
};

export const mpnet: Family<z.infer<typeof schema>, Biases> = {
  name: 'MPNet',
  type: 'mpnet',
  schema,
  findMaxLength: (config) => config.max_position_embeddings - FIRST_POSITION,

  prefix: 'mpnet',
  words: 'embeddings.word_embeddings',
  layers: 'encoder.layer',
  sites: { attention: NAMES.attention.site, feedForward: NAMES.feedForward.site },

  buildTrunk(declare, frozen, config) {
    const { embed } = buildLearnedPositions(frozen, 'mpnet.embeddings', config, { firstPosition: FIRST_POSITION });
    const findBias = buildRelativeBias(declare, config);
    return { embed, share: (tiers) => tiers.map((lanes) => scope(() => add(findBias(lanes), lanes.mask))) };
  },
  buildLayer: (declare, path, config) => buildPostNormLayer(declare, path, config, NAMES),

  buildTextHead: (declare, config) =>
    buildFirstTokenHead(declare, config, {
      hidden: 'classifier.dense',
      output: 'classifier.out_proj',
      inputDropout: config.hidden_dropout_prob,
      hiddenDropout: config.hidden_dropout_prob,
    }),
};

/** Gives [heads, 1, length, length]. A bucket is a range of offsets, so comparisons can do the looking up. */
function buildRelativeBias(declare: Declare, config: Architecture): (lanes: Lanes) => Tensor {
  const { num_attention_heads: heads, initializer_range: deviation, max_position_embeddings: longest } = config;
  const name = 'mpnet.encoder.relative_attention_bias.weight';
  const table = declare(name, [BUCKETS, heads], normal(deviation), { decays: false });
  const offsets = range(2 * longest + 1).map((index) => index - longest);
  const members = Map.groupBy(offsets, findBucket);
  // An empty bucket has its lowest offset above its highest.
  const lowest = declare.constant(floats(range(BUCKETS).map((bucket) => members.get(bucket)?.[0] ?? 1)));
  const highest = declare.constant(floats(range(BUCKETS).map((bucket) => members.get(bucket)?.at(-1) ?? 0)));
  return (lanes) => {
    const length = lanes.mask.shape[1];
    const pairs = reshape(lanes.measureOffsets(), [-1, 1]);
    const inBucket = multiply(atLeast(pairs, lowest()), atLeast(highest(), pairs));
    return reshape(matMul(table.value, inBucket, { left: true, right: true }), [heads, 1, length, length]);
  };
}

/** T5's buckets. Half are for each direction: of those, half hold one distance each, and the rest widen logarithmically. */
function findBucket(offset: number): number {
  const [half, exact, distance] = [BUCKETS / 2, BUCKETS / 4, Math.abs(offset)];
  const far = exact + Math.floor((Math.log2(distance / exact) / Math.log2(MAX_DISTANCE / exact)) * (half - exact));
  return (offset > 0 ? half : 0) + (distance < exact ? distance : Math.min(far, half - 1));
}

// ModernBERT (Warner et al., arXiv 2412.13663), and its multilingual relative mmBERT. A norm comes before each sublayer,
// positions are rotary, most layers attend only within a window, the feed-forward block is GeGLU, and nothing has a bias.
import { z } from 'zod';
import { gelu } from '../../../engine/activations.ts';
import { LayerNorm, type Module, Projection } from '../../../engine/layers.ts';
import { add, atLeast, filled, multiply, split } from '../../../engine/ops.ts';
import type { Declare } from '../../../engine/parameters.ts';
import { scope, type Tensor } from '../../../engine/tensor.ts';
import { attend, type Lanes, maskExcept } from '../attention.ts';
import { activation, type Family, type Layer, rate, size, type Trunk, usualKeys } from '../family.ts';
import { buildRotations, type Rotation, rotate } from '../rotary.ts';

const off = z.literal(false).optional();
const rope = z
  .looseObject({ rope_type: z.literal('default').optional(), rope_theta: z.number().positive() })
  .optional();

const schema = z
  .looseObject({
    model_type: z.string(),
    ...usualKeys,
    max_position_embeddings: size.default(8192),
    norm_eps: z.number().default(1e-5),
    hidden_activation: activation,
    global_attn_every_n_layers: size.default(3),
    local_attention: size.default(128),
    global_rope_theta: z.number().positive().default(160_000),
    local_rope_theta: z.number().positive().nullable().default(10_000),
    rope_scaling: z.null().optional(),
    // transformers 5 writes these two in place of some of the above.
    layer_types: z.array(z.enum(['full_attention', 'sliding_attention'])).nullish(),
    rope_parameters: z.strictObject({ full_attention: rope, sliding_attention: rope }).nullish(),
    embedding_dropout: rate.default(0),
    attention_dropout: rate.default(0),
    mlp_dropout: rate.default(0),
    attention_bias: off,
    mlp_bias: off,
    norm_bias: off,
    classifier_bias: off,
    classifier_activation: activation,
    classifier_dropout: rate.default(0),
    classifier_pooling: z.enum(['cls', 'mean']).default('cls'),
  })
  .refine((own) => (own.hidden_size / own.num_attention_heads) % 2 === 0, {
    path: ['hidden_size'],
    error: 'rotary positions need an even size for each head',
  })
  .transform((own) => ({
    ...own,
    layer_norm_eps: own.norm_eps,
    hidden_dropout_prob: own.mlp_dropout,
    attention_probs_dropout_prob: own.attention_dropout,
  }));

type Config = z.infer<typeof schema>;

/** For the layers that attend to a whole sequence, and for those that attend within a window. */
type Shared = Record<'global' | 'local', { rotation: Rotation; biases?: Tensor[] }>;

const SITES = { attention: 'attention_adapters', feedForward: 'output_adapters' };

export const modernBert: Family<Config, Shared> = {
  name: 'ModernBERT',
  type: 'modernbert',
  schema,
  findMaxLength: (config) => config.max_position_embeddings,

  prefix: 'model',
  words: 'embeddings.tok_embeddings',
  layers: 'layers',
  sites: SITES,

  buildTrunk,
  buildLayer,

  buildTextHead(declare, config) {
    const head = buildPredictionHead(declare, config);
    return {
      pooling: config.classifier_pooling === 'mean' ? 'mean' : 'first',
      paths: ['head.dense', 'head.norm'],
      output: 'classifier',
      apply: (pooled, dropout) => dropout(head.apply(pooled), config.classifier_dropout),
    };
  },
  buildTokenHead: buildPredictionHead,
  pretrainedHead: 'head.',
};

function buildNorm(declare: Declare, path: string, config: Config): LayerNorm {
  return new LayerNorm(declare, path, config.hidden_size, config.layer_norm_eps, { bias: false });
}

function buildTrunk(declare: Declare, frozen: Declare, config: Config): Trunk<Shared> {
  const norm = buildNorm(frozen, 'model.embeddings.norm', config);
  const headSize = config.hidden_size / config.num_attention_heads;
  const globalBase = config.rope_parameters?.full_attention?.rope_theta ?? config.global_rope_theta;
  const localBase = config.rope_parameters?.sliding_attention?.rope_theta ?? config.local_rope_theta ?? globalBase;
  const [rotateGlobally, rotateLocally] = [globalBase, localBase].map((base) =>
    buildRotations(frozen, base, headSize, config.max_position_embeddings),
  );
  const reach = Math.floor(config.local_attention / 2);
  return {
    embed: (words, _, dropout) => dropout(norm.apply(words), config.embedding_dropout),
    share: (tiers, positions) => ({
      global: { rotation: rotateGlobally(positions) },
      local: { rotation: rotateLocally(positions), biases: tiers.map((lanes) => maskBeyond(reach, lanes)) },
    }),
    finalNorm: buildNorm(declare, 'model.final_norm', config),
  };
}

/** The tier's mask, which also hides the keys that are more than `reach` positions from their query. */
function maskBeyond(reach: number, lanes: Lanes): Tensor {
  return scope(() => {
    const offsets = lanes.measureOffsets();
    return add(lanes.mask, maskExcept(atLeast(filled([], reach ** 2), multiply(offsets, offsets))));
  });
}

function buildLayer(declare: Declare, path: string, config: Config, index: number): Layer<Shared> {
  const { hidden_size: width, intermediate_size: inner, initializer_range: deviation } = config;
  const project = (name: string, inputs: number, outputs: number): Projection =>
    new Projection(declare, `${path}.${name}`, inputs, outputs, { deviation, mixed: true });
  // The embeddings end with a norm, so the first layer needs none.
  const attentionNorm: Module = index === 0 ? { apply: (x) => x } : buildNorm(declare, `${path}.attn_norm`, config);
  const [projections, attentionOutput] = [project('attn.Wqkv', width, 3 * width), project('attn.Wo', width, width)];
  const feedForwardNorm = buildNorm(declare, `${path}.mlp_norm`, config);
  const [expand, contract] = [project('mlp.Wi', width, 2 * inner), project('mlp.Wo', inner, width)];

  const type = config.layer_types?.at(index);
  const isGlobal = type ? type === 'full_attention' : index % config.global_attn_every_n_layers === 0;
  const settings = { heads: config.num_attention_heads, dropoutRate: config.attention_probs_dropout_prob };
  return {
    attend(x, tiers, shared, dropout) {
      const { rotation, biases } = isGlobal ? shared.global : shared.local;
      const rotated = scope(() => rotate(projections.apply(attentionNorm.apply(x)), rotation));
      return attend(rotated, tiers, dropout, { ...settings, biases });
    },
    finish(x, context, { dropout, hook }) {
      function addResidual(site: string, output: Tensor, input: Tensor, norm: Module): Tensor {
        const sum = add(output, input);
        return hook?.({ path: `${path}.${site}`, output, sum, norm }) ?? sum;
      }
      const attended = scope(() =>
        addResidual(SITES.attention, dropout(attentionOutput.apply(context), settings.dropoutRate), x, attentionNorm),
      );
      const gated = scope(() => {
        const [input, gate] = split(expand.apply(feedForwardNorm.apply(attended)), [inner, inner], 1);
        return dropout(multiply(gelu(input), gate), config.hidden_dropout_prob);
      });
      return addResidual(SITES.feedForward, contract.apply(gated), attended, feedForwardNorm);
    },
  };
}

/** LayerNorm(gelu(dense(x))) */
function buildPredictionHead(declare: Declare, config: Config): Module {
  const { hidden_size: width, initializer_range: deviation } = config;
  const dense = new Projection(declare, 'head.dense', width, width, { deviation });
  const norm = buildNorm(declare, 'head.norm', config);
  return { apply: (x) => norm.apply(gelu(dense.apply(x))) };
}

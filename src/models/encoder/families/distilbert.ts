// DistilBERT (Sanh et al., arXiv 1910.01108): BERT without token types, and with its own name for everything.
import { z } from 'zod';
import { relu } from '../../../engine/activations.ts';
import { activation, type Family, rate, size, usualKeys } from '../family.ts';
import {
  type Biases,
  buildFirstTokenHead,
  buildLearnedPositions,
  buildPostNormLayer,
  type LayerNames,
} from '../post-norm.ts';

const schema = z
  .looseObject({
    model_type: z.string(),
    vocab_size: size,
    dim: size,
    n_layers: size,
    n_heads: size,
    hidden_dim: size,
    max_position_embeddings: usualKeys.max_position_embeddings,
    activation,
    dropout: rate.default(0.1),
    attention_dropout: rate.default(0.1),
    seq_classif_dropout: rate.default(0.2),
    initializer_range: usualKeys.initializer_range,
  })
  .transform((own) => ({
    ...own,
    hidden_size: own.dim,
    num_hidden_layers: own.n_layers,
    num_attention_heads: own.n_heads,
    intermediate_size: own.hidden_dim,
    layer_norm_eps: 1e-12,
    hidden_dropout_prob: own.dropout,
    attention_probs_dropout_prob: own.attention_dropout,
    classifier_dropout: own.seq_classif_dropout,
  }));

const NAMES: LayerNames = {
  projections: ['q', 'k', 'v'].map((name) => `attention.${name}_lin`),
  attention: { dense: 'attention.out_lin', norm: 'sa_layer_norm', site: 'attention_adapters' },
  intermediate: 'ffn.lin1',
  feedForward: { dense: 'ffn.lin2', norm: 'output_layer_norm', site: 'output_adapters' },
};

export const distilBert: Family<z.infer<typeof schema>, Biases> = {
  name: 'DistilBERT',
  type: 'distilbert',
  schema,
  findMaxLength: (config) => config.max_position_embeddings,

  prefix: 'distilbert',
  words: 'embeddings.word_embeddings',
  layers: 'transformer.layer',
  sites: { attention: NAMES.attention.site, feedForward: NAMES.feedForward.site },
  libraryModel: 'DistilBertAdapterModel',

  buildTrunk: (_, frozen, config) => buildLearnedPositions(frozen, 'distilbert.embeddings', config),
  // No dropout follows its attention.
  buildLayer: (declare, path, config) => buildPostNormLayer(declare, path, config, NAMES, 0),

  buildTextHead: (declare, config) =>
    buildFirstTokenHead(declare, config, {
      hidden: 'pre_classifier',
      output: 'classifier',
      inputDropout: 0,
      hiddenDropout: config.classifier_dropout,
      activate: relu,
    }),
};

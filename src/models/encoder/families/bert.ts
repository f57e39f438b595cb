// BERT (Devlin et al., arXiv 1810.04805). MiniLM and E5 are of this family.
import { z } from 'zod';
import { activation, type Family, findHeadDropout, size, usualKeys } from '../family.ts';
import {
  type Biases,
  buildFirstTokenHead,
  buildLearnedPositions,
  buildPostNormLayer,
  type LayerNames,
} from '../post-norm.ts';

const schema = z.looseObject({
  model_type: z.string(),
  ...usualKeys,
  type_vocab_size: size.default(2),
  pad_token_id: z.int().nullish(),
  hidden_act: activation,
  position_embedding_type: z.literal('absolute').default('absolute'),
  is_decoder: z.literal(false).optional(),
});

export type BertConfig = z.infer<typeof schema>;

const NAMES: LayerNames = {
  projections: ['query', 'key', 'value'].map((name) => `attention.self.${name}`),
  attention: { dense: 'attention.output.dense', norm: 'attention.output.LayerNorm', site: 'attention.output' },
  intermediate: 'intermediate.dense',
  feedForward: { dense: 'output.dense', norm: 'output.LayerNorm', site: 'output' },
};

const POOLER = 'bert.pooler.dense';

export const bert: Family<BertConfig, Biases> = {
  name: 'BERT',
  type: 'bert',
  schema,
  findMaxLength: (config) => config.max_position_embeddings,

  prefix: 'bert',
  words: 'embeddings.word_embeddings',
  layers: 'encoder.layer',
  sites: { attention: NAMES.attention.site, feedForward: NAMES.feedForward.site },
  libraryModel: 'BertAdapterModel',

  buildTrunk: (_, frozen, config) =>
    buildLearnedPositions(frozen, 'bert.embeddings', config, { tokenTypes: config.type_vocab_size }),
  buildLayer: (declare, path, config) => buildPostNormLayer(declare, path, config, NAMES),

  buildTextHead: (declare, config) =>
    buildFirstTokenHead(declare, config, {
      hidden: POOLER,
      output: 'classifier',
      inputDropout: 0,
      hiddenDropout: findHeadDropout(config),
    }),
  pretrainedHead: POOLER,
};

// RoBERTa (Liu et al., arXiv 1907.11692) and XLM-R. They have BERT's layers, with other positions and another head.
import { type Family, findHeadDropout } from '../family.ts';
import { type Biases, buildFirstTokenHead, buildLearnedPositions } from '../post-norm.ts';
import { type BertConfig, bert } from './bert.ts';

/** Positions are counted from one past the padding id. */
function findFirstPosition(config: BertConfig): number {
  return (config.pad_token_id ?? 1) + 1;
}

export const roberta: Family<BertConfig, Biases> = {
  ...bert,
  name: 'RoBERTa',
  type: 'roberta',
  findMaxLength: (config) => config.max_position_embeddings - findFirstPosition(config),

  prefix: 'roberta',
  libraryModel: 'RobertaAdapterModel',

  buildTrunk: (_, frozen, config) =>
    buildLearnedPositions(frozen, 'roberta.embeddings', config, {
      firstPosition: findFirstPosition(config),
      tokenTypes: config.type_vocab_size,
    }),

  buildTextHead: (declare, config) =>
    buildFirstTokenHead(declare, config, {
      hidden: 'classifier.dense',
      output: 'classifier.out_proj',
      inputDropout: findHeadDropout(config),
      hiddenDropout: findHeadDropout(config),
    }),
  pretrainedHead: undefined,
};

export const xlmRoberta: Family<BertConfig, Biases> = {
  ...roberta,
  name: 'XLM-R',
  type: 'xlm-roberta',
  libraryModel: 'XLMRobertaAdapterModel',
};

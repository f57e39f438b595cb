import { tanh } from '../../engine/activations.ts';
import type { Dropout } from '../../engine/dropout.ts';
import { Dense } from '../../engine/layers.ts';
import type { Declare } from '../../engine/parameters.ts';
import type { Tensor } from '../../engine/tensors.ts';
import { type Architecture, familyOf } from '../encoder/architecture.ts';

/** Heads differ only in their names and their dropout. */
export interface HeadLayout {
  hidden: string;
  output: string;
  inputDropout: number;
  hiddenDropout: number;
}

export const BERT_POOLER = 'bert.pooler.dense';

function dropoutOf(architecture: Architecture): number {
  return architecture.classifier_dropout ?? architecture.hidden_dropout_prob;
}

/** The `adapters` library's classification head. */
export function adapterHead(name: string, architecture: Architecture): HeadLayout {
  const rate = dropoutOf(architecture);
  return { hidden: `heads.${name}.1`, output: `heads.${name}.4`, inputDropout: rate, hiddenDropout: rate };
}

/** The head of transformers' `…ForSequenceClassification`. BERT's starts with the pretrained pooler. */
export function stockHead(architecture: Architecture): HeadLayout {
  const rate = dropoutOf(architecture);
  return familyOf(architecture) === 'bert'
    ? { hidden: BERT_POOLER, output: 'classifier', inputDropout: 0, hiddenDropout: rate }
    : { hidden: 'classifier.dense', output: 'classifier.out_proj', inputDropout: rate, hiddenDropout: rate };
}

/** From the first token's state to a logit for each label. */
export class Head {
  private readonly hidden: Dense;
  private readonly output: Dense;

  constructor(
    declare: Declare,
    private readonly layout: HeadLayout,
    { hidden_size: width, initializer_range: deviation }: Architecture,
    labelCount: number,
  ) {
    this.hidden = new Dense(declare, layout.hidden, width, width, deviation);
    this.output = new Dense(declare, layout.output, width, labelCount, deviation);
  }

  apply(states: Tensor, dropout: Dropout): Tensor {
    const hidden = tanh(this.hidden.apply(dropout(states, this.layout.inputDropout)));
    return this.output.apply(dropout(hidden, this.layout.hiddenDropout));
  }
}

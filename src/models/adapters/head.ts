// From the encoder's last states to a logit for each label of a category.
import { roundUp } from '../../collections.ts';
import { tanh } from '../../engine/activations.ts';
import { backend } from '../../engine/backend.ts';
import type { Dropout } from '../../engine/dropout.ts';
import { Dense, LayerNorm } from '../../engine/layers.ts';
import type { Declare } from '../../engine/parameters.ts';
import type { OnDevice } from '../../engine/program.ts';
import type { HostArray, Tensor } from '../../engine/tensor.ts';
import type { Architecture } from '../../formats/architecture.ts';
import { parameterPrefix } from '../encoder/bert.ts';

/** The states of each text side by side, for heads that read every token. */
export interface TokenGrid {
  /** [texts × longest]: the state at each place. */
  rows: HostArray;
  /** [texts, 1, longest]: MASKED past a text's end, else 0. */
  mask: HostArray;
}

export interface Head {
  /** One for each label, and perhaps spare ones after those. */
  readonly outputs: number;
  /** The paths of its layers. */
  readonly paths: string[];
  /** Those that have a row for each label. */
  readonly labelPaths: string[];
  /** Gives [texts, outputs]. */
  apply(states: Tensor, dropout: Dropout, grid?: OnDevice<TokenGrid>): Tensor;
}

/** Two-layer heads differ only in their names and their dropout. */
export interface HeadLayout {
  hidden: string;
  output: string;
  inputDropout: number;
  hiddenDropout: number;
}

/** A compiled head has a multiple of this many outputs, so that the taggers of all categories share their programs. */
const OUTPUT_STEP = 64;

export const BERT_POOLER = 'bert.pooler.dense';

export function headDropout(architecture: Architecture): number {
  return architecture.classifier_dropout ?? architecture.hidden_dropout_prob;
}

/** The `adapters` library's classification head. */
export function adapterHead(name: string, architecture: Architecture): HeadLayout {
  const rate = headDropout(architecture);
  return { hidden: `heads.${name}.1`, output: `heads.${name}.4`, inputDropout: rate, hiddenDropout: rate };
}

/** The head of transformers' `…ForSequenceClassification`. BERT's starts with the pretrained pooler. */
export function stockHead(architecture: Architecture): HeadLayout {
  const rate = headDropout(architecture);
  return parameterPrefix(architecture) === 'bert'
    ? { hidden: BERT_POOLER, output: 'classifier', inputDropout: 0, hiddenDropout: rate }
    : { hidden: 'classifier.dense', output: 'classifier.out_proj', inputDropout: rate, hiddenDropout: rate };
}

/** Reads the first token. */
export function twoLayerHead(
  declare: Declare,
  layout: HeadLayout,
  { hidden_size: width, initializer_range: deviation }: Architecture,
  labelCount: number,
): Head {
  const hidden = new Dense(declare, layout.hidden, width, width, { deviation });
  const outputs = backend.compile ? roundUp(labelCount, OUTPUT_STEP) : labelCount;
  const output = new Dense(declare, layout.output, width, labelCount, {
    deviation,
    spareOutputs: outputs - labelCount,
  });
  return {
    outputs,
    paths: [layout.hidden, layout.output],
    labelPaths: [layout.output],
    apply: (states, dropout) =>
      output.apply(dropout(tanh(hidden.apply(dropout(states, layout.inputDropout))), layout.hiddenDropout)),
  };
}

/** Reads the first token of a branch, after `branchEnd`. */
export function linearHead(declare: Declare, name: string, architecture: Architecture, labelCount: number): Head {
  const path = `heads.${name}.output`;
  const output = new Dense(declare, path, architecture.hidden_size, labelCount, {
    deviation: architecture.initializer_range,
  });
  return { outputs: labelCount, paths: [path], labelPaths: [path], apply: (states) => output.apply(states) };
}

const BRANCH_DROPOUT = 0.2;
/** PyTorch's default. */
const BRANCH_EPSILON = 1e-5;

/** What the heads of one branch share. */
export function branchEnd(
  declare: Declare,
  branch: string,
  width: number,
): (states: Tensor, dropout: Dropout) => Tensor {
  const norm = new LayerNorm(declare, `${branch}.LayerNorm`, width, BRANCH_EPSILON);
  return (states, dropout) => norm.apply(dropout(states, BRANCH_DROPOUT));
}

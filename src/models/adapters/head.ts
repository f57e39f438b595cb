// From the encoder's last states to a logit for each label of a category.
import { roundUp } from '../../collections.ts';
import { softmax } from '../../engine/activations.ts';
import { backend } from '../../engine/backend.ts';
import type { Dropout } from '../../engine/dropout.ts';
import { Dense, LayerNorm } from '../../engine/layers.ts';
import { gatherRows, matMul, reshape } from '../../engine/ops.ts';
import type { Declare } from '../../engine/parameters.ts';
import type { OnDevice } from '../../engine/program.ts';
import type { HostArray, Tensor } from '../../engine/tensor.ts';
import type { Architecture } from '../../formats/architecture.ts';
import { findHeadDropout, type TextHead } from '../encoder/family.ts';
import { findFamily } from '../encoder/known-families.ts';
import { buildFirstTokenHead } from '../encoder/post-norm.ts';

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
  /** If so, it is given a grid. If not, it is given only each text's first state. */
  readonly readsEveryToken?: boolean;
  /** The paths of its layers. */
  readonly paths: string[];
  /** Those that have a row for each label. */
  readonly labelPaths: string[];
  /** Gives [texts, outputs]. */
  apply(states: Tensor, dropout: Dropout, grid?: OnDevice<TokenGrid>): Tensor;
}

/** A compiled head has a multiple of this many outputs, so that the taggers of all categories share their programs. */
const OUTPUT_STEP = 64;

/** The `adapters` library's classification head. */
export function adapterHead(declare: Declare, name: string, architecture: Architecture, labelCount: number): Head {
  const rate = findHeadDropout(architecture);
  const layout = { hidden: `heads.${name}.1`, output: `heads.${name}.4`, inputDropout: rate, hiddenDropout: rate };
  return addOutputLayer(declare, buildFirstTokenHead(declare, architecture, layout), architecture, labelCount);
}

/** The head of transformers' `…ForSequenceClassification`. */
export function stockHead(declare: Declare, architecture: Architecture, labelCount: number): Head {
  const hidden = findFamily(architecture).buildTextHead(declare, architecture);
  return addOutputLayer(declare, hidden, architecture, labelCount);
}

function addOutputLayer(
  declare: Declare,
  hidden: TextHead,
  { hidden_size: width, initializer_range: deviation }: Architecture,
  labelCount: number,
): Head {
  const outputs = backend.compile ? roundUp(labelCount, OUTPUT_STEP) : labelCount;
  const output = new Dense(declare, hidden.output, width, labelCount, {
    deviation,
    spareOutputs: outputs - labelCount,
  });
  return {
    outputs,
    readsEveryToken: hidden.pooling === 'mean',
    paths: [...hidden.paths, hidden.output],
    labelPaths: [hidden.output],
    apply: (states, dropout, grid) => output.apply(hidden.apply(grid ? averageTokens(states, grid) : states, dropout)),
  };
}

/** [texts, width]. The softmax of the mask weighs a text's own tokens equally. */
function averageTokens(states: Tensor, { rows, mask }: OnDevice<TokenGrid>): Tensor {
  const [texts, , longest] = mask.shape;
  const width = states.shape[1];
  return reshape(matMul(softmax(mask), reshape(gatherRows(states, rows), [texts, longest, width])), [texts, width]);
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

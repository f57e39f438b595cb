// Fits one label's row of the probe's head, on the host. With the encoder and the attention fixed, that is a logistic
// regression, which takes so little time that it can be cross-validated.
import { argMax, mean, sum } from '../../collections.ts';
import type { Random } from '../../engine/random.ts';
import { addScaled, dot, fitLogisticRegression, logit, sigmoid } from './logistic-regression.ts';
import { DEFAULT_THRESHOLD } from './thresholds.ts';

/** The states of a passage's tokens, each of unit length, and their mean. */
export interface EncodedPassage {
  tokens: Float32Array[];
  mean: Float32Array;
}

/** How well labels' names match texts that are about none of them. Matches are measured against this. */
export interface Background {
  mean: number;
  deviation: number;
}

export interface Label {
  /** The unit vector of its name. */
  name: Float32Array;
  /** The number of labels in its category. */
  categorySize: number;
}

export interface FoldedRow {
  /** At least one. */
  passages: EncodedPassage[];
  /** 0 or 1. */
  target: number;
  fold: number;
}

export interface LabelWeights {
  query: Float32Array;
  output: Float32Array;
  context: Float32Array;
  bias: number;
}

/** Scales the cosines that attention compares, so that it rests on the few tokens that are nearest to the name. */
const SHARPNESS = 25;
/** The logit that one deviation of the match is worth before any row is seen. */
const SLOPE = 0.5;
/** The prior standard deviation of what each part adds to the logit. For the match, that is for each deviation. */
const PRIOR = { attended: 1.2, mean: 1.6, match: 0.35, bias: 1.5 };
/** Keeps a few rows that are much alike from magnifying their differences. */
const LEAST_SPREAD = 0.2;

export function measureBackground(names: Float32Array[], passages: EncodedPassage[]): Background {
  const matches = names.flatMap((name) => passages.map((passage) => dot(attend(passage, toQuery(name)), name)));
  const centre = mean(matches);
  return { mean: centre, deviation: Math.sqrt(mean(matches.map((match) => (match - centre) ** 2))) };
}

/** Gives the weights from all rows, and each row's probability from the rows of the other folds. */
export function fitLabel(
  label: Label,
  background: Background,
  rows: FoldedRow[],
  random: Random,
): { weights: LabelWeights; heldOut: number[] } {
  const { name } = label;
  const query = toQuery(name);
  const described = rows.map(({ passages }) =>
    passages.map((passage) => {
      const attended = attend(passage, query);
      return { attended, mean: passage.mean, match: (dot(attended, name) - background.mean) / background.deviation };
    }),
  );
  // A long text is learned from the passage that is most like the label.
  const chosen = described.map((own) => own[argMax(own.map(({ match }) => match))]);
  const features = new Features(chosen, name.length);
  const priorBias = logit(DEFAULT_THRESHOLD) - SLOPE * chooseRequiredMatch(label);
  const observations = chosen.map((passage, row) => ({
    features: features.standardise(passage),
    offset: priorBias + SLOPE * passage.match,
    target: rows[row].target,
  }));

  function fitOn(isUsed: (row: number) => boolean): LabelWeights {
    const used = observations.filter((_, row) => isUsed(row));
    const learned = features.restore(fitLogisticRegression(used, features.length, random));
    // The match is itself a product with the attended state, so it folds into the output.
    const slope = (SLOPE + learned.match) / background.deviation;
    addScaled(learned.attended, name, slope);
    return {
      query,
      output: learned.attended,
      context: learned.mean,
      bias: priorBias + learned.bias - slope * background.mean,
    };
  }

  const folds = new Set(rows.map(({ fold }) => fold));
  const byFold = new Map([...folds].map((fold) => [fold, fitOn((row) => rows[row].fold !== fold)]));
  const heldOut = rows.map(({ fold }, row) => {
    const { output, context, bias } = byFold.get(fold) as LabelWeights;
    const logits = described[row].map((passage) => dot(output, passage.attended) + dot(context, passage.mean) + bias);
    return sigmoid(logits[argMax(logits)]);
  });
  return { weights: fitOn(() => true), heldOut };
}

/**
 * The match, in deviations, at which a label is given when no row has been seen. Labels that are one of many tend to be
 * rarer, and need more. The figures were chosen on the validation rows of the Disaster Response Messages.
 */
function chooseRequiredMatch({ categorySize }: Label): number {
  return 4.25 + 1.4 * Math.log(Math.min(Math.max(categorySize, 4), 16) / 8);
}

function toQuery(name: Float32Array): Float32Array {
  return name.map((value) => SHARPNESS * value);
}

export function attend({ tokens }: EncodedPassage, query: Float32Array): Float32Array {
  // Cosines are at most 1, so this cannot overflow.
  const weights = tokens.map((token) => Math.exp(dot(token, query)));
  const total = sum(weights);
  const attended = new Float32Array(query.length);
  for (const [index, token] of tokens.entries()) addScaled(attended, token, weights[index] / total);
  return attended;
}

export function averageVectors(vectors: Float32Array[], width: number): Float32Array {
  const average = new Float32Array(width);
  for (const vector of vectors) addScaled(average, vector, 1 / vectors.length);
  return average;
}

interface Description {
  attended: Float32Array;
  mean: Float32Array;
  match: number;
}

/** Centres and scales the parts of a description, so that a unit penalty on their weights is `PRIOR` on any encoder. */
class Features {
  readonly length: number;
  private readonly vectors: { part: 'attended' | 'mean'; centre: Float32Array; scale: number }[];
  private readonly meanMatch: number;

  constructor(descriptions: Description[], width: number) {
    const count = descriptions.length || 1;
    this.length = 2 * width + 2;
    this.meanMatch = sum(descriptions.map(({ match }) => match)) / count;
    this.vectors = (['attended', 'mean'] as const).map((part) => {
      const own = descriptions.map((description) => description[part]);
      const centre = averageVectors(own, width);
      const variance = sum(own.map((vector) => dot(vector, vector))) / count - dot(centre, centre);
      return { part, centre, scale: PRIOR[part] / Math.sqrt(Math.max(variance, LEAST_SPREAD ** 2)) };
    });
  }

  standardise(description: Description): Float32Array {
    const features = new Float32Array(this.length);
    for (const [index, { part, centre, scale }] of this.vectors.entries()) {
      const own = features.subarray(index * centre.length, (index + 1) * centre.length);
      addScaled(own, description[part], scale);
      addScaled(own, centre, -scale);
    }
    features.set([PRIOR.match * (description.match - this.meanMatch), PRIOR.bias], this.length - 2);
    return features;
  }

  /** From the weights of standardised features to those of a description as it is. */
  restore(weights: Float32Array): Description & { bias: number } {
    const [attended, mean] = this.vectors.map(({ centre, scale }, index) =>
      weights.slice(index * centre.length, (index + 1) * centre.length).map((weight) => weight * scale),
    );
    const match = PRIOR.match * weights[this.length - 2];
    const atCentre = dot(attended, this.vectors[0].centre) + dot(mean, this.vectors[1].centre) + match * this.meanMatch;
    return { attended, mean, match, bias: PRIOR.bias * weights[this.length - 1] - atCentre };
  }
}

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

/** Scales the cosines that attention compares, so that it rests on the few tokens that are nearest to the label. */
const SHARPNESS = 30;
/** The logit that one deviation of the match is worth. */
const SLOPE = 0.5;
/** The prior standard deviation of what each part adds to the logit. */
const PRIOR = { attended: 0.9, mean: 1.3, bias: 1.5 };
/** How far the rows that have a label can move its vector, and how many of them move it half as far. */
const FEEDBACK = { weight: 4, rows: 20 };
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
  const byName = describeRows(rows, label.name);
  const slope = SLOPE / background.deviation;
  const priorBias = logit(DEFAULT_THRESHOLD) - SLOPE * chooseRequiredMatch(label) - slope * background.mean;

  function fitOn(isUsed: (row: number) => boolean): LabelWeights {
    const pickUsed = <Item>(items: Item[]): Item[] => items.filter((_, row) => isUsed(row));
    const vector = moveTowardsRows(label.name, pickUsed(byName));
    const described = describeRows(pickUsed(rows), vector);
    const features = new Features(described, vector.length);
    const observations = described.map((row) => ({
      features: features.standardise(row),
      offset: priorBias + slope * row.match,
      target: row.target,
    }));
    const learned = features.restore(fitLogisticRegression(observations, features.length, random));
    // The match is itself a product with the attended state, so it folds into the output.
    addScaled(learned.attended, vector, slope);
    return { query: toQuery(vector), output: learned.attended, context: learned.mean, bias: priorBias + learned.bias };
  }

  const folds = new Set(rows.map(({ fold }) => fold));
  const byFold = new Map([...folds].map((fold) => [fold, fitOn((row) => rows[row].fold !== fold)]));
  const heldOut = rows.map(({ fold, passages }) => predictLabel(byFold.get(fold) as LabelWeights, passages));
  return { weights: fitOn(() => true), heldOut };
}

/** What the probe's head gives a text. */
function predictLabel({ query, output, context, bias }: LabelWeights, passages: EncodedPassage[]): number {
  const logits = passages.map((passage) => dot(output, attend(passage, query)) + dot(context, passage.mean) + bias);
  return sigmoid(logits[argMax(logits)]);
}

/** A long text is learned from the passage that is most like the label. */
function describeRows(rows: FoldedRow[], vector: Float32Array): DescribedRow[] {
  const query = toQuery(vector);
  return rows.map(({ passages, target }) => {
    const attended = passages.map((passage) => attend(passage, query));
    const matches = attended.map((state) => dot(state, vector));
    const best = argMax(matches);
    return { attended: attended[best], mean: passages[best].mean, match: matches[best], target };
  });
}

/** Rocchio's relevance feedback. It finds the words of a label whose name says little, such as "aid related". */
function moveTowardsRows(name: Float32Array, rows: DescribedRow[]): Float32Array {
  const positives = sum(rows.map(({ target }) => target));
  const step = FEEDBACK.weight / (positives + FEEDBACK.rows);
  const moved = name.slice();
  for (const { attended, target } of rows) addScaled(moved, attended, step * (target - positives / rows.length));
  return scaleToUnit(moved);
}

/**
 * The match, in deviations, at which a label is given when no row has been seen. Labels that are one of many tend to be
 * rarer, and need more. The figures were chosen on the validation rows of the Disaster Response Messages.
 */
function chooseRequiredMatch({ categorySize }: Label): number {
  return 4.25 + 1.4 * Math.log(Math.min(Math.max(categorySize, 4), 16) / 8);
}

function toQuery(vector: Float32Array): Float32Array {
  return vector.map((value) => SHARPNESS * value);
}

export function scaleToUnit(vector: Float32Array): Float32Array {
  const length = Math.sqrt(dot(vector, vector)) || 1;
  return vector.map((value) => value / length);
}

function attend({ tokens }: EncodedPassage, query: Float32Array): Float32Array {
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
}

interface DescribedRow extends Description {
  /** The product of `attended` and the label's vector. */
  match: number;
  target: number;
}

/** Centres and scales the parts of a description, so that a unit penalty on their weights is `PRIOR` on any encoder. */
class Features {
  readonly length: number;
  private readonly vectors: { part: 'attended' | 'mean'; centre: Float32Array; scale: number }[];

  constructor(descriptions: Description[], width: number) {
    const count = descriptions.length || 1;
    this.length = 2 * width + 1;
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
      const [values, start] = [description[part], index * centre.length];
      for (let axis = 0; axis < values.length; axis++) features[start + axis] = scale * (values[axis] - centre[axis]);
    }
    features[this.length - 1] = PRIOR.bias;
    return features;
  }

  /** From the weights of standardised features to those of a description as it is. */
  restore(weights: Float32Array): Description & { bias: number } {
    const [attended, mean] = this.vectors.map(({ centre, scale }, index) =>
      weights.slice(index * centre.length, (index + 1) * centre.length).map((weight) => weight * scale),
    );
    const atCentre = dot(attended, this.vectors[0].centre) + dot(mean, this.vectors[1].centre);
    return { attended, mean, bias: PRIOR.bias * weights[this.length - 1] - atCentre };
  }
}

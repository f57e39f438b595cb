// How well a fixed support set answers a labelled file. "none" is an answer like any other, but is not averaged in.
import { mean } from '../../collections.ts';
import { estimateShare, type Proportion } from './intervals.ts';
import { NONE } from './none.ts';

const CONFUSIONS_LISTED = 10;

export interface LabelledAnswer {
  /** Equal for the pairs of one sentence, whose answers are not independent. */
  sentence: string;
  actual: string;
  predicted: string;
}

/** A figure is absent where it would be 0 out of 0. */
export interface RelationScore {
  actual: number;
  predicted: number;
  precision?: Proportion;
  recall?: Proportion;
  f1?: Proportion;
}

export interface Confusion {
  actual: string;
  predicted: string;
  rows: number;
}

export interface SupportScore {
  rows: number;
  sentences: number;
  relations: Record<string, RelationScore>;
  none: RelationScore;
  /** Over all rows that hold or were given a relation. */
  micro: RelationScore;
  /** The mean over the relations that some row holds or was given. */
  macro_f1?: number;
  /** The commonest first. */
  confusions: Confusion[];
}

/** A pair gets one answer, so one that holds several relations is scored on the one that it was given, or else its first. */
export function keepOneRelation(answers: (LabelledAnswer & { pair: string })[]): LabelledAnswer[] {
  return [...Map.groupBy(answers, ({ pair }) => pair).values()].flatMap((own) => {
    const related = own.filter(({ actual }) => actual !== NONE);
    const scored = related.find(({ actual, predicted }) => actual === predicted) ?? related[0] ?? own[0];
    return own.filter(({ actual }) => actual === scored.actual);
  });
}

export function scoreAnswers(answers: LabelledAnswer[], relations: string[]): SupportScore {
  const bySentence = [...Map.groupBy(answers, ({ sentence }) => sentence).values()];
  const scores = relations.map((id) => scoreClass(bySentence, (relation) => relation === id));
  const f1s = scores.flatMap(({ f1 }) => f1?.value ?? []);
  const mistakes = answers.filter(({ actual, predicted }) => actual !== predicted);
  return {
    rows: answers.length,
    sentences: bySentence.length,
    relations: Object.fromEntries(relations.map((id, index) => [id, scores[index]])),
    none: scoreClass(bySentence, (relation) => relation === NONE),
    micro: scoreClass(bySentence, (relation) => relation !== NONE),
    macro_f1: f1s.length > 0 ? mean(f1s) : undefined,
    confusions: [...Map.groupBy(mistakes, ({ actual, predicted }) => JSON.stringify([actual, predicted])).values()]
      .map((own) => ({ actual: own[0].actual, predicted: own[0].predicted, rows: own.length }))
      .sort((a, b) => b.rows - a.rows)
      .slice(0, CONFUSIONS_LISTED),
  };
}

function scoreClass(bySentence: LabelledAnswer[][], includes: (relation: string) => boolean): RelationScore {
  const findHits = (side: 'actual' | 'predicted'): boolean[][] =>
    bySentence.map((own) =>
      own.filter((answer) => includes(answer[side])).map(({ actual, predicted }) => actual === predicted),
    );
  const [actual, predicted] = [findHits('actual'), findHits('predicted')];
  // F1 = 2J / (1 + J), where the Jaccard index J = TP / (TP + FN + FP) is a proportion and so has an interval.
  const jaccard = estimateShare(actual.map((own, index) => [...own, ...predicted[index].filter((isHit) => !isHit)]));
  const toF1 = (index: number): number => (2 * index) / (1 + index);
  return {
    actual: actual.flat().length,
    predicted: predicted.flat().length,
    precision: estimateShare(predicted),
    recall: estimateShare(actual),
    f1: jaccard && { value: toF1(jaccard.value), low: toF1(jaccard.low), high: toF1(jaccard.high) },
  };
}

// The answers that the commands print and the API returns.

export interface Tags {
  /** By category, the labels whose probability reaches their threshold. */
  labels: Record<string, string[]>;
  /** By category and label. */
  probabilities: Record<string, Record<string, number>>;
  /** Where they are asked for: by category and label, the words that each given label rests on, strongest first. */
  words?: Record<string, Record<string, string[]>>;
}

export interface RelationPrediction {
  /** The likeliest of the support set's relations; or `none`, from a model trained with `model.answers_none`. */
  relation: string;
  /** Only where the support set has examples of `none`: whether the model declined, rather than picked those. */
  declined?: boolean;
  /** By relation, given that one of them holds. They add up to 1. */
  probabilities: Record<string, number>;
  /** Only from a model that reads direction: the probability of the likeliest relation when `none` competes too. */
  score?: number;
}

/** A relation found in plain text. Positions count characters from 0, as Python does. */
export interface Triple {
  head: string;
  relation: string;
  tail: string;
  /** From 0 to 1: the probability of this relation, against the others and `none`. */
  score: number;
  sentence: string;
  /** In the text that was given. */
  sentence_start: number;
  /** In the sentence. */
  head_start: number;
  tail_start: number;
  /** Empty where the entity has no type. */
  head_type: string;
  tail_type: string;
}

export interface Extraction {
  triples: Triple[];
  /** The sentences that were left out for having too many entities or characters. */
  skipped: string[];
}

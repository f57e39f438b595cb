// The answers that the commands print and the API returns.

export interface Tags {
  /** By category, the labels whose probability reaches their threshold. */
  labels: Record<string, string[]>;
  /** By category and label. */
  probabilities: Record<string, Record<string, number>>;
  /** With `--explain`: by category and label, the words that each given label rests on, strongest first. */
  words?: Record<string, Record<string, string[]>>;
}

export interface RelationPrediction {
  /** The likeliest of the support set's relations; or `none`, from a model trained with `model.answers_none`. */
  relation: string;
  /** Only where the support set has examples of `none`: whether the model declined, rather than picked those. */
  declined?: boolean;
  /** By relation, given that one of them holds. They add up to 1. */
  probabilities: Record<string, number>;
}

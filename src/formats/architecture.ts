/**
 * An encoder's config.json, with transformers' defaults. These are the keys that every family has, under their usual
 * names. A family's own keys, and any others, lie beside them.
 */
export interface Architecture {
  model_type: string;
  vocab_size: number;
  hidden_size: number;
  num_hidden_layers: number;
  num_attention_heads: number;
  intermediate_size: number;
  max_position_embeddings: number;
  layer_norm_eps: number;
  hidden_dropout_prob: number;
  attention_probs_dropout_prob: number;
  classifier_dropout?: number | null;
  initializer_range: number;
  [key: string]: unknown;
}

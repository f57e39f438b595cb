import { join } from 'node:path';
import { z } from 'zod';
import { UserError } from '../errors.ts';
import { readJson } from '../files.ts';

/** What the encoder reads of a Hugging Face config.json, with transformers' defaults. Other keys pass through. */
const architectureSchema = z.looseObject({
  model_type: z.enum(['bert', 'roberta', 'xlm-roberta']).default('bert'),
  vocab_size: z.int().positive(),
  hidden_size: z.int().positive(),
  num_hidden_layers: z.int().positive(),
  num_attention_heads: z.int().positive(),
  intermediate_size: z.int().positive(),
  max_position_embeddings: z.int().positive().default(512),
  type_vocab_size: z.int().positive().default(2),
  pad_token_id: z.int().nullish(),
  hidden_act: z.literal('gelu').default('gelu'),
  position_embedding_type: z.literal('absolute').default('absolute'),
  is_decoder: z.literal(false).optional(),
  layer_norm_eps: z.number().default(1e-12),
  hidden_dropout_prob: z.number().default(0.1),
  attention_probs_dropout_prob: z.number().default(0.1),
  classifier_dropout: z.number().nullish(),
  initializer_range: z.number().default(0.02),
});

export type Architecture = z.infer<typeof architectureSchema>;

export function readArchitecture(folder: string): Architecture {
  const path = join(folder, 'config.json');
  const parsed = architectureSchema.safeParse(readJson(path));
  if (!parsed.success) {
    const [issue] = parsed.error.issues;
    throw new UserError(`${path}: ${issue.path.join('.')}: ${issue.message}. Use a BERT, RoBERTa or XLM-R encoder.`);
  }
  if (parsed.data.hidden_size % parsed.data.num_attention_heads !== 0) {
    throw new UserError(`${path}: hidden_size is not a multiple of num_attention_heads. Correct one of them.`);
  }
  return parsed.data;
}

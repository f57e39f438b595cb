import { z } from 'zod';
import {
  commonKeys,
  count,
  encoderSchema,
  evaluationKeys,
  overlay,
  path,
  share,
  splitSeed,
  TRAINING_DEFAULTS,
  type TrainingConfig,
  trainingSchema,
} from './common.ts';
import { instanceReadingSchema } from './reading.ts';

/** The paper's settings, and the released code's where the paper is silent. */
const RAPS_TRAINING: TrainingConfig = {
  steps: 30_000,
  batch_size: 4,
  learning_rate: 1e-5,
  warmup_steps: 300,
  clip_norm: 10,
  ...TRAINING_DEFAULTS,
  epsilon: 1e-6,
  bias_correction: false,
};

/** The defaults are the paper's method. */
export const rapsModelSchema = z.strictObject({
  prototype: z.enum(['attention', 'mean']).default('attention'),
  fusion: z.enum(['uas', 'cas', 'uam', 'cam', 'sum', 'none']).default('uas'),
  entities: z.enum(['markers', 'spans', 'brackets']).default('markers'),
  scores: z.enum(['dot', 'cosine', 'distance']).default('dot'),
  negatives: z.enum(['episode', 'batch', 'pairs']).default('episode'),
  made_up_relations: z.int().min(0).max(50).default(0),
  frozen_embeddings: z.boolean().default(false),
  encoder_dropout: z.boolean().default(true),
  description_dropout: z.number().min(0).max(1).default(0),
  /** The share of the starting encoder's weights that is mixed back in when training ends. */
  starting_share: z.number().min(0).lt(1).optional(),
  answers_none: z.boolean().default(false),
});

export const rapsSchema = z.strictObject({
  task: z.literal('raps'),
  ...commonKeys,
  encoder: encoderSchema.extend({ max_length: encoderSchema.shape.max_length.default(128) }),
  data: z.strictObject({
    train: path,
    validation: path.optional(),
    test: path.optional(),
    split: z.strictObject({ validation: share.default(0.2), seed: splitSeed }).prefault({}),
    relations: path.optional(),
    descriptions: z.boolean().default(true),
    ...instanceReadingSchema.shape,
  }),
  episodes: z
    .strictObject({ ways: z.int().min(2).default(5), shots: count.default(1), queries: count.default(1) })
    .prefault({}),
  model: rapsModelSchema
    .refine(({ negatives, entities }) => negatives !== 'pairs' || entities === 'brackets', {
      path: ['negatives'],
      error: 'pairs needs model.entities: brackets. With other marks, set it to batch',
    })
    .prefault({}),
  training: trainingSchema.prefault({}).transform((training) => overlay(RAPS_TRAINING, training)),
  evaluation: z
    .strictObject({
      every: count.default(1000),
      episodes: z.int().min(2).default(4000),
      /** The most of each relation that episodes are drawn from. */
      sentences: count.optional(),
      /** Apart from `seed`, so that runs with different seeds are scored on the same episodes. */
      seed: z.int().nonnegative().default(0),
      ...evaluationKeys,
    })
    .prefault({}),
});

export type RapsConfig = z.infer<typeof rapsSchema>;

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
  type Training,
  trainingSchema,
} from './common.ts';
import { instanceReadingSchema } from './reading.ts';

/** The paper's settings, and the released code's where the paper is silent. */
const RAPS_TRAINING: Training = {
  steps: 30_000,
  batch_size: 4,
  learning_rate: 1e-5,
  warmup_steps: 300,
  clip_norm: 10,
  ...TRAINING_DEFAULTS,
  epsilon: 1e-6,
  bias_correction: false,
};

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
  model: z
    .strictObject({
      prototype: z.enum(['attention', 'mean']).default('attention'),
      fusion: z.enum(['uas', 'cas', 'uam', 'cam', 'sum', 'none']).default('uas'),
      // These have no default here, so that the paper's method is described by the two keys above alone.
      entities: z.enum(['markers', 'spans']).optional(),
      scores: z.enum(['dot', 'cosine']).optional(),
      negatives: z.enum(['episode', 'batch']).optional(),
      frozen_embeddings: z.boolean().optional(),
      encoder_dropout: z.boolean().optional(),
      description_dropout: z.number().min(0).max(1).optional(),
      answers_none: z.boolean().optional(),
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

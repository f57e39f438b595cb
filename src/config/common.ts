import { z } from 'zod';

export const count = z.int().positive();
export const path = z.string().min(1);

/** Room for the first and last tokens, and for two marked entities. */
export const MIN_LENGTH = 8;

export const encoderSchema = z.strictObject({
  model: path,
  revision: z.string().optional(),
  weights: path.optional(),
  init: z.enum(['pretrained', 'random']).default('pretrained'),
  max_length: z.int().min(MIN_LENGTH),
  /** Goes before every text. By default, the one that the model declares. */
  prompt: z.string().optional(),
});

export type EncoderConfig = z.infer<typeof encoderSchema>;

const fraction = z.number().min(0).lt(1);

const completeTrainingSchema = z.strictObject({
  steps: z.int().nonnegative().optional(),
  epochs: z.number().nonnegative().optional(),
  batch_size: count,
  /** `auto` suits the size of the encoder. */
  learning_rate: z.union([z.number().positive(), z.literal('auto')], {
    error: 'give a positive number without quotes, such as 3e-4, or auto',
  }),
  /** A number of steps, or, below 1, a share of all steps. */
  warmup_steps: z.number().nonnegative(),
  schedule: z.enum(['linear', 'constant']),
  /** Multiplies the rate after each epoch. */
  epoch_decay: z.number().positive().max(1),
  weight_decay: z.number().nonnegative(),
  clip_norm: z.number().nonnegative(),
  betas: z.tuple([fraction, fraction]),
  epsilon: z.number().positive(),
  bias_correction: z.boolean(),
  /** The default depends on the backend. */
  micro_batch_tokens: count.optional(),
  checkpoint_minutes: z.number().nonnegative(),
  /** The precision of the encoder's matrix products. By default, bfloat16 on a card that has it. */
  precision: z.enum(['bfloat16', 'float32']).optional(),
});

export type TrainingConfig = z.infer<typeof completeTrainingSchema>;
export type Training = TrainingConfig & { learning_rate: number };

export function settleRate(training: TrainingConfig, autoRate: number): Training {
  return { ...training, learning_rate: training.learning_rate === 'auto' ? autoRate : training.learning_rate };
}

/** A `training` block as it is written. */
export const trainingSchema = completeTrainingSchema
  .partial()
  .refine(({ steps, epochs }) => steps === undefined || epochs === undefined, 'give steps or epochs, not both');

export const TRAINING_DEFAULTS = {
  schedule: 'linear',
  epoch_decay: 1,
  weight_decay: 0.01,
  betas: [0.9, 0.999],
  epsilon: 1e-8,
  bias_correction: true,
  checkpoint_minutes: 10,
} satisfies Partial<Training>;

/** Lays one block of settings over another. A length in steps replaces one in epochs, and the other way round. */
export function overlay<Base extends object>(base: Base, changes: Partial<Base> = {}): Base {
  const setsLength = 'steps' in changes || 'epochs' in changes;
  const kept = Object.entries(base).filter(([key]) => !(setsLength && (key === 'steps' || key === 'epochs')));
  return { ...Object.fromEntries(kept), ...changes } as Base;
}

/** The settings that a run's identity includes. The others may change between a stop and a resume. */
export function decisiveTraining({ micro_batch_tokens, checkpoint_minutes, ...decisive }: TrainingConfig): object {
  return decisive;
}

export const evaluationKeys = {
  /** Stop after this many evaluations without a better score. */
  patience: count.optional(),
};

export const share = z.number().positive().max(0.45);
/** Separate from the run's seed, so that runs with different seeds are scored on the same rows. */
export const splitSeed = z.int().nonnegative().default(0);

export const commonKeys = {
  seed: z.int().nonnegative().default(42),
  init_from: path.optional(),
};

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
import { labelReadingSchema } from './reading.ts';

const names = z.array(z.string().min(1)).min(1);

export const humsetSchema = z.strictObject({
  task: z.literal('humset'),
  ...commonKeys,
  encoder: encoderSchema.extend({ max_length: encoderSchema.shape.max_length.default(100) }),
  data: z.strictObject({
    train: path.optional(),
    validation: path.optional(),
    test: path.optional(),
    split: z
      .strictObject({ validation: share.default(0.1), test: share.or(z.literal(0)).default(0.1), seed: splitSeed })
      .prefault({}),
    ...labelReadingSchema.shape,
    label_file: path.optional(),
    max_train_rows: count.optional(),
  }),
  method: z.enum(['baseline', 'adapters', 'branched', 'joint', 'probe', 'auto']).default('adapters'),
  training: trainingSchema.optional(),
  baseline: z.strictObject({ training: trainingSchema.optional() }).prefault({}),
  branched: z
    .strictObject({ groups: z.array(names).min(1).optional(), training: trainingSchema.optional() })
    .prefault({}),
  joint: z.strictObject({ training: trainingSchema.optional() }).prefault({}),
  adapters: z
    .strictObject({
      architecture: z.enum(['pfeiffer', 'houlsby']).default('pfeiffer'),
      reduction: count.default(16),
      from: z.array(path).default([]),
      training: trainingSchema.optional(),
    })
    .prefault({}),
  fusion: z
    .strictObject({
      type: z.enum(['attention', 'scalearn']).default('attention'),
      targets: names.optional(),
      heads_from_adapters: z.boolean().default(true),
      training: trainingSchema.optional(),
    })
    .prefault({}),
  evaluation: z.strictObject({ every: count.optional(), ...evaluationKeys }).prefault({}),
});

export type HumsetConfig = z.infer<typeof humsetSchema>;

/** Whether there is a fusion for each category, or one for all. */
export type Heads = 'single' | 'multi';

const ADAPTER_TRAINING: TrainingConfig = {
  epochs: 3,
  batch_size: 32,
  learning_rate: 3e-4,
  warmup_steps: 0.06,
  clip_norm: 1,
  ...TRAINING_DEFAULTS,
};

const DEFAULTS: Record<'baseline' | 'adapters' | 'fusion' | 'branched' | 'joint', TrainingConfig> = {
  // As in the code released with HumSet.
  baseline: {
    ...ADAPTER_TRAINING,
    learning_rate: 2e-5,
    warmup_steps: 0,
    schedule: 'constant',
    clip_norm: 0,
    weight_decay: 0,
  },
  adapters: ADAPTER_TRAINING,
  fusion: { ...ADAPTER_TRAINING, epochs: 2, learning_rate: 5e-5 },
  // As in the HumSet team's follow-up.
  branched: {
    ...ADAPTER_TRAINING,
    batch_size: 8,
    learning_rate: 3e-5,
    warmup_steps: 0,
    schedule: 'constant',
    epoch_decay: 0.4,
  },
  joint: { ...ADAPTER_TRAINING, epochs: 2, batch_size: 16, learning_rate: 'auto', betas: [0.9, 0.98] },
};

const SCALEARN_RATE = 6e-3;

/** What fusion takes from the top `training` block: how a step is run, but not how long or how fast it learns. */
const SHARED_WITH_FUSION = ['batch_size', 'micro_batch_tokens', 'checkpoint_minutes', 'precision'];

/** A stage's defaults, then the top `training` block, then the stage's own. */
export function trainingOf(config: HumsetConfig, stage: keyof typeof DEFAULTS): TrainingConfig {
  const shared = Object.entries(config.training ?? {}).filter(
    ([key]) => stage !== 'fusion' || SHARED_WITH_FUSION.includes(key),
  );
  const scales = stage === 'fusion' && config.fusion.type === 'scalearn';
  const defaults = { ...DEFAULTS[stage], ...(scales && { learning_rate: SCALEARN_RATE }) };
  const training = overlay(overlay(defaults, Object.fromEntries(shared)), config[stage].training);
  // On a frozen encoder, the stage's own rate suits any size.
  const isFrozen = stage === 'adapters' || stage === 'fusion';
  return isFrozen && training.learning_rate === 'auto'
    ? { ...training, learning_rate: defaults.learning_rate }
    : training;
}

/** The config with every default spelt out. */
export function resolvedHumset(config: HumsetConfig): HumsetConfig {
  const { training, ...rest } = config;
  return {
    ...rest,
    baseline: { training: trainingOf(config, 'baseline') },
    branched: { ...config.branched, training: trainingOf(config, 'branched') },
    joint: { training: trainingOf(config, 'joint') },
    adapters: { ...config.adapters, training: trainingOf(config, 'adapters') },
    fusion: { ...config.fusion, training: trainingOf(config, 'fusion') },
  };
}

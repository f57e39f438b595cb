// The files of the Python `adapters` library.
import { existsSync, mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { z } from 'zod';
import { UserError } from '../../errors.ts';
import { readJson, writeJson } from '../../files.ts';
import type { Architecture } from '../../formats/architecture.ts';
import { type EncoderReference, getFingerprint } from '../../formats/encoder-reference.ts';
import { writeSafetensors } from '../../formats/safetensors.ts';
import type { TensorFile } from '../../formats/tensor-file.ts';
import { openWeights } from '../../formats/weights.ts';
import type { AdapterKind, AdapterSpec } from '../../models/adapters/adapter.ts';
import { type Category, slugOf } from '../../models/adapters/categories.ts';
import { findFamily } from '../../models/encoder/known-families.ts';

const FILES = {
  adapter: { config: 'adapter_config.json', weights: ['adapter.safetensors', 'pytorch_adapter.bin'] },
  head: { config: 'head_config.json', weights: ['model_head.safetensors', 'pytorch_model_head.bin'] },
  fusion: { config: 'adapter_fusion_config.json', weights: ['model_adapter_fusion.safetensors'] },
};
type Part = keyof typeof FILES;

/** The library's defaults for the options that change what an adapter computes. */
const ADAPTER_DEFAULTS = {
  original_ln_before: false,
  original_ln_after: true,
  residual_before_ln: true,
  adapter_residual_before_ln: false,
  ln_before: false,
  ln_after: false,
  is_parallel: false,
  use_gating: false,
  phm_layer: false,
  inv_adapter: null,
  leave_out: [],
};

const ADAPTER_CONFIGS: Record<AdapterKind, object> = {
  pfeiffer: {
    ...ADAPTER_DEFAULTS,
    mh_adapter: false,
    output_adapter: true,
    non_linearity: 'relu',
    original_ln_before: true,
  },
  houlsby: { ...ADAPTER_DEFAULTS, mh_adapter: true, output_adapter: true, non_linearity: 'swish' },
};

const HEAD_CONFIG = {
  head_type: 'multilabel_classification',
  layers: 2,
  activation_function: 'tanh',
  bias: true,
  use_pooler: false,
};

/** A trained adapter that can be fused. */
export interface TrainedAdapter {
  spec: AdapterSpec;
  weights: TensorFile;
  /** The fingerprint is known only for adapters that were trained here. */
  encoder: { model?: string; fingerprint?: string };
  head?: { name: string; labels: string[]; weights: TensorFile };
}

const partSchema = z.object({
  name: z.string(),
  model_name: z.string().nullish(),
  encoder_fingerprint: z.string().optional(),
  config: z.looseObject({ label2id: z.record(z.string(), z.int()).nullish() }),
});

export function isLibraryAdapter(folder: string): boolean {
  return existsSync(join(folder, FILES.adapter.config));
}

export async function readLibraryAdapter(folder: string): Promise<TrainedAdapter> {
  const { name, model_name, encoder_fingerprint, config, weights } = await readPart(folder, 'adapter');
  const kind = config.mh_adapter ? 'houlsby' : 'pfeiffer';
  const unsupported = firstMismatch(
    { ...ADAPTER_DEFAULTS, scaling: 1, ...config },
    { ...ADAPTER_CONFIGS[kind], scaling: 1 },
  );
  const bottleneck = [...weights.shapes].find(([key]) => key.endsWith('.adapter_down.0.bias'))?.[1][0];
  if (unsupported || !bottleneck) {
    throw new UserError(
      `${folder}: this adapter ${unsupported ? `has ${unsupported}` : 'has no bottleneck'}. ` +
        "Only the library's plain Pfeiffer (seq_bn) and Houlsby (double_seq_bn) adapters can be fused.",
    );
  }
  const encoder = { model: model_name || undefined, fingerprint: encoder_fingerprint };
  return { spec: { name, kind, bottleneck }, weights, encoder, head: await readHead(folder) };
}

/** The head saved beside an adapter, if it is of the kind that is used here. */
async function readHead(folder: string): Promise<TrainedAdapter['head']> {
  if (!existsSync(join(folder, FILES.head.config))) return undefined;
  const { name, config, weights } = await readPart(folder, 'head');
  if (firstMismatch(config, HEAD_CONFIG) || !config.label2id) return undefined;
  const labels = Object.entries(config.label2id).sort(([, a], [, b]) => a - b);
  return { name, labels: labels.map(([label]) => label), weights };
}

async function readPart(folder: string, part: Part): Promise<z.infer<typeof partSchema> & { weights: TensorFile }> {
  const { config, weights } = FILES[part];
  const parsed = partSchema.safeParse(readJson(join(folder, config)));
  const file = weights.map((name) => join(folder, name)).find(existsSync);
  if (parsed.success && file) return { ...parsed.data, weights: await openWeights(file) };
  const fault = file ? `${config} lacks a name or a config` : `there is no ${weights.join(' or ')}`;
  throw new UserError(`${folder}: ${fault}. Give a folder that the adapters library's save_adapter wrote.`);
}

function firstMismatch(config: Record<string, unknown>, wanted: object): string | undefined {
  const mismatch = Object.entries(wanted).find(([key, value]) => JSON.stringify(config[key]) !== JSON.stringify(value));
  return mismatch && `${mismatch[0]}: ${JSON.stringify(config[mismatch[0]])}`;
}

/** Writes parts of one saved model, each into a folder of its own. */
export class LibraryWriter {
  private readonly weights: TensorFile;
  private readonly architecture: Architecture;
  private readonly encoder: EncoderReference;

  constructor(weights: TensorFile, architecture: Architecture, encoder: EncoderReference) {
    const { name, libraryModel } = findFamily(architecture);
    if (!libraryModel) {
      throw new UserError(`The adapters library has no model class for ${name}. Export with --format onnx instead.`);
    }
    this.weights = weights;
    this.architecture = architecture;
    this.encoder = encoder;
  }

  adapter(folder: string, { name, kind, bottleneck }: AdapterSpec): Promise<void> {
    // The library rounds width / factor down, so a factor that is not whole aims at the middle of the right range.
    const { hidden_size: width } = this.architecture;
    const reduction_factor = width % bottleneck === 0 ? width / bottleneck : width / (bottleneck + 0.5);
    const config = { ...ADAPTER_CONFIGS[kind], reduction_factor };
    return this.write(folder, 'adapter', { name, config }, (key) => key.includes(`.adapters.${name}.`));
  }

  head(folder: string, category: Category): Promise<void> {
    const name = slugOf(category.name);
    const label2id = Object.fromEntries(category.labels.map((label, id) => [label, id]));
    const config = { ...HEAD_CONFIG, num_labels: category.labels.length, label2id };
    return this.write(folder, 'head', { name, config }, (key) => key.startsWith(`heads.${name}.`));
  }

  fusion(folder: string, name: string, adapters: AdapterSpec[]): Promise<void> {
    const description = { name, adapter_names: adapters.map((adapter) => adapter.name), config: 'dynamic' };
    return this.write(folder, 'fusion', description, (key) => key.includes(`.adapter_fusion_layer.${name}.`));
  }

  private async write(
    folder: string,
    part: Part,
    description: object,
    belongs: (key: string) => boolean,
  ): Promise<void> {
    const { hidden_size, model_type } = this.architecture;
    mkdirSync(folder, { recursive: true });
    writeJson(join(folder, FILES[part].config), {
      ...description,
      hidden_size,
      model_type,
      model_class: findFamily(this.architecture).libraryModel,
      model_name: this.encoder.model,
      encoder_fingerprint: getFingerprint(this.encoder),
    });
    const shapes = new Map([...this.weights.shapes].filter(([key]) => belongs(key)));
    await writeSafetensors(join(folder, FILES[part].weights[0]), shapes, (key) => [this.weights.read(key).data]);
  }
}

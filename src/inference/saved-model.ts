import { join } from 'node:path';
import { z } from 'zod';
import type { DeviceChoice } from '../engine/devices.ts';
import { startForInference, useInt8 } from '../engine/onnx/int8.ts';
import {
  fromFile,
  type Parameter,
  ParameterSet,
  type Tables,
  type WeightSource,
  withTables,
} from '../engine/parameters.ts';
import { UserError } from '../errors.ts';
import { readDescription, type TaggerDescription } from '../experiments/humset/saved-tagger.ts';
import { type ExperimentMetrics, rankModels, summariseModels } from '../experiments/humset/summary.ts';
import { openEncoderWeights, readArchitecture } from '../experiments/pretrained.ts';
import type { TensorFile } from '../formats/tensor-file.ts';
import { loadTokenizer } from '../formats/tokenizer.ts';
import { MODEL_NAMES, type ModelName, RECIPES } from '../models/adapters/recipes.ts';
import { hasFrozenEncoder, Tagger } from '../models/adapters/tagger.ts';
import { TextMaker } from '../models/adapters/texts.ts';
import { Encoder } from '../models/encoder/encoder.ts';
import { notice } from '../progress.ts';
import { bestModel, type SavedModel } from '../training/checkpoints.ts';
import { requireMetrics } from '../training/run-folder.ts';
import { openExported, refuseExported, selectTensors } from './exported-folder.ts';
import { findFrozenWeights } from './frozen-encoder.ts';

export interface ModelRequest {
  run: string;
  model?: ModelName;
  /** Where the frozen encoder is, if it has been moved. */
  encoder?: string;
  /** Runs it with weights of 8 bits. */
  int8?: boolean;
}

export interface SavedTagger extends SavedModel {
  description: TaggerDescription;
}

export interface ChosenModel {
  name: ModelName;
  /** One for each category, or one for all. */
  parts: SavedTagger[];
  encoder?: string;
  int8?: boolean;
  /** For an exported folder, which holds the frozen encoder too. */
  exported?: { frozen: TensorFile; int8: boolean };
}

/** What the names start with in an exported folder's weights. */
export const PREFIXES = { frozen: 'frozen.', part: (index: number): string => `part${index}.` };

const partSchema = z.looseObject({
  model: z.enum(MODEL_NAMES),
  categories: z.array(z.looseObject({ name: z.string(), labels: z.array(z.string()) })),
  adapters: z.array(z.unknown()),
  max_length: z.int().min(3),
});

/** The thresholds are listed once, label after label, so that a change to one reaches every reader. */
const exportedSchema = z
  .object({ parts: z.array(partSchema).nonempty(), thresholds: z.array(z.number()) })
  .refine(
    ({ parts, thresholds }) =>
      thresholds.length === parts.flatMap(({ categories }) => categories.flatMap(({ labels }) => labels)).length,
    { path: ['thresholds'], error: 'there must be one for each label' },
  );

/** As `chooseModel`, but `run` may also be an exported folder. */
export function findModel(request: ModelRequest): ChosenModel {
  const { run: folder, model, encoder, int8 } = request;
  const found = openExported(folder, 'humset', exportedSchema);
  if (!found) return chooseModel(request);
  const { manifest, weights } = found;
  const name = manifest.parts[0].model;
  if (encoder) throw new UserError(`--encoder: ${folder} holds its own encoder. Leave it out.`);
  if (model && model !== name) throw new UserError(`${folder} holds only the "${name}" model. Leave out --model.`);
  const parts = manifest.parts.map((part, index) => {
    const thresholds = part.categories.map(({ labels }) => manifest.thresholds.splice(0, labels.length));
    const description = { ...part, thresholds } as unknown as TaggerDescription;
    return { folder, description, weights: selectTensors(weights, PREFIXES.part(index)) };
  });
  return { name, parts, int8, exported: { frozen: selectTensors(weights, PREFIXES.frozen), int8: manifest.int8 } };
}

/** The model asked for; else, of the `candidates` that cover the most categories, the best on validation. */
export function chooseModel(
  { run, model, encoder, int8 }: ModelRequest,
  candidates: readonly ModelName[] = MODEL_NAMES,
  advice = '',
): ChosenModel {
  refuseExported(run);
  const { identity, status, categories = [] } = requireMetrics<ExperimentMetrics>(run, 'humset');
  const stageModel = identity.model as ModelName | undefined;
  if (stageModel && (model ?? stageModel) === stageModel) {
    if (status !== 'finished') notice(`${run} has not finished training: using its best model so far.`);
    return { name: stageModel, parts: [savedTagger(run)], encoder, int8 };
  }

  const ranked = rankModels(summariseModels(run, categories));
  const chosen = ranked.find(([name]) => (model ? name === model : candidates.includes(name)));
  if (!chosen) {
    const remedy =
      ranked.length > 0
        ? `It has: ${ranked.map(([name]) => name).join(', ')}. ${advice}`.trim()
        : 'Finish its training first.';
    throw new UserError(`${run} has no finished ${model ?? candidates.join(' or ')} model. ${remedy}`);
  }
  const [name, summary] = chosen;
  if (!model && ranked.length > 1) notice(`Using the "${name}" model, the best on validation. --model picks another.`);
  if (Object.values(summary.results.test ?? summary.results.validation)[0].rows === 0) {
    notice('This model was made from the names of its labels alone, and is unscored.');
  }
  const missing = categories.filter((category) => !Object.hasOwn(summary.results.validation, category));
  if (missing.length > 0) notice(`The "${name}" model has not been trained for: ${missing.join(', ')}.`);
  return { name, parts: summary.folders.map((folder) => savedTagger(join(run, folder))), encoder, int8 };
}

function savedTagger(runFolder: string): SavedTagger {
  const model = bestModel(runFolder);
  return { ...model, description: readDescription(model.folder) };
}

/** The encoder's weights as they were before the model was trained. */
export async function openPretrainedWeights({
  parts: [{ folder, description }],
  encoder,
  exported,
}: ChosenModel): Promise<WeightSource> {
  if (exported) return fromFile(exported.frozen);
  const reference = description.encoder;
  const weightsFile = await findFrozenWeights(reference, folder, encoder);
  return (await openEncoderWeights({ reference, architecture: readArchitecture(folder), weightsFile })).source;
}

/** The taggers of one model, ready to run. */
export class LoadedModel implements Disposable {
  readonly texts: TextMaker;
  readonly taggers: { tagger: Tagger; thresholds: number[][] }[];
  private readonly frozen: ParameterSet;

  private constructor(texts: TextMaker, taggers: LoadedModel['taggers'], frozen: ParameterSet) {
    [this.texts, this.taggers, this.frozen] = [texts, taggers, frozen];
  }

  /** The parts of a model agree on the encoder and on how text is read, so the first speaks for all. */
  static async load(chosen: ChosenModel, device: DeviceChoice, tables: Tables = 'lean'): Promise<LoadedModel> {
    const { parts } = chosen;
    await startForInference(device, chosen.int8);
    const [{ folder, description }] = parts;
    const architecture = readArchitecture(folder);
    const frozen = new ParameterSet();
    const pretrained = hasFrozenEncoder(description)
      ? withTables(tables, await openPretrainedWeights(chosen))
      : undefined;
    const encoder =
      pretrained && RECIPES[description.model].encoder === 'frozen'
        ? new Encoder(frozen.from(pretrained, 'frozen'), architecture)
        : undefined;
    const taggers = parts.map(({ weights, description: spec }) => {
      const saved = withTables(tables, fromFile(weights));
      const sources = { encoder: encoder ?? saved, pretrained, adapter: () => saved, head: () => saved, fusion: saved };
      return { tagger: new Tagger(spec, architecture, sources), thresholds: spec.thresholds };
    });
    const model = new LoadedModel(new TextMaker(loadTokenizer(folder), description.max_length), taggers, frozen);
    if (chosen.int8 || chosen.exported?.int8) model.useInt8();
    return model;
  }

  useInt8(): void {
    useInt8(this.taggers.flatMap(({ tagger }) => listBodyWeights(tagger)));
  }

  [Symbol.dispose](): void {
    for (const { tagger } of this.taggers) tagger[Symbol.dispose]();
    this.frozen[Symbol.dispose]();
  }
}

/** All but the heads, which are small, and whose every error shows in a probability. */
function listBodyWeights({ weights, heads }: Tagger): Parameter[] {
  const paths = heads.flatMap((head) => head.labelPaths);
  return weights.filter(({ names: [name] }) => !paths.some((path) => name.startsWith(`${path}.`)));
}

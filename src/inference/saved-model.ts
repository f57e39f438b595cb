import { join } from 'node:path';
import { type DeviceChoice, startEngine } from '../engine/devices.ts';
import { fromFile, ParameterSet, type WeightSource } from '../engine/parameters.ts';
import { UserError } from '../errors.ts';
import { readDescription, type TaggerDescription } from '../experiments/humset/saved-tagger.ts';
import { type ExperimentMetrics, rankModels, summariseModels } from '../experiments/humset/summary.ts';
import { openEncoderWeights, readArchitecture } from '../experiments/pretrained.ts';
import { loadTokenizer } from '../formats/tokenizer.ts';
import { MODEL_NAMES, type ModelName, RECIPES } from '../models/adapters/recipes.ts';
import { hasFrozenEncoder, Tagger } from '../models/adapters/tagger.ts';
import { TextMaker } from '../models/adapters/texts.ts';
import { Encoder } from '../models/encoder/encoder.ts';
import { notice } from '../progress.ts';
import { bestModel, type SavedModel } from '../training/checkpoints.ts';
import { requireMetrics } from '../training/run-folder.ts';
import { findFrozenWeights } from './frozen-encoder.ts';

export interface ModelRequest {
  run: string;
  model?: ModelName;
  /** Where the frozen encoder is, if it has been moved. */
  encoder?: string;
}

export interface SavedTagger extends SavedModel {
  description: TaggerDescription;
}

export interface ChosenModel {
  name: ModelName;
  /** One for each category, or one for all. */
  parts: SavedTagger[];
  encoder?: string;
}

/** The model asked for; else, of the `candidates` that cover the most categories, the best on validation. */
export function chooseModel(
  { run, model, encoder }: ModelRequest,
  candidates: readonly ModelName[] = MODEL_NAMES,
): ChosenModel {
  const { identity, status, categories = [] } = requireMetrics<ExperimentMetrics>(run, 'humset');
  const stageModel = identity.model as ModelName | undefined;
  if (stageModel && (model ?? stageModel) === stageModel) {
    if (status !== 'finished') notice(`${run} has not finished training: using its best model so far.`);
    return { name: stageModel, parts: [savedTagger(run)], encoder };
  }

  const ranked = rankModels(summariseModels(run, categories));
  const chosen = ranked.find(([name]) => (model ? name === model : candidates.includes(name)));
  if (!chosen) {
    const remedy =
      ranked.length > 0 ? `It has: ${ranked.map(([name]) => name).join(', ')}.` : 'Finish its training first.';
    throw new UserError(`${run} has no finished ${model ?? candidates.join(' or ')} model. ${remedy}`);
  }
  const [name, summary] = chosen;
  if (!model && ranked.length > 1) notice(`Using the "${name}" model, the best on validation. --model picks another.`);
  if (Object.values(summary.results.test ?? summary.results.validation)[0].rows === 0) {
    notice('This model was made from the names of its labels alone, and is unscored.');
  }
  const missing = categories.filter((category) => !Object.hasOwn(summary.results.validation, category));
  if (missing.length > 0) notice(`The "${name}" model has not been trained for: ${missing.join(', ')}.`);
  return { name, parts: summary.folders.map((folder) => savedTagger(join(run, folder))), encoder };
}

function savedTagger(runFolder: string): SavedTagger {
  const model = bestModel(runFolder);
  return { ...model, description: readDescription(model.folder) };
}

/** The encoder's weights as they were before the model was trained. */
export async function openPretrainedWeights({
  parts: [{ folder, description }],
  encoder,
}: ChosenModel): Promise<WeightSource> {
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
  static async load(chosen: ChosenModel, device: DeviceChoice): Promise<LoadedModel> {
    const { parts } = chosen;
    await startEngine(device);
    const [{ folder, description }] = parts;
    const architecture = readArchitecture(folder);
    const frozen = new ParameterSet();
    const pretrained = hasFrozenEncoder(description) ? await openPretrainedWeights(chosen) : undefined;
    const encoder =
      pretrained && RECIPES[description.model].encoder === 'frozen'
        ? new Encoder(frozen.from(pretrained, 'frozen'), architecture)
        : undefined;
    const taggers = parts.map(({ weights, description: spec }) => {
      const saved = fromFile(weights);
      const sources = { encoder: encoder ?? saved, pretrained, adapter: () => saved, head: () => saved, fusion: saved };
      return { tagger: new Tagger(spec, architecture, sources), thresholds: spec.thresholds };
    });
    return new LoadedModel(new TextMaker(loadTokenizer(folder), description.max_length), taggers, frozen);
  }

  [Symbol.dispose](): void {
    for (const { tagger } of this.taggers) tagger[Symbol.dispose]();
    this.frozen[Symbol.dispose]();
  }
}

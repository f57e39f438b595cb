// Exports any tagger as ONNX.
import { dirname } from 'node:path';
import type { HumsetConfig } from '../config/humset.ts';
import type { LabelledRow } from '../data/labelled-text.ts';
import { counted } from '../data/messages.ts';
import { noDropout } from '../engine/dropout.ts';
import type { GraphDefinition } from '../engine/onnx/free-sizes.ts';
import { concat, filled, multiply, reshape } from '../engine/ops.ts';
import { sigmoid } from '../engine/raw.ts';
import { readExperimentRows } from '../experiments/humset/rows.ts';
import { readScoredRows } from '../experiments/humset/scored-file.ts';
import { describeEncoder } from '../experiments/pretrained.ts';
import { listStartingFolders, readRunConfig } from '../experiments/trained-rows.ts';
import { requireEmptyFolder } from '../files.ts';
import { outcomesOn, Split, score } from '../models/adapters/evaluation.ts';
import { meanMacroF1 } from '../models/adapters/metrics.ts';
import type { Tagger } from '../models/adapters/tagger.ts';
import { maskExcept } from '../models/encoder/attention.ts';
import { type Comparison, type Exported, type ExportRequest, findDataFiles, tryComparing } from './form-comparison.ts';
import { collateInGraph, startForExport, TEXT_INPUTS, type TextInput, writeExportedFolder } from './onnx-export.ts';
import { type ChosenModel, chooseModel, findModel, LoadedModel, type ModelRequest, PREFIXES } from './saved-model.ts';

export async function exportTagger(request: ExportRequest & ModelRequest): Promise<Exported> {
  const { out, int8 = false, data } = request;
  const chosen = chooseModel({ ...request, int8: false });
  requireEmptyFolder(out);
  const runs = chosen.parts.map(({ folder }) => dirname(folder));
  const categories = chosen.parts.flatMap(({ description }) => description.categories);
  const given = data ? { source: data, rows: await readScoredRows(runs, categories, { data }) } : undefined;
  await writeTagger(chosen, out, int8);
  const compare = async (): Promise<Comparison> => compareForms(chosen, out, given ?? (await readValidation(chosen)));
  return { name: `the "${chosen.name}" model`, comparison: int8 ? await tryComparing(compare) : undefined };
}

async function writeTagger(chosen: ChosenModel, out: string, int8: boolean): Promise<void> {
  using model = await LoadedModel.load(chosen, await startForExport(), 'whole');
  if (int8) model.useInt8();
  const taggers = model.taggers.map(({ tagger }) => tagger);
  const { tokenizer, room, stride } = model.texts;
  const descriptions = chosen.parts.map(({ description }) => description);
  await writeExportedFolder(out, {
    task: 'humset',
    int8,
    parameters: new Map(
      taggers.flatMap(({ weights, parameters }, part) =>
        weights.map((each) => [each, parameters.all.includes(each) ? PREFIXES.part(part) : PREFIXES.frozen] as const),
      ),
    ),
    graphs: { 'model.onnx': defineTaggerGraph(taggers) },
    tokenizer,
    manifest: {
      passage_length: room,
      passage_stride: stride,
      labels: descriptions.flatMap(({ categories }) =>
        categories.flatMap(({ name, labels }) => labels.map((label) => [name, label])),
      ),
      thresholds: descriptions.flatMap(({ thresholds }) => thresholds.flat()),
      parts: descriptions.map(({ thresholds: _, ...rest }) => rest),
    },
    describe: (folder) => describeEncoder(folder, taggers[0].architecture, tokenizer),
  });
}

/** Gives the probabilities of every label, category after category. */
export function defineTaggerGraph(taggers: Tagger[]): GraphDefinition<TextInput> {
  return {
    slots: taggers.flatMap(({ weights }) => weights),
    inputs: TEXT_INPUTS,
    compute({ input_ids: ids, attention_mask: mask }, writer) {
      const [batch, length] = ids.shape;
      const tokens = collateInGraph(ids, mask, writer);
      const logits = taggers.flatMap((tagger) => {
        if (tagger.readsEveryToken) {
          const grid = { rows: writer.count(ids.size), mask: maskExcept(reshape(mask, [batch, 1, length])) };
          return tagger.logits({ tokens, grid }, noDropout);
        }
        const lengths = writer.reduce('sum', filled(ids.shape, 1), [1], false);
        return tagger.logits({ tokens: { ...tokens, rows: multiply(writer.count(batch), lengths) } }, noDropout);
      });
      return { probabilities: sigmoid(concat(logits, 1)) };
    },
  };
}

interface ScoredRows {
  source: string;
  /** With the labels of the model's categories. */
  rows: LabelledRow[];
}

/** A cross-validated model has no other rows than those that it trained on. */
async function readValidation({ parts }: ChosenModel): Promise<ScoredRows> {
  const run = dirname(parts[0].folder);
  const config = readRunConfig<HumsetConfig>(run);
  const known = parts.flatMap(({ description }) => description.categories);
  const isProbe = parts[0].description.model === 'probe';
  const { train, validation, file } = await readExperimentRows(config.data, await findDataFiles(run, config.data), {
    starts: listStartingFolders(isProbe ? { ...config, init_from: undefined } : config),
    known,
    crossValidates: () => isProbe,
  });
  const columns = known.map(({ name }) => file.categories.indexOf(name));
  const [source, rows] = validation.length > 0 ? ['validation', validation] : ['its own training data', train];
  return { source, rows: rows.map((row) => ({ ...row, labels: columns.map((column) => row.labels[column]) })) };
}

async function compareForms(original: ChosenModel, out: string, { source, rows }: ScoredRows): Promise<Comparison> {
  const names = original.parts.flatMap(({ description }) => description.categories.map(({ name }) => name));
  async function scoreForm(chosen: ChosenModel, label: string): Promise<number> {
    using model = await LoadedModel.load(chosen, 'cpu');
    const scores = {};
    for (const { tagger, thresholds } of model.taggers) {
      const outcomes = await outcomesOn(tagger, new Split(rows, names, model.texts), { label });
      Object.assign(scores, score(tagger, outcomes, thresholds));
    }
    return meanMacroF1(scores);
  }
  return {
    measure: `Mean macro F1 on ${counted(rows.length, 'row')} of ${source}`,
    float32: await scoreForm(original, 'Scoring float32'),
    int8: await scoreForm(findModel({ run: out }), 'Scoring int8'),
  };
}

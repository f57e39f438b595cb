// Exports RAPS as two ONNX graphs: one gives each text's vector, and one matches queries to a support set.
import { type RapsConfig, rapsSchema } from '../config/raps.ts';
import { WORD } from '../data/mentions.ts';
import { softmax } from '../engine/activations.ts';
import { noDropout } from '../engine/dropout.ts';
import type { GraphDefinition } from '../engine/onnx/free-sizes.ts';
import { useInt8 } from '../engine/onnx/int8.ts';
import { add, concat, equal, filled, matMul, multiply, reshape, scale, subtract, sumLast } from '../engine/ops.ts';
import { div } from '../engine/raw.ts';
import type { Tensor } from '../engine/tensor.ts';
import { type NamedSet, readScoredSet, readSplits } from '../experiments/raps/data.ts';
import type { Extractor } from '../experiments/raps/extractor.ts';
import { listStartingFolders, readRunConfig } from '../experiments/trained-rows.ts';
import { requireEmptyFolder } from '../files.ts';
import { maskExcept } from '../models/encoder/attention.ts';
import { evaluate } from '../models/raps/evaluation.ts';
import type { Matcher } from '../models/raps/matcher.ts';
import type { Raps } from '../models/raps/model.ts';
import { markerIds } from '../models/raps/texts.ts';
import { requireMetrics } from '../training/run-folder.ts';
import { refuseExported } from './exported-folder.ts';
import { type Comparison, type Exported, type ExportRequest, findDataFiles, tryComparing } from './form-comparison.ts';
import { collateInGraph, startForExport, TEXT_INPUTS, type TextInput, writeExportedFolder } from './onnx-export.ts';
import { loadExtractor } from './relation-classifier.ts';

/** The ids that mark entities in the graph's input. No token has them, so brackets in a sentence mislead nothing. */
const MARKS = { '<head>': -1, '</head>': -2, '<tail>': -3, '</tail>': -4 };

export async function exportRaps({ run, out, int8 = false, data }: ExportRequest): Promise<Exported> {
  refuseExported(run);
  requireMetrics(run, 'raps');
  requireEmptyFolder(out);
  const config = rapsSchema.parse(readRunConfig(run));
  const given = data ? await readScoredSet({ run, data }, config.episodes) : undefined;
  await writeRaps(run, out, int8);
  const compare = async (): Promise<Comparison> =>
    compareForms(run, out, config, given ?? (await readValidation(run, config)));
  return { name: 'the model', comparison: int8 ? await tryComparing(compare) : undefined };
}

async function writeRaps(run: string, out: string, int8: boolean): Promise<void> {
  using extractor = await loadExtractor({ run, device: await startForExport() }, 'whole');
  const { model, texts, settings } = extractor;
  if (int8) useInt8(model.weights);
  const markers = markerIds(texts.tokenizer, settings.model.entities);
  await writeExportedFolder(out, {
    task: 'raps',
    int8,
    parameters: new Map(model.weights.map((parameter) => [parameter, ''])),
    graphs: {
      'model.onnx': defineVectorGraph(model, markers),
      'matcher.onnx': defineMatcherGraph(model.matcher, 2 * model.encoder.architecture.hidden_size),
    },
    tokenizer: texts.tokenizer,
    manifest: describeTexts(extractor),
    describe: (folder) => extractor.describe(folder),
  });
}

/** How to write what `TextMaker` would. */
function describeTexts({ texts, settings }: Extractor): object {
  const { sep } = texts.tokenizer;
  const marks = { ...MARKS, '<mask>': texts.mask, '<sep>': sep };
  const name = settings.model.entities === 'brackets' ? '<head> <mask> </head> {0} <tail> <mask> </tail>' : '{0}';
  return {
    max_length: settings.max_length,
    // The tokenizers library names scripts without `sc=`.
    word_pattern: `</?(?:head|tail)>|${WORD.source.replaceAll('sc=', '')}`,
    marks: Object.fromEntries(Object.entries(marks).map(([word, id]) => [word, [id]])),
    relation_text: settings.descriptions ? `${name} <sep> {1}` : name,
  };
}

/** `markers` are the tokens that the encoder reads in place of the marks. */
export function defineVectorGraph({ encoder, matcher }: Raps, markers: number[]): GraphDefinition<TextInput> {
  return {
    slots: encoder.weights,
    inputs: TEXT_INPUTS,
    compute({ input_ids: given, attention_mask: mask }, writer) {
      const [batch, length] = given.shape;
      const marks = Object.values(MARKS);
      const found = marks.map((mark) => multiply(equal(given, filled([], mark)), mask));
      const ids = found.reduce((total, here, index) => add(total, scale(here, markers[index] - marks[index])), given);
      const findEntity = (open: Tensor, close: Tensor): Tensor =>
        matcher.variant.entities === 'markers' ? open : add(writer.accumulate(subtract(open, close)), close);
      // A text without marks is a relation's, which is read as `relationOf` says.
      const isUnmarked = equal(sumLast(found[0]), filled([], 0));
      const halves = [
        add(findEntity(found[0], found[1]), multiply(isUnmarked, equal(writer.count(length), filled([], 0)))),
        add(findEntity(found[2], found[3]), multiply(isUnmarked, mask)),
      ];
      const members = reshape(concat(halves, 1), [batch, 2, length]);
      const states = encoder.encode(collateInGraph(ids, mask, writer), { dropout: noDropout });
      const means = matMul(div(members, sumLast(members)), reshape(states, [batch, length, -1]));
      return { vectors: matcher.normalised(reshape(means, [batch, -1])) };
    },
  };
}

/** Each query is answered alone, as in `predict`. Every relation is offered all examples, with the others' masked. */
export function defineMatcherGraph(
  matcher: Matcher,
  size: number,
): GraphDefinition<'queries' | 'examples' | 'labels' | 'relations'> {
  return {
    slots: matcher.weights,
    inputs: {
      queries: { type: 'float32', shape: ['queries', size] },
      examples: { type: 'float32', shape: ['examples', size] },
      labels: { type: 'int64', shape: ['examples'] },
      relations: { type: 'float32', shape: ['relations', size] },
    },
    compute({ queries, examples, labels, relations }, writer) {
      const [ways, shots] = [relations.shape[0], examples.shape[0]];
      const isOwn = equal(reshape(writer.count(ways), [1, ways, 1, 1]), labels);
      const episode = {
        support: { vectors: writer.broadcast(examples, [1, ways, shots, size]), padding: maskExcept(isOwn) },
        queries: reshape(queries, [1, -1, size]),
        relations: matcher.usesRelations ? reshape(relations, [1, ways, 1, size]) : undefined,
      };
      const logits = reshape(matcher.logits(episode, 'alone'), [-1, ways]);
      const reversed = matcher.checksDirection && reshape(matcher.reversedLogits(episode, 'alone'), [-1, ways]);
      return { probabilities: softmax(logits), logits, ...(reversed && { reversed_logits: reversed }) };
    },
  };
}

async function readValidation(run: string, config: RapsConfig): Promise<NamedSet> {
  const paths = { ...config.data, ...(await findDataFiles(run, config.data)) };
  return (await readSplits(paths as RapsConfig['data'], config, listStartingFolders(config))).sets.validation;
}

async function compareForms(run: string, out: string, config: RapsConfig, set: NamedSet): Promise<Comparison> {
  const plan = { ...config.episodes, episodes: config.evaluation.episodes, seed: config.evaluation.seed };
  async function scoreForm(folder: string, label: string): Promise<number> {
    using extractor = await loadExtractor({ run: folder, device: 'cpu' });
    return (await evaluate(extractor.model, extractor.prepare(set.path, set), plan, { label })).score.accuracy;
  }
  return {
    measure: `Accuracy in ${plan.episodes} episodes of ${plan.ways}-way ${plan.shots}-shot from ${set.path}`,
    float32: await scoreForm(run, 'Scoring float32'),
    int8: await scoreForm(out, 'Scoring int8'),
  };
}

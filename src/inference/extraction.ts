// `raps extract`: the triples of a file's texts, each with its place.
import { groupsOfStream } from '../collections.ts';
import { getCell, quoteNames, type Row } from '../data/columns.ts';
import { parseEntities, readNames } from '../data/entities.ts';
import { shown } from '../data/json.ts';
import { labelKey } from '../data/labels.ts';
import { counted } from '../data/messages.ts';
import type { Answered } from '../data/prediction-files.ts';
import { readTexts } from '../data/unlabelled-text.ts';
import type { Triple } from '../predictions.ts';
import { notice } from '../progress.ts';
import { createNameFinder, loadEntityModel } from './entity-finders.ts';
import { loadExtractor, type PredictionRequest, readSought, type Sought } from './relation-classifier.ts';
import { MAX_ENTITIES, MAX_SENTENCE_LENGTH, TripleFinder } from './triples.ts';

export interface ExtractionRequest extends PredictionRequest {
  names?: string;
  entityModel?: string;
  /** The input's column of text. */
  text?: string;
  minScore?: number;
}

const CHARACTERS_AT_ONCE = 20_000;

export async function* extractTriples(request: ExtractionRequest): AsyncGenerator<Answered<Triple>> {
  const { input, names, entityModel, reading, minScore = 0 } = request;
  const sought = await readSought(request);
  noteUnsought(sought, request.relations);
  const listed = names ? createNameFinder(names, await readNames(names, reading)) : undefined;
  using extractor = await loadExtractor(request);
  const chosen = entityModel ? await loadEntityModel(entityModel, extractor.isInt8) : listed;
  using finder = await TripleFinder.create(extractor, sought, chosen);

  const startedAt = performance.now();
  const rows = readTexts(input, { ...reading, text: request.text });
  let [written, skipped, firstSkipped] = [0, 0, ''];
  for await (const group of groupsOfStream(rows, CHARACTERS_AT_ONCE, ({ text }) => text.length + 1)) {
    const texts = group.map(({ row, text }) => ({ text, entities: chosen ? undefined : parseEntities(row, text) }));
    for (const [index, extraction] of (await finder.extract(texts)).entries()) {
      const { row } = group[index];
      skipped += extraction.skipped.length;
      if (extraction.skipped.length > 0) firstSkipped ||= `${row.place}: ${shown(extraction.skipped[0])}`;
      for (const answer of extraction.triples.filter(({ score }) => score >= minScore)) {
        written++;
        yield { row: keepPlace(row), answer };
      }
    }
  }

  if (skipped > 0) {
    notice(
      `Left out for having over ${MAX_ENTITIES} entities or ${MAX_SENTENCE_LENGTH} characters: ` +
        `${counted(skipped, 'sentence')}. The first is in ${firstSkipped}`,
    );
  }
  const missing = finder.findMissingTypes(finder.seenTypes);
  if (missing.length > 0) notice(`No entity had the type ${quoteNames(missing)}, which a relation asks for.`);
  const { sentences, entities, pairs } = finder.counts;
  const rate = sentences / ((performance.now() - startedAt) / 1000);
  notice(
    `${counted(written, 'triple')} from ${counted(sentences, 'sentence')}, with ${counted(entities, 'mention')} of ` +
      `entities in ${counted(pairs, 'pair')}. That is ${Number(rate.toPrecision(2))} sentences a second.`,
  );
}

function noteUnsought({ path, examples, texts }: Sought, file?: string): void {
  if (!examples) return;
  const withExamples = new Set([...examples.instances.keys()].map(labelKey));
  const others = texts.map(([id]) => id).filter((id) => !withExamples.has(labelKey(id)));
  if (others.length > 0) notice(`${file}: not looked for, as ${path} has no examples of them: ${quoteNames(others)}.`);
}

/** A document's passage has a file and a page, and a table's row has a number and perhaps an id. */
function keepPlace(row: Row): Row {
  const { place, line, cells } = row;
  if (line !== undefined) return { place, cells: { row: line, id: getCell(row, 'id') ?? null } };
  return { place, cells: { file: cells.file, page: cells.page, passage: cells.passage } };
}

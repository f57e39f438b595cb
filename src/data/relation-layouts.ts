// The layouts in which one row lists a text's entities, and the relations between them.
import type { Row } from './columns.ts';
import { isObject, type JsonObject, listObjects } from './json.ts';

/** The cells of a row that has one relation, as OpenNRE writes them. */
type Pair = JsonObject;

interface RelationLayout {
  recognises(cells: JsonObject): boolean;
  listPairs(cells: JsonObject): Pair[];
}

const toEntity = (start: unknown, end: unknown): JsonObject => ({ pos: [start, end] });

const LAYOUTS: RelationLayout[] = [
  {
    // SpERT's and CoNLL04's relations count entities from 0. Others, such as doccano's, go by their ids.
    recognises: ({ entities, relations }) => Array.isArray(entities) && Array.isArray(relations),
    listPairs({ entities, relations, ...rest }) {
      const all = listObjects(entities);
      const links = listObjects(relations);
      const findById = (id: unknown): JsonObject | undefined => all.find((each) => id !== undefined && each.id === id);
      const areIds = links.every(({ head, tail }) => findById(head) && findById(tail));
      const findEntity = (reference: unknown, id = areIds ? reference : undefined): JsonObject => {
        const entity = (id === undefined ? all[reference as number] : findById(id)) ?? {};
        return { ...toEntity(entity.start ?? entity.start_offset, entity.end ?? entity.end_offset), name: entity.text };
      };
      return links.map(({ head, tail, from_id, to_id, type, label }) => ({
        ...rest,
        h: findEntity(head, from_id),
        t: findEntity(tail, to_id),
        relation: type ?? label,
      }));
    },
  },
  {
    // Prodigy.
    recognises: ({ text, relations, answer }) =>
      typeof text === 'string' && Array.isArray(relations) && Boolean(answer),
    listPairs({ text, relations, answer }) {
      const convert = (span: unknown): JsonObject => (isObject(span) ? toEntity(span.start, span.end) : {});
      return listObjects(answer === 'accept' ? relations : []).map(({ head_span, child_span, label }) => ({
        text,
        h: convert(head_span),
        t: convert(child_span),
        relation: label,
      }));
    },
  },
  {
    // Label Studio.
    recognises: ({ data, annotations }) => isObject(data) && Array.isArray(annotations),
    listPairs({ data, annotations }) {
      const results = listObjects(listObjects(annotations).findLast(({ was_cancelled }) => !was_cancelled)?.result);
      const findEntity = (id: unknown): JsonObject => {
        const value = results.find((result) => result.id === id)?.value;
        return isObject(value) ? { ...toEntity(value.start, value.end), name: value.text } : {};
      };
      return results
        .filter(({ type }) => type === 'relation')
        .flatMap(({ from_id, to_id, direction, labels }) => {
          const [h, t] = (direction === 'left' ? [to_id, from_id] : [from_id, to_id]).map(findEntity);
          const names = Array.isArray(labels) && labels.length > 0 ? labels : [''];
          return names.map((relation) => ({ ...(data as JsonObject), h, t, relation }));
        });
    },
  },
];

/** A row for each of a row's relations, which may be none. A row in any other layout stays as it is. */
export function expandRelations(row: Row): Row[] {
  const layout = LAYOUTS.find(({ recognises }) => recognises(row.cells));
  if (!layout) return [row];
  return layout
    .listPairs(row.cells)
    .map((cells, index) => ({ ...row, place: `${row.place}, relation ${index + 1}`, cells }));
}

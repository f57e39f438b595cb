// The instances to be classified, row by row. A bad row gets its error, and does not stop the others.
import { UserError } from '../errors.ts';
import type { Row } from './columns.ts';
import { type InstanceColumns, type ParsedInstance, parseInstance } from './instances.ts';
import type { Instance } from './mentions.ts';
import { counted } from './messages.ts';
import { createNoter } from './records.ts';
import { type InstanceOptions, noteMentions, readInstanceRows } from './relations.ts';

export type Query = { row: Row } & ((ParsedInstance & { error?: undefined }) | { instance?: undefined; error: string });

export async function* readQueries(path: string, options: InstanceOptions = {}): AsyncGenerator<Query> {
  for await (const row of readInstanceRows(path, { ...options, keepBadRows: true }))
    yield parseQuery(row, options.columns);
}

function parseQuery(row: Row, columns?: InstanceColumns): Query {
  try {
    const parsed = parseInstance(row, columns);
    return parsed.disagreement ? { row, error: parsed.disagreement } : { row, ...parsed };
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
    return { row, error: error.message };
  }
}

/** One instance that must be right. */
export function requireInstance(row: Row): Instance {
  const { instance, error } = parseQuery(row);
  if (!instance) throw new UserError(error);
  return instance;
}

/** Counts the queries that are doubtful or bad, to tell of them when all the others have been answered. */
export class QueryTally {
  private readonly doubtful: Parameters<typeof noteMentions>[0] = [];
  private errors = 0;
  private firstError?: string;
  private readonly path: string;

  constructor(path: string) {
    this.path = path;
  }

  add(query: Query): void {
    if (!query.instance) {
      this.errors++;
      this.firstError ??= query.error;
    } else if (query.isAmbiguous || query.isPartial) {
      this.doubtful.push({ line: query.row.line, isAmbiguous: query.isAmbiguous, isPartial: query.isPartial });
    }
  }

  /** Throws if any row had an error, so that the exit code says so. */
  report(): void {
    for (const message of noteMentions(this.doubtful)) createNoter(this.path)(message);
    if (this.errors === 0) return;
    throw new UserError(
      `${this.firstError}\nThere is an "error" in place of an answer in ${counted(this.errors, 'row')}. All others are answered.`,
    );
  }
}

// Where a category's labels are: in one column of names, or in a column of 0 and 1 for each label.
import { UserError } from '../errors.ts';
import { notice } from '../progress.ts';
import { cellOf, columnKey, type Row } from './columns.ts';
import { shown } from './json.ts';
import { splitCells } from './label-cells.ts';
import { isList, labelKey, notLabels, parseLabels } from './labels.ts';

const YES = /^(1([.,]0+)?(e\+0+)?|true|vrai|verdadero|yes|y|oui|s[ií]|x)$/;
const NO = /^(0([.,]0+)?(e\+0+)?|false|faux|falso|no|n|non|nan|#?n\/a|)$/;
const MAX_CELL_LENGTH = 100_000;
/** As Spark and Java print a list. */
const UNQUOTED_LIST = /^\s*\[(?=[^'"\]]*\p{L})([^'"\]]*)\]\s*$/u;

/** Undefined if the cell is not a yes or a no. */
export function flagOf(cell: unknown): boolean | undefined {
  if (typeof cell === 'object' && cell !== null) return undefined;
  const word = String(cell ?? '')
    .trim()
    .toLowerCase();
  return YES.test(word) || (NO.test(word) ? false : undefined);
}

/** The two halves of a column's name such as `sectors/Health`. */
export function categoryAndLabel(column: string): [string, string] | undefined {
  const [, category, label] = /^([^/:.=]+)[/:.=]\s*(\S.*)$/s.exec(column) ?? [];
  return category ? [category.trim(), label.trim()] : undefined;
}

/** Collects one category's cells, row by row, and then gives the labels of all the rows. */
export class CategoryReader {
  /** A string is a cell that is yet to be split. */
  private readonly entries: (string[] | string)[] = [];
  private readonly knownByKey: Map<string, string>;
  private readonly flagLabels = new Map<string, string | undefined>();
  /** Whether any row has had a column of this category. */
  found = false;

  constructor(
    readonly name: string,
    private readonly known: string[],
  ) {
    this.knownByKey = new Map(known.map((label) => [columnKey(label), label]));
  }

  read(row: Row): void {
    const cell = cellOf(row, this.name);
    const flags = Object.keys(row.cells).filter((column) => this.labelOf(column, cell === undefined));
    this.found ||= cell !== undefined || flags.length > 0;
    this.entries.push(flags.length > 0 ? this.flagged(row, flags) : this.named(row, cell));
  }

  labelsByRow(file: string): string[][] {
    const cells = [...new Set(this.entries.filter((entry) => typeof entry === 'string'))];
    const given = [...this.known, ...new Set(this.entries.filter((entry) => Array.isArray(entry)).flat())];
    const isFlag = (cell: string): boolean => flagOf(cell) !== undefined && !this.knownByKey.has(columnKey(cell));
    // A column of 0 and 1 that is named as a category is its only label.
    const split = cells.every(isFlag)
      ? new Map(cells.map((cell) => [cell, flagOf(cell) ? [this.name] : []]))
      : splitCells(cells, given);
    const labels = new Map([...split].map(([cell, parts]) => [cell, parseLabels(parts) ?? []]));
    this.reportCommas(file, [...labels.values()].flat(), given);
    return this.entries.map((entry) => (typeof entry === 'string' ? (labels.get(entry) as string[]) : entry));
  }

  /** The label that a column stands for. A bare name counts only where the category has no column of its own. */
  private labelOf(column: string, bareCounts: boolean): string | undefined {
    if (!this.flagLabels.has(column)) {
      const [category = '', label] = categoryAndLabel(column) ?? [];
      this.flagLabels.set(column, columnKey(category) === columnKey(this.name) ? label : undefined);
    }
    return this.flagLabels.get(column) ?? (bareCounts ? this.knownByKey.get(columnKey(column)) : undefined);
  }

  private flagged(row: Row, columns: string[]): string[] {
    return columns.flatMap((column) => {
      const cell = cellOf(row, column);
      const flag = flagOf(cell);
      if (flag !== undefined) return flag ? (this.labelOf(column, true) as string) : [];
      throw new UserError(
        `${row.place}: "${column}" holds ${shown(cell)}. Write 1 for a label, and 0 or nothing for none. ` +
          'If this column is no label, list those that are under data.labels.',
      );
    });
  }

  private named({ place }: Row, cell: unknown): string[] | string {
    if (typeof cell === 'string' && cell.length > MAX_CELL_LENGTH) {
      throw new UserError(`${place}: "${this.name}" has over ${MAX_CELL_LENGTH} characters, too many for labels.`);
    }
    if (typeof cell !== 'object' && !isList(cell)) return String(cell ?? '');
    const entry = parseLabels(cell) ?? (typeof cell === 'string' ? UNQUOTED_LIST.exec(cell)?.[1] : undefined);
    if (entry === undefined) throw notLabels(place, this.name, cell);
    return entry;
  }

  private reportCommas(file: string, labels: string[], given: string[]): void {
    const certain = new Set(given.map(labelKey));
    const kept = new Set(labels.filter((label) => /^[^>]*,[^>]*$/.test(label) && !certain.has(labelKey(label))));
    if (kept.size === 0) return;
    notice(
      `${file}: in "${this.name}", each of ${shown([...kept])} is read as one label. ` +
        'If it is several, separate them with semicolons.',
    );
  }
}

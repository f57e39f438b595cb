// How the readers word what they found, and what they cannot decide.
import { UserError } from '../errors.ts';

/** Such as `1 row` or `1,800 rows`. */
export function counted(count: number, noun: string): string {
  return `${count.toLocaleString('en')} ${noun}${count === 1 ? '' : 's'}`;
}

/** No note if there are no rows. */
export function noteRows(what: string, rows: { line?: number }[]): string[] {
  if (rows.length === 0) return [];
  const line = rows.reduce((first, row) => Math.min(first, row.line ?? Infinity), Infinity);
  const where = line < Infinity ? ` (${rows.length > 1 ? 'the first is ' : ''}row ${line})` : '';
  return [`${what}: ${counted(rows.length, 'row')}${where}.`];
}

/** An override of a key under `data`, as it can be pasted into a shell. */
export function setting(key: string, value: string | string[]): string {
  const plain = (text: string): string => (/^\p{L}[\p{L}\p{N}_ /.-]*$/u.test(text) ? text : JSON.stringify(text));
  const assignment = `data.${key}=${Array.isArray(value) ? `[${value.map(plain).join(', ')}]` : plain(value)}`;
  return `--set ${/^[\w.=/-]+$/.test(assignment) ? assignment : `'${assignment.replaceAll("'", "'\\''")}'`}`;
}

/** Stops with each plausible reading, and the option that picks it. */
export function ambiguity(doubt: string, readings: [meaning: string, option: string][]): UserError {
  const lines = readings.map(([meaning, option]) => `  If ${meaning}, add: ${option}`);
  return new UserError([doubt, ...lines].join('\n'));
}

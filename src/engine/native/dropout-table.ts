// TensorFlow's random numbers cost more than all the rest of dropout. So one number decides eight entries: it picks a
// row from a table, in which each way that they can fall has as many rows as its probability calls for. That saves 8%
// of a fusion step at width 256.
import { range } from '../../collections.ts';

/** Probabilities are rounded to multiples of 1 / TABLE_ROWS. At a rate of 1/10, those of single entries stay exact. */
export const TABLE_ROWS = 60_000;

/**
 * The table, [TABLE_ROWS, width]. Rows that agree in the earlier columns are kept together in `order`, and the next
 * column drops entries at even steps along it. So each such group loses its share, to within one row.
 */
export function buildDropoutTable(rate: number, width: number): Float32Array {
  const values = new Float32Array(TABLE_ROWS * width);
  const drops = (place: number): boolean => Math.round((place + 1) * rate) > Math.round(place * rate);
  let order = range(TABLE_ROWS);
  for (const column of range(width)) {
    const [dropped, kept] = [true, false].map((side) => order.filter((_, place) => drops(place) === side));
    for (const row of kept) values[row * width + column] = 1 / (1 - rate);
    order = dropped.concat(kept);
  }
  return values;
}

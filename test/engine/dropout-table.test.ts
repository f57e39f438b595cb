import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { range, rowsOf } from '../../src/collections.ts';
import { buildDropoutTable } from '../../src/engine/native/dropout-table.ts';

const ROWS = 60_000;

test('each way that eight entries can fall has the share of the table that independence gives it', async () => {
  const property = fc.property(fc.integer({ min: 1, max: 999 }), (thousandths) => {
    const rate = thousandths / 1000;
    const rows = rowsOf(buildDropoutTable(rate, 8), ROWS);
    const counts = new Array(256).fill(0);
    for (const row of rows) counts[row.reduce((bits, value) => 2 * bits + Number(value === 0), 0)]++;
    counts.forEach((count, bits) => {
      const dropped = bits.toString(2).replaceAll('0', '').length;
      expect(Math.abs(count - ROWS * rate ** dropped * (1 - rate) ** (8 - dropped))).toBeLessThan(5);
    });
    for (const column of range(8)) expect(rows.filter((row) => row[column] === 0).length).toBe(60 * thousandths);
  });
  await fc.assert(property, { seed: 1, numRuns: 12, examples: [[100], [150], [500]] });
});

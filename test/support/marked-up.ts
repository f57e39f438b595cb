import { readFileSync, writeFileSync } from 'node:fs';
import { EXCERPTS, example, jsonLines, set, succeed } from './cli.ts';

export const LABEL = '=<b>Food</b> | $5 & 10%_*';
export const EXCERPT = '<img src=x onerror="document.title=1"></td><script>document.title=2</script>';

/** Trains adapters and a fusion on the examples, with markup in a label and in every test excerpt. */
export async function experimentWithMarkup(scratch: (name: string) => string): Promise<string> {
  const data = ['train', 'validation', 'test'].map((split) => {
    const rows = jsonLines(readFileSync(example('humset', `${split}.jsonl`), 'utf8')).map((row, index) => ({
      ...row,
      excerpt: split === 'test' ? `${EXCERPT} ${row.excerpt}` : row.excerpt,
      sectors: index % 3 === 0 ? [...row.sectors, LABEL] : row.sectors,
    }));
    writeFileSync(scratch(`${split}.jsonl`), rows.map((row) => JSON.stringify(row)).join('\n'));
    return [`data.${split}`, scratch(`${split}.jsonl`)];
  });
  const settings = set({ ...Object.fromEntries(data), 'data.categories': ['sectors', 'pillars_1d'] });
  await succeed('humset', ['fuse', '--heads', 'multi', '--config', EXCERPTS, '--out', scratch('trained'), ...settings]);
  return scratch('trained');
}

import { execFileSync } from 'node:child_process';
import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { packageRoot } from '../../src/paths.ts';
import { example, scratchFolder } from '../support/cli.ts';

const scratch = scratchFolder();
const page = readFileSync(join(packageRoot, 'docs', 'walkthroughs.md'), 'utf8');
const blocks = (language: string): string =>
  [...page.matchAll(new RegExp(`^\`\`\`${language}\n(.*?)^\`\`\``, 'gms'))].map(([, code]) => code).join('\n');

const PROGRAMS = `
  run() {
    case " $* " in *" --config "* | " humset train "*) set -- "$@" --set "encoder.model=$ROOT/examples/tiny-encoder" --set encoder.init=random --set encoder.max_length=64 ;; esac
    node "$ROOT/bin/$1.js" "\${@:2}"
  }
  raps() { run raps "$@"; }
  humset() { run humset "$@"; }
`;

test('every block of the walk-throughs runs', () => {
  mkdirSync(scratch('node_modules'));
  symlinkSync(packageRoot, scratch('node_modules', 'raps-humset'));
  symlinkSync(example(), scratch('examples'));
  writeFileSync(scratch('program.mjs'), blocks('js'));
  const options = {
    cwd: scratch(),
    env: { ...process.env, ROOT: packageRoot, HF_HUB_OFFLINE: '1' },
    encoding: 'utf8',
    stdio: 'pipe',
  };

  const printed = execFileSync('bash', ['-ec', `${PROGRAMS}\n${blocks('sh')}`], options);
  expect(printed).toMatch(/Which labels can be trusted.*predicted relation.*Micro F1.*difference from sum/s);
  expect(readFileSync(scratch('excerpts.csv'), 'utf8')).toContain('words for Sectors');
  expect(execFileSync('node', ['program.mjs'], options)).toMatch(/^\[.*\]\n(made from|has currency|none)\n\[.*\]\n$/s);
});

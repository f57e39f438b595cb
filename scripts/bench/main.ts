import { mkdtempSync, rmSync } from 'node:fs';
import { cpus, tmpdir } from 'node:os';
import { join } from 'node:path';
import { Command, Option } from 'commander';
import { wholeNumber } from '../../src/commands/options.ts';
import { allCases, type CaseOptions } from './cases.ts';
import { type Contestants, race, TABLE_HEAD, tableRow } from './race.ts';

interface Options extends Omit<CaseOptions, 'device' | 'scratch'> {
  device: 'cpu' | 'cuda' | 'webgpu';
  python: string;
  only?: string[];
  padding?: string[];
}

const command = new Command('npm run bench --')
  .description('Time this product beside PyTorch, and print a Markdown table')
  .requiredOption('--fewrel-train <file>')
  .requiredOption('--fewrel-validation <file>')
  .requiredOption('--relations <file>', "FewRel's pid2name.json")
  .requiredOption('--rows <file>', "labelled text in HumSet's shape")
  .option('--python <program>', 'one that has scripts/requirements.txt', 'python3')
  .addOption(new Option('--device <name>').choices(['cpu', 'cuda', 'webgpu']).default('cpu'))
  .option('--rounds <n>', 'timed steps for each side', wholeNumber(2), 5)
  .option('--only <case...>', 'run these cases')
  .option('--padding <name...>', 'run these peers: fixed, longest, sorted')
  .parse();
const options = command.opts<Options>();

const contestants: Contestants = {
  product: (job) => [
    process.execPath,
    ...process.execArgv,
    join(import.meta.dirname, 'product.ts'),
    job,
    options.device,
  ],
  peer: (job, padding) => [options.python, '-m', 'scripts.bench.peer', job, '--padding', padding],
};

const scratch = mkdtempSync(join(tmpdir(), 'raps-bench-'));
try {
  const cases = await allCases({ ...options, scratch, device: options.device === 'cpu' ? 'cpu' : 'cuda' });
  const names = options.only ?? Object.keys(cases);
  if (!names.every((name) => name in cases)) command.error(`--only takes: ${Object.keys(cases).join(', ')}`);
  console.log(`${cpus().length} × ${cpus()[0].model}, --device ${options.device}\n\n${TABLE_HEAD}`);
  for (const name of names) {
    const wanted = Object.entries(cases[name].targets).filter(
      ([padding]) => options.padding?.includes(padding) ?? true,
    );
    const chosen = { ...cases[name], targets: Object.fromEntries(wanted) };
    for (const heat of await race(chosen, contestants, scratch)) console.log(tableRow(chosen, heat));
  }
} finally {
  rmSync(scratch, { recursive: true });
}

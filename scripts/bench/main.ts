import { mkdtempSync, rmSync } from 'node:fs';
import { cpus, tmpdir } from 'node:os';
import { join } from 'node:path';
import { Command, Option } from 'commander';
import { allCases, type CaseOptions } from './cases.ts';
import { chosenCases, type DataOptions, type RaceOptions, withDataOptions, withRaceOptions } from './options.ts';
import { type Contestants, race, TABLE_HEAD, tableRow } from './race.ts';
import { recommendedStepCases } from './recommended-steps.ts';

interface Options extends DataOptions, RaceOptions {
  device: 'cpu' | 'cuda' | 'webgpu';
}

const command = withRaceOptions(withDataOptions(new Command('npm run bench --')))
  .description('Time this product beside PyTorch, and print a Markdown table')
  .addOption(new Option('--device <name>').choices(['cpu', 'cuda', 'webgpu']).default('cpu'))
  .parse();
const options = command.opts<Options>();

const contestants: Contestants = {
  product: (jobFile, job) => [
    process.execPath,
    ...process.execArgv,
    join(import.meta.dirname, job.command ? 'command.ts' : 'product.ts'),
    jobFile,
    options.device,
  ],
  peer: (job, padding) => [options.python, '-m', 'scripts.bench.peer', job, '--padding', padding],
};

const scratch = mkdtempSync(join(tmpdir(), 'raps-bench-'));
try {
  const caseOptions: CaseOptions = { ...options, scratch, device: options.device === 'cpu' ? 'cpu' : 'cuda' };
  const cases = { ...recommendedStepCases(caseOptions), ...(await allCases(caseOptions)) };
  const chosen = chosenCases(cases, command);
  console.log(`${cpus().length} × ${cpus()[0].model}, --device ${options.device}\n\n${TABLE_HEAD}`);
  for (const each of chosen) {
    for (const heat of await race(each, contestants, scratch)) console.log(tableRow(each, heat));
  }
} finally {
  rmSync(scratch, { recursive: true });
}

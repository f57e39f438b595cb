import { mkdtempSync, rmSync } from 'node:fs';
import { cpus, tmpdir } from 'node:os';
import { join } from 'node:path';
import { Command, Option } from 'commander';
import { wholeNumber } from '../../src/commands/options.ts';
import { allCases, type CaseOptions } from './cases.ts';
import { INFERENCE_CASES, INFERENCE_HEAD, raceInference } from './inference.ts';
import { chosenCases, type DataOptions, type RaceOptions, withDataOptions, withRaceOptions } from './options.ts';
import { type Contestants, race, TABLE_HEAD, tableRow } from './race.ts';
import { recommendedStepCases } from './recommended-steps.ts';

interface Options extends DataOptions, RaceOptions {
  device: 'cpu' | 'cuda' | 'webgpu';
  texts: number;
}

const command = withRaceOptions(withDataOptions(new Command('npm run bench --')))
  .description('Time this product beside PyTorch and ONNX Runtime, and print Markdown tables')
  .option('--texts <n>', 'the rows that predict and eval are timed on', wholeNumber(100), 6000)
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
  const others = options.device === 'cpu' ? Object.keys(INFERENCE_CASES) : [];
  const chosen = chosenCases(cases, command, others);
  const inference = others.filter((name) => options.only?.includes(name) ?? true);
  console.log(`${cpus().length} × ${cpus()[0].model}, --device ${options.device}`);
  if (chosen.length > 0) console.log(`\n${TABLE_HEAD}`);
  for (const each of chosen) {
    for (const heat of await race(each, contestants, scratch)) console.log(tableRow(each, heat));
  }
  if (inference.length > 0) console.log(`\n${INFERENCE_HEAD}`);
  for (const name of inference) {
    console.log((await raceInference(INFERENCE_CASES[name], { ...options, ...caseOptions })).join('\n'));
  }
} finally {
  rmSync(scratch, { recursive: true });
}

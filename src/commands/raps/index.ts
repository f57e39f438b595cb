import { runProgram } from '../run-program.ts';
import { rapsCheckCommand } from './check.ts';
import { demoCommand } from './demo.ts';
import { evalCommand } from './eval.ts';
import { exportCommand } from './export.ts';
import { extractCommand } from './extract.ts';
import { predictCommand } from './predict.ts';
import { submitCommand } from './submit.ts';
import { trainCommand } from './train.ts';

await runProgram('raps', 'Few-shot relation extraction with RAPS', [
  demoCommand,
  rapsCheckCommand,
  trainCommand,
  evalCommand,
  predictCommand,
  extractCommand,
  submitCommand,
  exportCommand,
]);

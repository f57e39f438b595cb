import { runProgram } from '../run-program.ts';
import { rapsCheckCommand } from './check.ts';
import { evalCommand } from './eval.ts';
import { predictCommand } from './predict.ts';
import { submitCommand } from './submit.ts';
import { trainCommand } from './train.ts';

await runProgram('raps', 'Few-shot relation extraction with RAPS', [
  rapsCheckCommand,
  trainCommand,
  evalCommand,
  predictCommand,
  submitCommand,
]);

import { runProgram } from '../run-program.ts';
import { humsetCheckCommand } from './check.ts';
import { evalCommand } from './eval.ts';
import { exportCommand } from './export.ts';
import { fuseCommand } from './fuse.ts';
import { predictCommand } from './predict.ts';
import { reviewCommand } from './review.ts';
import { suggestCommand } from './suggest.ts';
import { trainCommand } from './train.ts';

await runProgram('humset', 'Multi-label tagging of humanitarian text with adapters and AdapterFusion', [
  humsetCheckCommand,
  trainCommand,
  fuseCommand,
  evalCommand,
  predictCommand,
  reviewCommand,
  suggestCommand,
  exportCommand,
]);

import { Command } from 'commander';
import type { SubmissionRequest } from '../../inference/submission.ts';
import { notice } from '../../progress.ts';
import { deviceOption } from '../options.ts';

export const submitCommand: Command = new Command('submit')
  .description("answer FewRel's hidden test set, as a zip in CodaLab's format (CodaLab closed in January 2026)")
  .requiredOption('--run <dir>', 'a run, or a sweep with a run for each number of ways and shots')
  .requiredOption('--input <dir>', 'the folder with the four test inputs')
  .requiredOption('--out <zip>', 'the file to write')
  .option('--relations <file>', 'names and descriptions, besides those saved with the model')
  .addOption(deviceOption())
  .action(async (request: SubmissionRequest) => {
    const { submitRaps } = await import('../../inference/submission.ts');
    await submitRaps(request);
    notice(`Wrote ${request.out}`);
  });

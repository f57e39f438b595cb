import { join } from 'node:path';
import { Command } from 'commander';
import type { RapsConfig } from '../../config/raps.ts';
import { ExplainedError } from '../../errors.ts';
import { packageRoot } from '../../paths.ts';
import { notice } from '../../progress.ts';
import { chooseRunFolder, type DeviceOptions, deviceOption } from '../options.ts';
import { print, shellPath, suggest } from '../output.ts';

/** A model from random weights knows only the relations that it has trained on. */
const EXAMPLES = {
  quickstart: { support: 'support.csv', input: 'labelled.csv', rows: [1, 2, 3, 4, 5], kind: 'new' },
  tiny: { support: 'train.json', input: 'seen.csv', rows: [1, 7, 13, 19, 25], kind: 'trained' },
};

const findExample = (file: string): string => join(packageRoot, 'examples', 'relations', file);

export const demoCommand: Command = new Command('demo')
  .description('train a small model on the packaged examples, and show what it answers')
  .option('--out <dir>', 'the run folder (default: runs/raps-quickstart)')
  .addOption(deviceOption())
  .action(async ({ out, device }: DeviceOptions & { out?: string }) => {
    const { trainRaps } = await import('../../experiments/raps/train.ts');
    const { describeScore } = await import('../../models/raps/evaluation.ts');
    const [name, config] = await chooseConfig();
    const run = chooseRunFolder('raps', { out, config: name, device });
    const { results } = await trainRaps(config, run, device);
    if (results) await print(describeScore(`${EXAMPLES[name].kind} relations`, results.validation));
    await print(await tabulateAnswers(name, run, device));

    const [support, input] = [EXAMPLES[name].support, EXAMPLES[name].input].map((file) => shellPath(findExample(file)));
    suggest('raps', [
      `eval --run ${shellPath(run)} --support ${support} --data ${input}`,
      'train --config recommended    # the same on FewRel, for real work',
    ]);
  });

async function chooseConfig(): Promise<[keyof typeof EXAMPLES, RapsConfig]> {
  const { loadConfig } = await import('../../config/load-config.ts');
  const { rapsSchema } = await import('../../config/raps.ts');
  const { findEncoder } = await import('../../experiments/pretrained.ts');
  const load = (name: string): RapsConfig =>
    loadConfig('raps', rapsSchema, join(packageRoot, 'configs', 'raps', `${name}.yaml`));
  const config = load('quickstart');
  try {
    await findEncoder(config.encoder, config.seed);
    return ['quickstart', config];
  } catch (error) {
    if (!(error instanceof ExplainedError)) throw error;
    notice(`${error.message}\nWithout that encoder, a tiny one is trained from random weights instead.`);
    return ['tiny', load('tiny')];
  }
}

async function tabulateAnswers(
  name: keyof typeof EXAMPLES,
  run: string,
  device: DeviceOptions['device'],
): Promise<string> {
  const { getText } = await import('../../data/columns.ts');
  const { QueryTally } = await import('../../data/queries.ts');
  const { predictRaps } = await import('../../inference/relation-classifier.ts');
  const { asText } = await import('../../report/table-formats.ts');
  const { rows, ...files } = EXAMPLES[name];
  const [support, input] = [files.support, files.input].map(findExample);
  const answers = await Array.fromAsync(predictRaps({ run, device, support, input }, new QueryTally(input)));
  return asText(
    `\nAnswers from the examples in ${shellPath(support)}`,
    ['sentence', 'head → tail', 'answer', 'true'],
    rows.map((number) => {
      const { row, answer } = answers[number - 1];
      const [text, head, tail, truth] = ['text', 'head', 'tail', 'relation'].map((column) => getText(row, column));
      return [text, `${head} → ${tail}`, String(answer.relation), truth];
    }),
  );
}

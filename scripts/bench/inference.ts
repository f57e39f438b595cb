// Times `predict` and `eval` beside ONNX Runtime in Python. Each side is a whole process, from its start to its exit.
import { spawnSync } from 'node:child_process';
import { existsSync, globSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { median, range, sum } from '../../src/collections.ts';
import type { TaskName } from '../../src/config/packaged.ts';
import { readLabelledFile } from '../../src/data/labelled-text.ts';
import type { Span } from '../../src/data/mentions.ts';
import { readRelationSet } from '../../src/data/relations.ts';
import { Random } from '../../src/engine/random.ts';
import { ExplainedError } from '../../src/errors.ts';
import { readDescription } from '../../src/experiments/humset/saved-tagger.ts';
import { Extractor } from '../../src/experiments/raps/extractor.ts';
import { meanMacroF1 } from '../../src/models/adapters/metrics.ts';
import { packageRoot } from '../../src/paths.ts';
import { type CaseOptions, findEncoder } from './cases.ts';
import { RECOMMENDED_ENCODERS } from './recommended-steps.ts';

export interface InferenceOptions extends CaseOptions {
  python: string;
  /** The rows of each input file. */
  texts: number;
}

export interface InferenceCase {
  program: TaskName;
  command: 'predict' | 'eval';
  encoder: string;
}

/** A trained run, and what both sides are given. */
interface Prepared {
  /** Its saved model's folder. */
  best: string;
  input: string;
  maxLength: number;
  outputs: number;
  /** Our arguments for each command. */
  predict: string[];
  eval: string[];
}

const TARGETS = { float32: 1.1, int8: 2.5 };
const TRAINING_ROWS = 200;
const SUPPORT = { ways: 5, shots: 3 };

export const INFERENCE_CASES: Record<string, InferenceCase> = Object.fromEntries(
  Object.keys(RECOMMENDED_ENCODERS).flatMap((encoder) =>
    (['humset', 'raps'] as const).flatMap((program) =>
      (['predict', 'eval'] as const).map((command) => [
        `${program}-${command}-${encoder}`,
        { program, command, encoder },
      ]),
    ),
  ),
);

export const INFERENCE_HEAD =
  '| Work | Rows | Form | Ours, s | ONNX Runtime, s | Ratio | Target | Score |\n|---|--:|---|--:|--:|--:|--:|--:|';

function execute([program, ...args]: string[]): { seconds: number; stdout: string } {
  const startedAt = performance.now();
  const { status, stdout, stderr } = spawnSync(program, args, { encoding: 'utf8', maxBuffer: Infinity });
  if (status !== 0) throw new ExplainedError(`${[program, ...args].join(' ')} failed:\n${stderr}`);
  return { seconds: (performance.now() - startedAt) / 1000, stdout };
}

function buildCommand(program: TaskName, ...args: string[]): string[] {
  return [process.execPath, join(packageRoot, 'bin', `${program}.js`), ...args, '--device', 'cpu'];
}

/** Gives the table's rows: the sides take turns, and a ratio is the median of the rounds' ratios. */
export async function raceInference(row: InferenceCase, options: InferenceOptions): Promise<string[]> {
  const { program, command, encoder } = row;
  const [name, model] = RECOMMENDED_ENCODERS[encoder];
  const [run, graph] = [`${program}-${encoder}`, `${encoder}.onnx`].map((file) => join(options.scratch, file));
  if (!existsSync(graph))
    execute([options.python, '-m', 'scripts.bench.peer_onnx_export', await findEncoder(model), graph]);
  const prepared = await { humset: prepareTagging, raps: prepareRelations }[program](run, model, options);
  const { best, input, maxLength, outputs } = prepared;
  const settings = { graph, tokenizer: join(best, 'tokenizer.json'), input, 'max-length': maxLength, outputs };
  const peer = [options.python, '-m', 'scripts.bench.peer_onnx', program, command].concat(
    Object.entries(settings).map(([key, value]) => `--${key}=${value}`),
  );
  const ours = buildCommand(program, command, '--run', run, ...prepared[command]);

  const rounds = range(options.rounds).map(() => ({
    float32: execute(ours),
    peer: execute(peer),
    int8: execute([...ours, '--int8']),
  }));
  return (['float32', 'int8'] as const).map((form) => {
    const seconds = ([form, 'peer'] as const).map((side) => median(rounds.map((round) => round[side].seconds)));
    const ratio = median(rounds.map((round) => round.peer.seconds / round[form].seconds));
    const cells = [
      ...[`\`${program} ${command}\`, ${name}`, options.texts, form],
      ...[...seconds, ratio].map((value) => value.toPrecision(3)),
      `${TARGETS[form]}${ratio < TARGETS[form] ? ', missed' : ''}`,
      command === 'eval' ? readScore(rounds[0][form].stdout).toFixed(4) : '',
    ];
    return `| ${cells.join(' | ')} |`;
  });
}

function readScore(printed: string): number {
  const { task, results } = JSON.parse(printed);
  return task === 'raps' ? results.eval.accuracy : meanMacroF1(results.eval);
}

function writeRows(path: string, rows: object[]): string {
  writeFileSync(path, rows.map((row) => `${JSON.stringify(row)}\n`).join(''));
  return path;
}

/** Gives the folder of the saved model. */
function trainOnce(program: TaskName, run: string, settings: string[]): string {
  const options = settings.flatMap((setting) => ['--set', setting]);
  if (!existsSync(run)) execute(buildCommand(program, 'train', '--config', 'recommended', '--out', run, ...options));
  return dirname(globSync(join(run, '**/best/config.json'))[0]);
}

async function prepareTagging(run: string, model: string, options: InferenceOptions): Promise<Prepared> {
  const { categories, rows: all } = await readLabelledFile(options.rows, { repeated_texts: 'keep' });
  // The product would encode a repeated text only once.
  const distinct = [...new Map(all.map((row) => [row.text, row])).values()];
  const rows = new Random('benchmark')
    .sample(distinct, TRAINING_ROWS + options.texts)
    .map(({ text, labels }) => ({ text, ...Object.fromEntries(categories.map((name, at) => [name, labels[at]])) }));
  const train = writeRows(`${run}-train.jsonl`, rows.slice(0, TRAINING_ROWS));
  const input = writeRows(`${run}-input.jsonl`, rows.slice(TRAINING_ROWS));
  const best = trainOnce('humset', run, [`encoder.model=${model}`, `data.train=${train}`]);
  const { max_length, thresholds } = readDescription(best);
  return {
    best,
    input,
    maxLength: max_length,
    outputs: sum(thresholds.map(({ length }) => length)),
    predict: ['--input', input],
    eval: ['--data', input, '--include-trained', '--json'],
  };
}

/** The model takes no steps, as its speed does not depend on them. */
async function prepareRelations(run: string, model: string, options: InferenceOptions): Promise<Prepared> {
  const { instances } = await readRelationSet(options.fewrelValidation);
  const all = [...instances].flatMap(([relation, own]) =>
    own.map(({ tokens, head, tail }) => {
      const describe = ({ start, end }: Span): unknown => [
        tokens.slice(start, end).join(' '),
        '',
        [range(end).slice(start)],
      ];
      return { tokens, h: describe(head), t: describe(tail), relation };
    }),
  );
  const input = writeRows(`${run}-input.jsonl`, new Random('benchmark').sample(all, options.texts));
  const groups = [...Map.groupBy(all, ({ relation }) => relation).values()].slice(0, SUPPORT.ways);
  const support = writeRows(
    `${run}-support.jsonl`,
    groups.flatMap((own) => own.slice(0, SUPPORT.shots)),
  );
  const data = [`data.train=${options.fewrelTrain}`, `data.relations=${options.relations}`];
  const brief = ['training.steps=0', 'evaluation.episodes=20', 'evaluation.sentences=8'];
  const best = trainOnce('raps', run, [`encoder.model=${model}`, ...data, ...brief]);
  return {
    best,
    input,
    maxLength: Extractor.settingsIn(best).max_length,
    outputs: SUPPORT.ways,
    predict: ['--support', support, '--input', input],
    // So many episodes read nearly every sentence, as the peer does.
    eval: ['--data', input, '--episodes', String(Math.ceil(options.texts / 3)), '--json'],
  };
}

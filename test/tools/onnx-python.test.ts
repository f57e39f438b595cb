// Runs the Python of docs/export.md as it stands there.
import { execFileSync } from 'node:child_process';
import { readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, test, vi } from 'vitest';
import { loadRelationClassifier, loadTagger } from '../../src/api.ts';
import { exportRaps } from '../../src/inference/raps-export.ts';
import { exportTagger } from '../../src/inference/tagger-export.ts';
import { packageRoot } from '../../src/paths.ts';
import { example, scratchFolder, set, succeed } from '../support/cli.ts';
import { nearly, released, unpackReleasedRuns } from '../support/released-runs.ts';

const scratch = scratchFolder();
const page = readFileSync(join(packageRoot, 'docs', 'export.md'), 'utf8');
const [tagging, relations, relationsUse] = Array.from(page.matchAll(/```python\n(.*?)```/gs), ([, code]) => code);

/** Runs the code, has ONNX's own checker read every graph, and gives the value of `expression`. */
function evaluateInPython(code: string, expression: string): unknown {
  const check = 'import glob, onnx\nfor path in glob.glob("*/*.onnx"): onnx.checker.check_model(path, full_check=True)';
  const program = `${code}\n${check}\nprint(json.dumps(np.array(${expression}).tolist()))`;
  const printed = execFileSync(process.env.PYTHON ?? 'python3', ['-c', program], { cwd: scratch(), encoding: 'utf8' });
  for (const folder of ['tagger', 'relations']) rmSync(scratch(folder), { recursive: true, force: true });
  return JSON.parse(printed.trim().split('\n').at(-1) as string);
}

beforeAll(async () => {
  vi.spyOn(process.stderr, 'write').mockReturnValue(true);
  unpackReleasedRuns(scratch('runs'));
  const encoder = { 'encoder.model': example('tiny-encoder'), 'encoder.init': 'random', 'encoder.max_length': 64 };
  const brackets = { ...encoder, 'model.entities': 'brackets', 'model.scores': 'distance', 'training.steps': 0 };
  await Promise.all([
    succeed('humset', ['train', example('humset', 'tagged.csv'), '--out', scratch('probe'), ...set(encoder)]),
    succeed('raps', ['train', '--config', 'tiny', '--out', scratch('runs', 'finished', 'brackets'), ...set(brackets)]),
  ]);
});

test('each program has ten lines', () => {
  for (const code of [tagging, relations]) expect(code.trim().split('\n')).toHaveLength(10);
});

test.each([
  ['probe', false, 1e-4],
  ['single', false, 1e-4],
  ['baseline', false, 1e-4],
  ['probe', true, 0.01],
] as const)('the tagger %s gives the probabilities of predict (int8: %s)', async (model, int8, tolerance) => {
  const run = model === 'probe' ? scratch('probe') : scratch('runs', 'finished', 'humset');
  const short = released.humset.joint.map(({ excerpt }) => excerpt);
  const texts = [...short, short.join(' ').repeat(3), 'Él 水'];
  await exportTagger({ run, model, int8, out: scratch('tagger') });
  const tagger = await loadTagger(run, { model, device: 'cpu' });
  const expected = (await tagger.tag(texts)).map(({ probabilities }) =>
    Object.values(probabilities).flatMap(Object.values),
  );
  expect(evaluateInPython(tagging, `[*map(tag, ${JSON.stringify(texts)})]`)).toEqual(nearly(expected, tolerance));
});

test.each(['paper', 'recommended', 'brackets'])('the %s RAPS gives the probabilities of predict', async (name) => {
  const run = scratch('runs', 'finished', name);
  const known = [
    ['owned by', 'the company that bought (or took over) another'],
    ['founded by', ''],
  ];
  const examples = [
    '<tail>Tata Motors</tail> bought <head>Jaguar</head> in 2008.',
    '<tail>Bill Gates</tail> started <head>Microsoft</head>.',
    '<head>Pillsbury</head> [a baker] was taken over by <tail>General Mills</tail>.',
  ];
  const labels = [0, 1, 0];
  const queries = [
    "<head>Slack</head>'s owner is <tail>Salesforce</tail>.",
    '<tail>Ford</tail> made <head>it</head>',
    '<head>दिल्ली</head> भारत की, Cre\u0301teil <tail>北京</tail>是首都',
  ];
  const unmark = (marked: string) => ({
    text: marked.replace(/<.*?>/g, ''),
    head: /<head>(.*)<\/head>/.exec(marked)?.[1] as string,
    tail: /<tail>(.*)<\/tail>/.exec(marked)?.[1] as string,
  });

  await exportRaps({ run, out: scratch('relations') });
  const classifier = await loadRelationClassifier(
    run,
    examples.map((marked, index) => ({ ...unmark(marked), relation: known[labels[index]][0] })),
    { device: 'cpu', relations: known.map(([relation, description]) => ({ relation, description })) },
  );
  const expected = (await classifier.classify(queries.map(unmark))).map(({ probabilities }) =>
    Object.values(probabilities),
  );
  const call = `classify(*${JSON.stringify([queries, examples, labels, known])})`;
  expect(evaluateInPython(relations + relationsUse, call)).toEqual(nearly(expected, 1e-4));
});

import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { writeFileSync } from 'atomically';
import { findTestInputs, readTestEpisodes, type TestInput, zipSubmission } from '../data/codalab.ts';
import { UserError } from '../errors.ts';
import { relationTextsIn } from '../experiments/raps/data.ts';
import type { RapsMetrics } from '../experiments/raps/train.ts';
import { readJson } from '../files.ts';
import { EncodedTexts } from '../models/raps/encoded-texts.ts';
import type { Episode } from '../models/raps/episodes.ts';
import { answerEpisodes } from '../models/raps/evaluation.ts';
import { notice } from '../progress.ts';
import { SWEEP_FILE, type SweepIndex } from '../sweep/folder.ts';
import { readMetrics } from '../training/run-folder.ts';
import { loadExtractor, type Request } from './relation-classifier.ts';

export interface SubmissionRequest extends Request {
  input: string;
  out: string;
}

export async function submitRaps(request: SubmissionRequest): Promise<void> {
  if (existsSync(request.out)) throw new UserError(`${request.out} exists. Choose another name with --out.`);
  const work = findTestInputs(request.input).map((input) => ({ input, run: runFor(request.run, input) }));
  const answers = new Map<TestInput, number[]>();
  for (const { input, run } of work) {
    notice(`${input.path}: answering with ${run}.`);
    answers.set(input, await answer(input, { ...request, run }));
  }
  writeFileSync(request.out, zipSubmission(answers));
}

/** A run answers every input. Of a sweep, the member that is best on validation among those of the input's shape. */
function runFor(folder: string, { ways, shots }: TestInput): string {
  if (!existsSync(join(folder, SWEEP_FILE))) return folder;
  const candidates = readJson<SweepIndex>(join(folder, SWEEP_FILE)).members.flatMap(({ name }) => {
    const score = readMetrics<RapsMetrics>(join(folder, name))?.results?.validation;
    return score?.ways === ways && score.shots === shots ? [{ name, accuracy: score.accuracy }] : [];
  });
  const [best] = candidates.sort((a, b) => b.accuracy - a.accuracy);
  if (best) return join(folder, best.name);
  throw new UserError(
    `${folder} has no finished ${ways}-way ${shots}-shot run. Train one, or give one member as --run.`,
  );
}

async function answer(input: TestInput, request: Request): Promise<number[]> {
  const tests = readTestEpisodes(input);
  using extractor = await loadExtractor(request);
  const { model, texts } = extractor;
  if (model.matcher.usesRelations && tests.some(({ relations }) => !relations)) {
    throw new UserError(
      `${input.path} does not name its episodes' relations, and this model reads their texts. ` +
        'Download the newer input, which has a "relation" list in each episode, or submit a Proto-BERT run.',
    );
  }
  const ids = new Map(tests.flatMap(({ relations = [] }) => relations.map((id) => [id, []])));
  const relations = extractor.prepare(
    input.path,
    { instances: ids, descriptions: new Map() },
    await relationTextsIn(request.relations),
  );
  const textById = new Map(relations.map(({ id, text }) => [id, text]));
  const episodes = tests.map(
    ({ support, query, relations = [] }): Episode => ({
      support: support.map((set) => set.map((instance) => texts.distinctSentence(instance))),
      queries: [texts.distinctSentence(query)],
      relations: relations.flatMap((id) => textById.get(id) ?? []),
      labels: [],
    }),
  );
  using encoded = await EncodedTexts.forEpisodes(model, episodes, { label: 'Encoding' });
  return (await answerEpisodes(encoded, episodes, 'alone')).flat();
}

// Trains the probe. It is fitted on the host in one go, so it needs neither the loop's steps nor its checkpoints.
import { range } from '../../collections.ts';
import type { LabelledRow } from '../../data/labelled-text.ts';
import { Random } from '../../engine/random.ts';
import { outcomesOn, score } from '../../models/adapters/evaluation.ts';
import { meanMacroF1 } from '../../models/adapters/metrics.ts';
import { ProbeFitter, toHeadWeights } from '../../models/adapters/probe-fitter.ts';
import type { Tagger } from '../../models/adapters/tagger.ts';
import { expectedThresholds, MOST_UNTAGGED, sampleSheet } from '../../models/adapters/thresholds.ts';
import { Checkpoints } from '../../training/checkpoints.ts';
import type { Estimate } from '../../training/estimate.ts';
import { Interruption } from '../../training/interruption.ts';
import type { RunFolder } from '../../training/run-folder.ts';
import type { LabelledCorpus } from './corpus.ts';
import { keepOutcomes } from './outcomes.ts';
import { fingerprintRow } from './rows.ts';
import { assignFolds } from './splits.ts';
import { describeTagger, type TaggingSettings } from './task.ts';

const TIMED_ROWS = 64;

/** Times a fit on a sample. The cost grows about as the rows do. */
export async function estimateProbe(
  tagger: Tagger,
  { train, validation, test, untagged, texts }: LabelledCorpus,
): Promise<Estimate> {
  const fitter = new ProbeFitter(tagger.encoder, texts, tagger.spec.categories);
  async function timeFit(rows: LabelledRow[]): Promise<number> {
    const startedAt = performance.now();
    await fitter.fit(train.withRows(rows), assignFolds(rows, 0));
    return (performance.now() - startedAt) / 1000;
  }
  const rows = [...train.rows, ...validation.rows, ...(test?.rows ?? []), ...untagged.slice(0, MOST_UNTAGGED)];
  const sample = new Random('estimate').upTo(rows, TIMED_ROWS);
  const forLabels = await timeFit([]);
  return { steps: 0, seconds: forLabels + ((await timeFit(sample)) * rows.length) / (sample.length || 1) };
}

export async function trainProbe(
  tagger: Tagger,
  corpus: LabelledCorpus,
  { origin, splitSeed }: Pick<TaggingSettings, 'origin'> & { splitSeed: number },
  run: RunFolder,
): Promise<void> {
  using interruption = new Interruption();
  const { signal } = interruption;
  const { train, validation, test, untagged, texts, inheritedRows } = corpus;
  const { parameters, spec, heads } = tagger;
  await run.attempt(async () => {
    const fitter = new ProbeFitter(tagger.encoder, texts, spec.categories);
    const { weights, heldOut } = await fitter.fit(train, assignFolds(train.rows, splitSeed), signal);
    for (const [index, { paths }] of heads.entries()) {
      const own = parameters.trainable.filter(({ names }) => paths.some((path) => names[0].startsWith(`${path}.`)));
      parameters.restore(toHeadWeights(weights[index]), own);
    }
    const typical = await sampleSheet(heldOut, untagged, (rows) =>
      outcomesOn(tagger, train.withRows(rows), { label: 'Reading untagged rows', signal }),
    );
    const thresholds = expectedThresholds(heldOut, spec.categories, typical);

    // An encoder from another run may have been fine-tuned on some of the rows.
    const unseen = range(train.rows.length).filter((row) => !inheritedRows.has(fingerprintRow(train.rows[row])));
    let scored = {
      rows: unseen.map((row) => train.rows[row]),
      outcomes: heldOut.map((own) => unseen.map((row) => own[row])),
    };
    if (validation.rows.length > 0) {
      scored = {
        rows: validation.rows,
        outcomes: await outcomesOn(tagger, validation, { label: 'Validating', signal }),
      };
    }
    const onValidation = score(tagger, scored.outcomes, thresholds);
    if (test) scored = { rows: test.rows, outcomes: await outcomesOn(tagger, test, { label: 'Testing', signal }) };
    keepOutcomes(run.path, spec.categories, scored, thresholds);

    const describeModel = (folder: string): void => describeTagger(folder, tagger, texts, origin, thresholds);
    const best = { step: 0, score: meanMacroF1(onValidation), results: onValidation };
    await new Checkpoints(run.path, { parameters, describeModel }).saveBest(best);
    run.record({
      status: 'finished',
      steps: 0,
      timing: { seconds_per_step: null, peak_memory_bytes: process.resourceUsage().maxRSS * 1024 },
      results: {
        validation: onValidation,
        test: test && score(tagger, scored.outcomes, thresholds),
        cross_validated: validation.rows.length === 0,
      },
    });
  });
}

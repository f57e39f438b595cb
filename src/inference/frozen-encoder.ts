// A tagger's run does not hold its frozen encoder, only where that came from and the hash or commit of its weights.
import { dirname, join, resolve } from 'node:path';
import { UserError } from '../errors.ts';
import { isFile } from '../files.ts';
import { type EncoderReference, getCommit, getFingerprint, isRandom } from '../formats/encoder-reference.ts';
import { hashWeights } from '../formats/shards.ts';
import { findWeightsFile, resolveModel } from '../hub/resolve-model.ts';
import { notice } from '../progress.ts';

/** Gives the weights file, or undefined for a random encoder. `given` is where the user says that it is now. */
export async function findFrozenWeights(
  reference: EncoderReference,
  run: string,
  given?: string,
): Promise<string | undefined> {
  const recorded = reference.weights?.path ?? reference.model;
  if (isRandom(reference) || (!reference.weights && getCommit(reference))) {
    if (given) throw new UserError(`--encoder: this model's encoder did not come from a local file. Leave it out.`);
    if (isRandom(reference)) return undefined;
    return (await resolveModel(recorded, { revision: getCommit(reference), weights: true })).weightsFile;
  }

  for (const place of given ? [given] : new Set([recorded, ...listPlacesNear(run, recorded)])) {
    const file = findFile(place);
    if (!file || (await hashWeights(file)) !== getFingerprint(reference)) continue;
    if (!given && place !== recorded) notice(`Using the encoder in ${place}, which was ${recorded} during training.`);
    return file;
  }
  const expected = given ?? recorded;
  const problem = findFile(expected) ? 'holds other weights than' : 'is missing, or has no weights: it should hold';
  throw new UserError(
    `${expected} ${problem} the frozen encoder that this model was trained on. Give that encoder's path with --encoder.`,
  );
}

function findFile(place: string): string | undefined {
  return isFile(place) ? place : findWeightsFile(place);
}

/** If a run was moved together with its encoder, the end of the old path now starts in some folder above the run. */
function* listPlacesNear(run: string, oldPath: string): Generator<string> {
  const parts = oldPath.split(/[/\\]/).slice(1);
  for (let folder = resolve(run); folder !== dirname(folder); folder = dirname(folder)) {
    for (const start of parts.keys()) yield join(folder, ...parts.slice(start));
  }
}

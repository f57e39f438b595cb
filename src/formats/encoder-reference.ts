/** Names an encoder exactly enough to find it again. */
export interface EncoderReference {
  model: string;
  /** The hub's commit; or, for a folder, the hash of its weights; or `random:SEED:HASH_OF_CONFIG`. */
  revision: string;
  /** A file that replaces the model's own weights. */
  weights?: { path: string; hash: string };
}

export const RANDOM = 'random:';

export function isRandom({ revision }: EncoderReference): boolean {
  return revision.startsWith(RANDOM);
}

/** Equal for equal weights, wherever they are kept. */
export function getFingerprint(reference: EncoderReference): string {
  return reference.weights?.hash ?? reference.revision;
}

/** The hub commit to ask for, so that a model that has moved on since is not picked up. */
export function getCommit({ revision }: EncoderReference): string | undefined {
  return revision.includes(':') ? undefined : revision;
}

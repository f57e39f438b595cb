import { ExplainedError, messageOf } from '../errors.ts';
import type { PjrtError } from './xla/pjrt.ts';

/** TensorFlow's status 8 is RESOURCE_EXHAUSTED. A copy to a full GPU fails in other words, under status 13. */
const OUT_OF_MEMORY = /^Invalid TF_Status: (8\n|13\n.*Dst tensor is not initialized)/s;

/** Puts TensorFlow's or XLA's out-of-memory error in the user's terms. Any other is given back as it is. */
export function explainOutOfMemory(error: unknown): unknown {
  if (!OUT_OF_MEMORY.test(messageOf(error)) && !(error as PjrtError)?.isOutOfMemory) return error;
  return new ExplainedError(
    'The device ran out of memory. Lower training.micro_batch_tokens and run the same command again: ' +
      'training resumes, and the batch stays the same size. If one row or episode is too much, lower encoder.max_length. ' +
      'To score or predict, free the card or use --device cpu.',
  );
}

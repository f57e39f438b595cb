/** A failure that its message explains in full, so it is printed without a stack trace. */
export class ExplainedError extends Error {
  readonly exitCode: number = 1;
}

/** Bad usage, config or input. The message gives the file, the place, the cause and the remedy. */
export class UserError extends ExplainedError {
  override readonly exitCode: number = 2;
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

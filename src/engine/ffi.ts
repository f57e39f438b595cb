/** Node's foreign function interface. Node warns that it is experimental as it loads, which users cannot act on. */
export const ffi: typeof import('node:ffi') = withoutWarnings(() => process.getBuiltinModule('node:ffi'));

function withoutWarnings<Result>(load: () => Result): Result {
  const { emitWarning } = process;
  process.emitWarning = () => {};
  try {
    return load();
  } finally {
    process.emitWarning = emitWarning;
  }
}

import { constants } from 'node:os';

/** Node's foreign function interface. Node warns that it is experimental as it loads, which users cannot act on. */
export const ffi: typeof import('node:ffi') = withoutWarnings(() => process.getBuiltinModule('node:ffi'));

/**
 * Loads a library that is never unloaded. Node closes its own handles at exit, while the library's threads still run,
 * which crashes. A failure is silent here, and shows when the library is next opened.
 */
export function loadPermanently(path: string): void {
  const { dlopen } = ffi.dlopen(null, { dlopen: { arguments: ['string', 'int32'], return: 'pointer' } }).functions;
  dlopen(path, constants.dlopen.RTLD_LAZY);
}

function withoutWarnings<Result>(load: () => Result): Result {
  const { emitWarning } = process;
  process.emitWarning = () => {};
  try {
    return load();
  } finally {
    process.emitWarning = emitWarning;
  }
}

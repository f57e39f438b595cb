// Types that the packages do not supply.

declare module 'fs-native-extensions' {
  export function tryLock(descriptor: number): boolean;
  export function waitForLock(descriptor: number): Promise<void>;
  export function waitForLockSync(descriptor: number): void;
}

declare module 'node:ffi' {
  interface DynamicLibrary {
    toFunction(address: bigint, signature: { arguments: string[]; return: string }): (argument: bigint) => unknown;
  }
}

declare module 'node:zlib' {
  export function crc32c(data: Uint8Array): number;
}

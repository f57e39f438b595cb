// Types that the packages do not supply.

declare module 'fs-native-extensions' {
  export function tryLock(descriptor: number): boolean;
  export function waitForLock(descriptor: number): Promise<void>;
}

declare module 'node:zlib' {
  export function crc32c(data: Uint8Array): number;
}

export const DEVICE_NAMES = ['auto', 'cuda', 'webgpu', 'cpu', 'wasm'] as const;
export type DeviceName = (typeof DEVICE_NAMES)[number];

export interface DeviceSettings {
  name: DeviceName;
  /** Whether to compile with XLA. By default, that is done on an NVIDIA GPU only. */
  compile?: boolean;
}

export type DeviceChoice = DeviceName | DeviceSettings;

export function spellOut(choice: DeviceChoice): DeviceSettings {
  return typeof choice === 'string' ? { name: choice } : choice;
}

/** The choice as the command line gives it. */
export function deviceArguments(choice: DeviceChoice): string[] {
  const { name, compile } = spellOut(choice);
  return ['--device', name, ...(compile === undefined ? [] : [compile ? '--compile' : '--no-compile'])];
}

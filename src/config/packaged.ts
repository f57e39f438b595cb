import { readdirSync } from 'node:fs';
import { basename, join } from 'node:path';
import { packageRoot } from '../paths.ts';

export type TaskName = 'raps' | 'humset';

/** The paths of a program's packaged configs, by name. */
export function packagedConfigs(task: TaskName): Map<string, string> {
  return yamlFilesIn(join(packageRoot, 'configs', task));
}

export function packagedSweeps(task: TaskName): Map<string, string> {
  return yamlFilesIn(join(packageRoot, 'configs', task, 'sweeps'));
}

function yamlFilesIn(folder: string): Map<string, string> {
  const files = readdirSync(folder).filter((file) => /^\w.*\.yaml$/.test(file));
  return new Map(files.map((file) => [basename(file, '.yaml'), join(folder, file)]));
}

// Part of `npm run lint`: no two files in src/ share a name by accident.
import { globSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';

/** Each of these declares an interface, and files of the same name implement it. */
const INTERFACES = ['src/engine/backend.ts', 'src/training/task.ts'].map((path) => join(path));

/** Counterparts do the same job in sibling folders, as raps/train.ts and humset/train.ts do. */
function areCounterparts(path: string, other: string): boolean {
  const parent = dirname(dirname(path));
  return path !== other && parent === dirname(dirname(other)) && parent.length > 'src'.length;
}

for (const paths of Map.groupBy(globSync('src/**/*.ts'), (path) => basename(path)).values()) {
  const isExplained = (path: string): boolean =>
    INTERFACES.includes(path) || paths.some((other) => areCounterparts(path, other));
  if (paths.length === 1 || paths.every(isExplained)) continue;
  console.error(`These files share a name. Rename one of them: ${paths.join(', ')}`);
  process.exitCode = 1;
}

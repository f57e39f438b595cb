import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { run } from 'node:test';
import { messageOf } from '../../src/errors.ts';

/** Runs the numeric suite that is bundled beside this program, prints a row for each file, and tells if all passed. */
export async function checkParity(device: string): Promise<boolean> {
  console.log('\n| Parity checks | Passed | Failed |\n|---|--:|--:|');
  const failures: string[] = [];
  process.env.TEST_DEVICE = device;
  for (const file of readdirSync(import.meta.dirname).filter((name) => name.endsWith('.test.js'))) {
    const { passed, failed } = await runFile(file);
    console.log(`| ${file.replace('.test.js', '')} | ${passed} | ${failed.length} |`);
    failures.push(...failed);
  }
  if (failures.length > 0) console.log(`\n${failures.join('\n')}`);
  return failures.length === 0;
}

async function runFile(file: string): Promise<{ passed: number; failed: string[] }> {
  const result = { passed: 0, failed: [] as string[] };
  for await (const { type, data } of run({ files: [join(import.meta.dirname, file)] })) {
    if (type === 'test:stderr') process.stderr.write(data.message);
    if (type === 'test:pass' && data.details.type !== 'suite') result.passed++;
    if (type === 'test:fail' && data.details.error.failureType !== 'subtestsFailed') {
      result.failed.push(`- FAILED ${data.name}: ${messageOf(data.details.error)}`);
    }
  }
  return result;
}

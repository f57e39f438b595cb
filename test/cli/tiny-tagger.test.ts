import { expect, test } from 'vitest';
import { meanMacroF1 } from '../../src/models/adapters/metrics.ts';
import { scratchFolder, succeed } from '../support/cli.ts';

const scratch = scratchFolder();

test('the tiny tagger learns: giving every label to every row would score 0.35', async () => {
  const args = ['fuse', '--heads', 'multi', '--config', 'tiny', '--out', scratch('run'), '--json'];
  const { models } = JSON.parse((await succeed('humset', args)).stdout);
  for (const { results } of [models.adapters, models.multi]) expect(meanMacroF1(results.test)).toBeGreaterThan(0.6);
});

import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { chromium } from 'playwright-core';
import { expect, onTestFinished, test } from 'vitest';
import { scratchFolder, succeed } from '../support/cli.ts';
import { EXCERPT, experimentWithMarkup, LABEL } from '../support/marked-up.ts';

const scratch = scratchFolder();

test('the page needs no other file, draws every figure, and shows markup as text', async () => {
  const run = await experimentWithMarkup(scratch);
  await succeed('humset', ['report', run]);
  const executablePath = execFileSync('which', ['chromium'], { encoding: 'utf8' }).trim();
  const browser = await chromium.launch({ executablePath, args: ['--disable-gpu', '--disable-quic'] });
  onTestFinished(() => browser.close());
  const page = await browser.newPage();
  const requested = [];
  page.on('request', (request) => requested.push(request.url()));
  const address = pathToFileURL(join(run, 'report', 'report.html')).href;
  await page.goto(address);

  expect(requested.filter((url) => !url.startsWith('data:'))).toEqual([address]);
  const widths = await page.locator('img').evaluateAll((images) => images.map((image) => image.naturalWidth));
  expect(widths.map((width) => width > 100)).toEqual([true, true, true]);
  await page.getByText('Labels on test: multi').click();
  const labels = await page.locator('details[open]').innerText();
  expect(labels).toContain(LABEL);
  expect(labels).toContain(EXCERPT);
  expect(await page.locator('script, b').count()).toBe(0);
  expect(await page.title()).toBe('HumSet report');
  expect(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth)).toBe(true);
  if (process.env.SCREENSHOT) await page.screenshot({ path: process.env.SCREENSHOT, fullPage: true });
});

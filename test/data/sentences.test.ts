import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { splitSentences } from '../../src/data/sentences.ts';

test('titles, initials, decimals and single line breaks end no sentence', () => {
  const sentences = ['Dr. J. K. Osei joined the U.S. Army. ', 'It cost $7.5\nbillion! ', '北京是首都。', '东京也是。'];
  expect(splitSentences(sentences.join(''))).toEqual(sentences);
});

test('no character is lost or added', async () => {
  const piece = fc.constantFrom(
    ...'.!?"\'()«»。… \n\r\t\u00a0😀é1',
    'Mr.',
    'The',
    'ran',
    '\n\n',
    '\r\n\r\n',
    'a@b.org',
  );
  const texts = fc.array(piece, { size: 'medium' }).map((pieces) => pieces.join(''));
  await fc.assert(
    fc.property(texts, (text) => splitSentences(text).join('') === text),
    { seed: 1, numRuns: 2000 },
  );
});

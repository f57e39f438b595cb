import { isAscii, isUtf8 } from 'node:buffer';
// Node 20's own decoder takes Windows-1252 for Latin-1, and so loses its quotes and dashes.
import { getBOMEncoding, TextDecoder } from '@exodus/bytes/encoding-lite.js';
import { UserError } from '../errors.ts';

/** A UTF-8 pair or a word without a Latin letter: as Windows-1252, such bytes would be read wrongly. */
const NOT_WESTERN = /[\xc2-\xdf][\x80-\xbf]|[\xe0-\xef][\x80-\xbf]{2}|[\xc0-\xff]{4}/;

/** Statistical detectors take UTF-8 with few accents for Latin-1, so none is used. */
function encodingOf(bytes: Buffer): string {
  return getBOMEncoding(bytes) ?? (isUtf8(bytes) || NOT_WESTERN.test(bytes.toString('latin1')) ? 'utf-8' : 'cp1252');
}

/** Decodes a file piece by piece. The first piece that is not ASCII settles the encoding, so none may end within a character. */
export function decoderFor(file: string): (bytes: Buffer, options: { stream: boolean }) => string {
  let decoder: InstanceType<typeof TextDecoder> | undefined;
  let linesRead = 0;
  return (bytes, options) => {
    if (!decoder && !isAscii(bytes)) decoder = new TextDecoder(encodingOf(bytes), { fatal: true });
    try {
      const text = decoder?.decode(bytes, options) ?? bytes.toString();
      for (let at = text.indexOf('\n'); at >= 0; at = text.indexOf('\n', at + 1)) linesRead++;
      return text;
    } catch {
      const lines = bytes.toString('latin1').split('\n');
      const line = linesRead + (lines.findIndex((text) => !isUtf8(Buffer.from(text, 'latin1'))) + 1 || 1);
      throw new UserError(
        `${file}, line ${line}: this is not text in one of UTF-8, UTF-16 or Windows-1252. ` +
          'Save the file as UTF-8 (in Excel, "CSV UTF-8").',
      );
    }
  };
}

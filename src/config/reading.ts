// The keys under `data` that say how to read a file. `eval` and `predict` take them too.
import { z } from 'zod';
import { path } from './common.ts';

const name = z.string().min(1);
const names = z.array(name).min(1);

function isEncoding(label: string): boolean {
  try {
    return Boolean(new TextDecoder(label));
  } catch {
    return false;
  }
}

const fileKeys = {
  encoding: name.refine(isEncoding, 'unknown encoding. Give a name such as windows-1252, macintosh or gbk').optional(),
  sheet: name.optional(),
  /** The training files of a starting run that has no record of its rows. */
  trained_on: z.array(path).optional(),
};

export const labelReadingSchema = z.strictObject({
  text: name.optional(),
  document: name.optional(),
  categories: names.optional(),
  labels: z.record(z.string(), names).optional(),
  ignore: names.optional(),
  separator: name.optional(),
  blank_rows: z.enum(['skip', 'negative']).optional(),
  repeated_texts: z.enum(['merge', 'keep', 'skip']).optional(),
  ...fileKeys,
});

export const instanceReadingSchema = z.strictObject({
  columns: z
    .strictObject({ text: name, head: name, tail: name, relation: name, ends: z.enum(['inclusive', 'exclusive']) })
    .partial()
    .optional(),
  ...fileKeys,
});

export type LabelReading = z.infer<typeof labelReadingSchema>;
export type InstanceReading = z.infer<typeof instanceReadingSchema>;

/** Whether a config's value names a packaged data set's file, as `fewrel:val_wiki.json` does, and not a path. */
export function isDatasetReference(value: string): boolean {
  return /^(fewrel|humset):/.test(value);
}

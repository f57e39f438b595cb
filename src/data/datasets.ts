import { join } from 'node:path';
import { UserError } from '../errors.ts';
import { download } from '../hub/download.ts';
import { fetchSnapshot } from '../hub/snapshot.ts';
import { cacheFolder } from '../paths.ts';
import { isDatasetReference } from './dataset-reference.ts';

export interface FewRelSource {
  baseUrl: string;
  /** The Git blob id of each file, by name. */
  blobIds: Record<string, string>;
  /** Where the files are kept. */
  folder: string;
}

const FEWREL_COMMIT = '278a2315d2138810a379cd8d5718914dc56e2582';

const FEWREL: FewRelSource = {
  baseUrl: `https://raw.githubusercontent.com/thunlp/FewRel/${FEWREL_COMMIT}/data`,
  blobIds: {
    'train_wiki.json': '4fee283724b455bab1fcbf76bfdef02283bb44f5',
    'val_wiki.json': 'fe103ba5f52de1f0c070d66c7a8ba9de20c9f96c',
    'val_pubmed.json': 'cb7098a24db7cdcc213ffa3e0826967b15e2897b',
    'pid2name.json': '00b632be58e00b5337c054ac8a46bda1f4c27b0e',
  },
  folder: join(cacheFolder, 'fewrel', FEWREL_COMMIT),
};

const HUMSET = {
  kind: 'dataset',
  id: 'nlp-thedeep/humset',
  revision: '0dcf8311cae5a45dee0ded3fea676a1551c1cd68',
} as const;

/** Version 1.0.0. The same folder holds version 2.0.0 as `train_1_1.jsonl` and so on. */
const HUMSET_FILES = ['train.jsonl', 'validation.jsonl', 'test.jsonl'];

/** Gives the local path of a packaged data set's file, downloading it on first use. A path is returned as it is. */
export async function fetchDataFile(reference: string, fewRel: FewRelSource = FEWREL): Promise<string> {
  if (!isDatasetReference(reference)) return reference;
  const dataset = reference.slice(0, reference.indexOf(':'));
  const name = reference.slice(dataset.length + 1);
  const names = dataset === 'fewrel' ? Object.keys(fewRel.blobIds) : HUMSET_FILES;
  if (!names.includes(name)) {
    const choices = names.map((known) => `${dataset}:${known}`).join(', ');
    throw new UserError(`There is no data file "${reference}". Use one of ${choices}, or a path.`);
  }
  return dataset === 'fewrel' ? fetchFewRel(name, fewRel) : fetchHumSet(name);
}

async function fetchFewRel(name: string, { baseUrl, blobIds, folder }: FewRelSource): Promise<string> {
  const destination = join(folder, name);
  await download({
    label: `FewRel's ${name}`,
    request: { url: `${baseUrl}/${name}`, timeoutSeconds: 30 },
    destination,
    lockFile: `${destination}.lock`,
    checksum: { kind: 'git-blob', hex: blobIds[name] },
  });
  return destination;
}

async function fetchHumSet(name: string): Promise<string> {
  const { folder } = await fetchSnapshot(HUMSET, [{ anyOf: [`data/${name}`] }]);
  return join(folder, 'data', name);
}

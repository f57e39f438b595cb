import { callbackify } from 'node:util';
import { BufferReader } from 'pickleparser';
import yauzl from 'yauzl';
import { messageOf, UserError } from '../errors.ts';
import { FileBytes } from './file-bytes.ts';
import { ELEMENT_BYTES, type StoredTensor, span, tensorFile } from './stored-tensor.ts';
import type { TensorFile } from './tensor-file.ts';
import { findStateDict, type TensorView, unpickle } from './torch-pickle.ts';

const ZIP_MAGIC = Buffer.from('504b0304', 'hex');
/** The end of the first pickle in a legacy file: PyTorch's magic number. */
const LEGACY_MAGIC = Buffer.from('8a0a6cfc9c46f9206aa850192e', 'hex');
const MAGIC_WITHIN_BYTES = 32;
/** A legacy file does not say how long its pickles are. BERT-base's take under 100 kB. */
const MAX_LEGACY_PICKLE_BYTES = 2 ** 25;

interface ByteRange {
  position: number;
  length: number;
}

interface Checkpoint {
  value: unknown;
  /** Where each storage lies, by key. */
  ranges: Map<string, ByteRange>;
}

export function isPyTorch(fileStart: Buffer): boolean {
  return isZip(fileStart) || fileStart.includes(LEGACY_MAGIC);
}

/** Opens what `torch.save` wrote, in the zip format or the one before PyTorch 1.6. */
export async function openPyTorch(path: string): Promise<TensorFile> {
  const file = new FileBytes(path);
  const start = file.start(MAGIC_WITHIN_BYTES);
  if (!isPyTorch(start)) throw file.damaged('it does not start like a PyTorch checkpoint');
  const { value, ranges } = isZip(start) ? await readZip(file) : readLegacy(file);
  const views = [...findStateDict(file, value)];
  return tensorFile(file, new Map(views.map(([name, view]) => [name, locate(file, name, view, ranges)])));
}

function isZip(fileStart: Buffer): boolean {
  return fileStart.subarray(0, ZIP_MAGIC.length).equals(ZIP_MAGIC);
}

function locate(file: FileBytes, name: string, view: TensorView, ranges: Map<string, ByteRange>): StoredTensor {
  const { storage, offset, shape, strides } = view;
  const range = ranges.get(storage.key);
  const width = ELEMENT_BYTES[storage.type];
  if (!range) throw file.damaged(`the values of "${name}" are missing`);
  if (range.length !== storage.length * width || (span(view) > 0 && offset + span(view) > storage.length)) {
    throw file.damaged(`the values of "${name}" do not fit its shape [${shape}]`);
  }
  return { type: storage.type, shape, strides, position: range.position + offset * width };
}

/** One folder holds the pickle in `data.pkl`, and each storage in `data/KEY`. */
async function readZip(file: FileBytes): Promise<Checkpoint> {
  const entries = await listZip(file);
  const readEntry = (name: string): Buffer | undefined => {
    const range = entries.get(name);
    return range && Buffer.from(file.read(range.position, range.length));
  };
  const pickle = readEntry('data.pkl');
  if (!pickle) throw notFromTorchSave(file);
  if (readEntry('byteorder')?.toString() === 'big') {
    throw new UserError(`${file.path} is big-endian. Load it in PyTorch on this machine and save it again.`);
  }
  const storages = [...entries].filter(([name]) => name.startsWith('data/'));
  return {
    value: unpickle(file, new BufferReader(pickle)).value,
    ranges: new Map(storages.map(([name, range]) => [name.slice('data/'.length), range])),
  };
}

/** Where each entry's bytes lie, by its path below the top folder. */
async function listZip(file: FileBytes): Promise<Map<string, ByteRange>> {
  const entries = new Map<string, ByteRange>();
  try {
    const zip = await yauzl.fromRandomAccessReaderPromise(new ZipSource(file), file.size);
    for await (const entry of zip.eachEntry()) {
      if (entry.compressionMethod !== 0) throw notFromTorchSave(file);
      const { fileDataStart } = await zip.readLocalFileHeaderPromise(entry, { minimal: true });
      entries.set(entry.fileName.replace(/^[^/]*\//, ''), { position: fileDataStart, length: entry.compressedSize });
    }
    return entries;
  } catch (error) {
    throw error instanceof UserError ? error : file.damaged(`its zip index cannot be read (${messageOf(error)})`);
  }
}

/** With yauzl's own reader, a damaged offset throws inside a callback, where nothing can catch it. */
class ZipSource extends yauzl.RandomAccessReader {
  private readonly file: FileBytes;

  constructor(file: FileBytes) {
    super();
    this.file = file;
  }

  override read(
    into: Buffer,
    offset: number,
    length: number,
    position: number,
    done: (error: Error | null) => void,
  ): void {
    callbackify(async () => into.set(new Uint8Array(this.file.read(position, length)), offset))(done);
  }
}

function notFromTorchSave(file: FileBytes): UserError {
  return new UserError(
    `${file.path} is a zip archive, but not as torch.save writes one. If it contains the weights file, unpack it.`,
  );
}

/** Five pickles (magic, version, system, checkpoint, storage keys), then each storage after its length in 8 bytes. */
function readLegacy(file: FileBytes): Checkpoint {
  const start = file.start(MAX_LEGACY_PICKLE_BYTES);
  const reader = new BufferReader(start);
  reader.skip(start.indexOf(LEGACY_MAGIC) + LEGACY_MAGIC.length);
  const [, , { value, storages }, { value: keys }] = Array.from({ length: 4 }, () => unpickle(file, reader));
  if (!Array.isArray(keys)) throw file.damaged('its list of storages is missing');

  const ranges = new Map<string, ByteRange>();
  let end = reader.position;
  for (const key of keys) {
    const storage = storages.get(key);
    const length = Number(new BigInt64Array(file.read(end, 8))[0]);
    if (storage?.length !== length) throw file.damaged(`storage ${key} is not as its pickle describes it`);
    const range = { position: end + 8, length: length * ELEMENT_BYTES[storage.type] };
    ranges.set(key, range);
    end = range.position + range.length;
  }
  file.requireLength(end);
  return { value, ranges };
}

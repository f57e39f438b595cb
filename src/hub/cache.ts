import { randomUUID } from 'node:crypto';
import { copyFileSync, existsSync, mkdirSync, readFileSync, renameSync, symlinkSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { writeFileSync } from 'atomically';
import { isCommitHash, type Repository } from './requests.ts';
import { hubCacheFolder } from './settings.ts';

/** One repository's part of the Hugging Face cache, laid out as Python's huggingface_hub reads and writes it. */
export class RepositoryCache {
  readonly folder: string;
  private readonly lockFolder: string;

  constructor({ kind, id }: Repository) {
    const name = [`${kind}s`, ...id.split('/')].join('--');
    this.folder = join(hubCacheFolder(), name);
    this.lockFolder = join(hubCacheFolder(), '.locks', name);
  }

  snapshotFolder(commit: string): string {
    return join(this.folder, 'snapshots', commit);
  }

  blobFile(etag: string): string {
    return join(this.folder, 'blobs', etag);
  }

  lockFile(etag: string): string {
    return join(this.lockFolder, `${etag}.lock`);
  }

  findCommit(revision: string): string | undefined {
    if (isCommitHash(revision)) return revision;
    const ref = join(this.folder, 'refs', revision);
    return existsSync(ref) ? readFileSync(ref, 'utf8').trim() : undefined;
  }

  recordCommit(revision: string, commit: string): void {
    if (this.findCommit(revision) !== commit) writeFileSync(join(this.folder, 'refs', revision), commit);
  }

  has(commit: string, file: string): boolean {
    return existsSync(join(this.snapshotFolder(commit), file));
  }

  isKnownAbsent(commit: string, file: string): boolean {
    return existsSync(join(this.folder, '.no_exist', commit, file));
  }

  recordAbsent(commit: string, file: string): void {
    writeFileSync(join(this.folder, '.no_exist', commit, file), '');
  }

  /** Makes a downloaded blob appear in a snapshot. */
  link(commit: string, file: string, etag: string): void {
    const path = join(this.snapshotFolder(commit), file);
    const temporary = `${path}.${randomUUID()}`;
    mkdirSync(dirname(path), { recursive: true });
    try {
      symlinkSync(relative(dirname(path), this.blobFile(etag)), temporary);
    } catch {
      // Windows lets few accounts make symbolic links.
      copyFileSync(this.blobFile(etag), temporary);
    }
    renameSync(temporary, path);
  }
}

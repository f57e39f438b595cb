import { join } from 'node:path';
import { ExplainedError, UserError } from '../errors.ts';
import { notice } from '../progress.ts';
import { RepositoryCache } from './cache.ts';
import { download, explainedIfFileError } from './download.ts';
import { TransientError, withRetries } from './http.ts';
import { type AbsentFile, fileUrl, isCommitHash, lookUp, type RemoteFile, type Repository } from './requests.ts';
import { hubAuthorization, hubEndpoint, hubIsOffline, hubTimeoutSeconds } from './settings.ts';

/** How long to wait for the hub when the cache already has a usable copy. */
const BRIEF_WAIT_SECONDS = 3;

export interface WantedFile {
  /** Alternative file names, in order of preference. */
  anyOf: string[];
  optional?: boolean;
  /** Called with the file's path before later files are downloaded, which it can prevent by throwing. */
  check?(path: string): void;
  /** The names of further files that this one refers to. */
  listParts?(path: string): string[];
}

export interface Snapshot {
  folder: string;
  commit: string;
}

/** Gives a folder of the Hugging Face cache that holds the wanted files, all from one commit. */
export function fetchSnapshot(repo: Repository, wanted: WantedFile[]): Promise<Snapshot> {
  return new SnapshotFetcher(repo, wanted).fetch();
}

class SnapshotFetcher {
  private readonly cache: RepositoryCache;
  /** What the cache already offers, if it has every required file. */
  private readonly cached?: Snapshot;
  private readonly repo: Repository;
  private readonly wanted: WantedFile[];

  constructor(repo: Repository, wanted: WantedFile[]) {
    this.repo = repo;
    this.wanted = wanted;
    this.cache = new RepositoryCache(repo);
    const commit = this.cache.findCommit(repo.revision);
    if (commit && !this.firstMissing(commit)) this.cached = this.snapshotAt(commit);
  }

  async fetch(): Promise<Snapshot> {
    if (hubIsOffline()) return this.cached ?? this.failOffline();
    try {
      return await this.update();
    } catch (caught) {
      const error = explainedIfFileError(this.repo.id, caught);
      if (!this.cached || !(error instanceof ExplainedError)) throw error;
      const reason = error instanceof TransientError ? `The hub is out of reach: ${error.reason}.` : error.message;
      notice(`Using the cached ${this.repo.id}. ${reason}`);
      return this.cached;
    }
  }

  private async update(): Promise<Snapshot> {
    const commit = await this.currentCommit();
    for (const file of this.wanted) await this.fetchWanted(commit, file);
    // This comes last, so that after an interrupted update the branch still points at a complete snapshot.
    this.cache.recordCommit(this.repo.revision, commit);
    return this.snapshotAt(commit);
  }

  private async fetchWanted(commit: string, wanted: WantedFile): Promise<void> {
    const { anyOf, optional, check } = wanted;
    const name = await this.fetchAny(commit, anyOf);
    if (name) {
      check?.(join(this.cache.snapshotFolder(commit), name));
      for (const part of this.listParts(commit, name, wanted)) await this.fetchWanted(commit, part);
    } else if (!optional) {
      throw new UserError(
        `${this.repo.id} has no ${anyOf.join(' or ')} at revision ${this.repo.revision} on ${hubEndpoint()}. ` +
          `Choose a ${this.repo.kind} that has, or give a local copy.`,
      );
    }
  }

  private listParts(commit: string, name: string, { listParts }: WantedFile): WantedFile[] {
    const parts = listParts?.(join(this.cache.snapshotFolder(commit), name)) ?? [];
    return parts.map((part) => ({ anyOf: [part] }));
  }

  private async currentCommit(): Promise<string> {
    const { kind, id, revision } = this.repo;
    if (isCommitHash(revision)) return revision;
    const [file] = this.wanted[0].anyOf;
    const { commit } = await this.lookUp(revision, file);
    if (commit) return commit;
    throw new UserError(
      `${hubEndpoint()} has no ${kind} ${id} with a ${file} at revision ${revision} (404). Check the spelling.`,
    );
  }

  private async fetchAny(commit: string, files: string[]): Promise<string | undefined> {
    const cached = files.find((file) => this.cache.has(commit, file));
    if (cached) return cached;
    for (const file of files.filter((file) => !this.cache.isKnownAbsent(commit, file))) {
      const remote = await this.lookUp(commit, file);
      if (remote.exists) {
        await this.store(commit, file, remote);
        return file;
      }
      if (remote.commit) this.cache.recordAbsent(commit, file);
    }
    return undefined;
  }

  private async store(commit: string, file: string, { etag, size, checksum }: RemoteFile): Promise<void> {
    const request = {
      url: fileUrl({ ...this.repo, revision: commit }, file),
      headers: hubAuthorization(),
      timeoutSeconds: hubTimeoutSeconds('HF_HUB_DOWNLOAD_TIMEOUT'),
    };
    const paths = { destination: this.cache.blobFile(etag), lockFile: this.cache.lockFile(etag) };
    await download({ label: `${this.repo.id}/${file}`, request, ...paths, size, checksum });
    this.cache.link(commit, file, etag);
  }

  private lookUp(revision: string, file: string): Promise<RemoteFile | AbsentFile> {
    const repo = { ...this.repo, revision };
    const seconds = hubTimeoutSeconds('HF_HUB_ETAG_TIMEOUT');
    if (this.cached) return lookUp(repo, file, Math.min(seconds, BRIEF_WAIT_SECONDS));
    return withRetries(repo.id, () => lookUp(repo, file, seconds));
  }

  private firstMissing(commit: string, wanted = this.wanted): WantedFile | undefined {
    for (const file of wanted.filter(({ optional }) => !optional)) {
      const name = file.anyOf.find((name) => this.cache.has(commit, name));
      const missing = name ? this.firstMissing(commit, this.listParts(commit, name, file)) : file;
      if (missing) return missing;
    }
    return undefined;
  }

  private snapshotAt(commit: string): Snapshot {
    return { folder: this.cache.snapshotFolder(commit), commit };
  }

  private failOffline(): never {
    const { id, revision } = this.repo;
    const commit = this.cache.findCommit(revision);
    const { anyOf } = (commit && this.firstMissing(commit)) || this.wanted[0];
    throw new UserError(
      `${this.cache.folder} lacks ${anyOf.join(' or ')} of ${id} at revision ${revision}, and offline mode is on. ` +
        'Unset HF_HUB_OFFLINE and TRANSFORMERS_OFFLINE to download it, or give a local copy.',
    );
  }
}

import { download, explainedIfFileError } from '../data/download.ts';
import { ExplainedError, UserError } from '../errors.ts';
import { notice } from '../progress.ts';
import { RepositoryCache } from './cache.ts';
import { TransientError, withRetries } from './http.ts';
import { type AbsentFile, fileUrl, isCommitHash, lookUp, type RemoteFile, type Repository } from './requests.ts';
import { hubAuthorization, hubEndpoint, hubIsOffline, hubTimeoutSeconds } from './settings.ts';

/** How long to wait for the hub when the cache would do. */
const BRIEF_WAIT_SECONDS = 3;

export interface WantedFile {
  /** Names that would each do, the best first. */
  anyOf: string[];
  optional?: boolean;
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

  constructor(
    private readonly repo: Repository,
    private readonly wanted: WantedFile[],
  ) {
    this.cache = new RepositoryCache(repo);
    const commit = this.cache.commitOf(repo.revision);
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
    for (const { anyOf, optional } of this.wanted) {
      if ((await this.fetchAny(commit, anyOf)) || optional) continue;
      throw new UserError(
        `${this.repo.id} has no ${anyOf.join(' or ')} at revision ${this.repo.revision} on ${hubEndpoint()}. ` +
          `Choose a ${this.repo.kind} that has, or give a local copy.`,
      );
    }
    // Last, so that an interrupted update leaves the branch on a snapshot that is whole.
    this.cache.recordCommit(this.repo.revision, commit);
    return this.snapshotAt(commit);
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

  private async fetchAny(commit: string, files: string[]): Promise<boolean> {
    if (files.some((file) => this.cache.has(commit, file))) return true;
    for (const file of files.filter((file) => !this.cache.isKnownAbsent(commit, file))) {
      const remote = await this.lookUp(commit, file);
      if (remote.exists) {
        await this.store(commit, file, remote);
        return true;
      }
      if (remote.commit) this.cache.recordAbsent(commit, file);
    }
    return false;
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

  private firstMissing(commit: string): WantedFile | undefined {
    return this.wanted.find(({ anyOf, optional }) => !optional && !anyOf.some((file) => this.cache.has(commit, file)));
  }

  private snapshotAt(commit: string): Snapshot {
    return { folder: this.cache.snapshotFolder(commit), commit };
  }

  private failOffline(): never {
    const { id, revision } = this.repo;
    const commit = this.cache.commitOf(revision);
    const { anyOf } = (commit && this.firstMissing(commit)) || this.wanted[0];
    throw new UserError(
      `${this.cache.folder} lacks ${anyOf.join(' or ')} of ${id} at revision ${revision}, and offline mode is on. ` +
        'Unset HF_HUB_OFFLINE and TRANSFORMERS_OFFLINE to download it, or give a local copy.',
    );
  }
}

// Sessions of one model, each in a thread of its own. Whole batches side by side keep the cores busier than the parts of
// one batch would, and leave the main thread free to read and tokenise.
import { availableParallelism } from 'node:os';
import { extname, join } from 'node:path';
import { Worker } from 'node:worker_threads';
import { range } from '../../collections.ts';

export interface Feed {
  data: Float32Array | Int32Array | BigInt64Array;
  shape: number[];
}

export interface SessionSettings {
  /** The path that onnxruntime-node is loaded from. */
  library: string;
  model: Uint8Array;
  threads: number;
}

/** Whoever limits TensorFlow's threads means to limit these too. */
export const CORES: number = Number(process.env.TF_NUM_INTRAOP_THREADS) || availableParallelism();
export const WORKERS: number = Math.min(CORES, 4);
/** Each session has its own copy of the weights, so a large model gets fewer. */
const BYTES_FOR_COPIES = 2 ** 29;
const SCRIPT = join(import.meta.dirname, `session-worker${extname(import.meta.filename)}`);

export class SessionPool {
  private readonly sessions: Session[];

  constructor(library: string, model: Uint8Array) {
    const count = Math.max(1, Math.min(WORKERS, Math.floor(BYTES_FOR_COPIES / model.length)));
    this.sessions = range(count).map(
      (index) => new Session({ library, model, threads: Math.floor((CORES + index) / count) }),
    );
  }

  run(feeds: Record<string, Feed>): Promise<Float32Array[]> {
    return this.sessions.reduce((idlest, each) => (each.load < idlest.load ? each : idlest)).run(feeds);
  }

  close(): void {
    for (const session of this.sessions) session.close();
  }
}

class Session {
  private readonly worker: Worker;
  /** The worker answers in order. */
  private readonly waiting: PromiseWithResolvers<Float32Array[]>[] = [];
  private failure?: unknown;

  constructor(settings: SessionSettings) {
    // Some of the process's own options, such as --input-type, are errors for a worker.
    this.worker = new Worker(SCRIPT, { workerData: settings, execArgv: [] });
    this.worker.on('message', (results: Float32Array[]) => {
      this.waiting.shift()?.resolve(results);
      if (this.load === 0) this.worker.unref();
    });
    this.worker.on('error', (error) => {
      this.failure = error;
      for (const { reject } of this.waiting.splice(0)) reject(error);
    });
    this.worker.unref();
  }

  get load(): number {
    return this.waiting.length;
  }

  run(feeds: Record<string, Feed>): Promise<Float32Array[]> {
    if (this.failure) return Promise.reject(this.failure);
    const answer = Promise.withResolvers<Float32Array[]>();
    this.waiting.push(answer);
    this.worker.ref();
    this.worker.postMessage(feeds);
    return answer.promise;
  }

  close(): void {
    this.worker.postMessage(null);
  }
}

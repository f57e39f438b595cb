// The thread of one session. It answers each message of inputs with the outputs, and ends at null.
import { on } from 'node:events';
import { createRequire } from 'node:module';
import { type MessagePort, parentPort, workerData } from 'node:worker_threads';
import type { Feed, SessionSettings } from './session-pool.ts';

/** What is used of onnxruntime-node, whose own types may not be installed. */
interface Library {
  Tensor: new (data: Feed['data'], shape: number[]) => unknown;
  InferenceSession: {
    create(
      model: Uint8Array,
      options: object,
    ): Promise<{
      outputNames: string[];
      run(feeds: object): Promise<Record<string, { data: Float32Array }>>;
      release(): Promise<void>;
    }>;
  };
}

const port = parentPort as MessagePort;
const settings: SessionSettings = workerData;
const { InferenceSession, Tensor }: Library = createRequire(import.meta.url)(settings.library);
const session = await InferenceSession.create(settings.model, {
  intraOpNumThreads: settings.threads,
  // No two batches have the same sizes.
  enableMemPattern: false,
  logSeverityLevel: 3,
});
settings.model = new Uint8Array();

for await (const [feeds] of on(port, 'message') as AsyncIterable<[Record<string, Feed> | null]>) {
  if (!feeds) break;
  const inputs = Object.entries(feeds).map(([name, { data, shape }]) => [name, new Tensor(data, shape)]);
  const outputs = await session.run(Object.fromEntries(inputs));
  port.postMessage(session.outputNames.map((name) => outputs[name].data));
}
await session.release();

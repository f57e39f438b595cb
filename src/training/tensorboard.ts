// TensorBoard's event files: TFRecords of the Event message in TensorFlow's event.proto.
import { appendFileSync, mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { crc32c } from 'node:zlib';
import { BinaryWriter, WireType } from '@bufbuild/protobuf/wire';

const EVENT = { wallTime: 1, step: 2, fileVersion: 3, summary: 5, sessionLog: 7 };
const SUMMARY = { value: 1 };
const VALUE = { tag: 1, simpleValue: 2 };
const SESSION_LOG = { status: 1 };
const STATUS_START = 1;

export class ScalarLog {
  private readonly path: string;

  /** TensorBoard drops whatever earlier files hold from `firstStep` on. */
  constructor(folder: string, firstStep: number) {
    mkdirSync(folder, { recursive: true });
    this.path = join(folder, `events.out.tfevents.${Date.now()}`);
    this.append(eventAt(0).tag(EVENT.fileVersion, WireType.LengthDelimited).string('brain.Event:2'));
    const log = eventAt(firstStep).tag(EVENT.sessionLog, WireType.LengthDelimited).fork();
    this.append(log.tag(SESSION_LOG.status, WireType.Varint).int32(STATUS_START).join());
  }

  write(step: number, scalars: [tag: string, value: number][]): void {
    const summary = eventAt(step).tag(EVENT.summary, WireType.LengthDelimited).fork();
    for (const [tag, value] of scalars) {
      summary.tag(SUMMARY.value, WireType.LengthDelimited).fork();
      summary.tag(VALUE.tag, WireType.LengthDelimited).string(tag);
      summary.tag(VALUE.simpleValue, WireType.Bit32).float(Math.fround(value)).join();
    }
    this.append(summary.join());
  }

  private append(event: BinaryWriter): void {
    const data = event.finish();
    const length = new BinaryWriter().fixed64(data.length).finish();
    appendFileSync(this.path, Buffer.concat([length, computeChecksum(length), data, computeChecksum(data)]));
  }
}

function eventAt(step: number): BinaryWriter {
  const event = new BinaryWriter().tag(EVENT.wallTime, WireType.Bit64).double(Date.now() / 1000);
  return event.tag(EVENT.step, WireType.Varint).int64(step);
}

/** TFRecord's masked CRC-32C. */
function computeChecksum(bytes: Uint8Array): Uint8Array {
  const crc = crc32c(bytes);
  return new BinaryWriter().fixed32((((crc >>> 15) | (crc << 17)) + 0xa282ead8) >>> 0).finish();
}

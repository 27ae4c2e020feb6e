// Turns a whole message into the form that a peer of the other descriptor version has.

import { Writer } from "../../src/amqp/writer.ts";
import { dataIn } from "../../src/message/body-data.ts";
import { Envelope } from "../../src/message/envelope.ts";
import { writeVersion1Head, writeVersion2Head } from "../../src/message/mq/version-1.ts";

const read = (bytes: Buffer) => new Envelope().read(bytes, 0, bytes.length);

export function toVersion1(bytes: Buffer): Buffer | undefined {
  const [out, data] = [new Writer(), dataIn(read(bytes))];
  return writeVersion1Head(out, read(bytes), data.length) ? Buffer.concat([out.take(), data]) : undefined;
}

export function toVersion2(bytes: Buffer): Buffer | undefined {
  const [out, data] = [new Writer(), dataIn(read(bytes))];
  const skipped = writeVersion2Head(out, read(bytes), data.length);
  return skipped === undefined ? undefined : Buffer.concat([out.take(), data.subarray(skipped)]);
}

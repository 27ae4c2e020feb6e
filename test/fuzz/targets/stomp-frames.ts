// STOMP's frames and headers by themselves, which is far quicker than with a broker behind them.

import assert from "node:assert";
import { Writer } from "../../../src/amqp/writer.ts";
import { ByteBuffer } from "../../../src/base/byte-buffer.ts";
import { WaybillError } from "../../../src/base/errors.ts";
import { Envelope } from "../../../src/message/envelope.ts";
import { FrameReader } from "../../../src/protocols/stomp/frame-reader.ts";
import { DIALECTS, VERSIONS, writeHeaders } from "../../../src/protocols/stomp/syntax.ts";
import { writeHead } from "../../../src/protocols/text/head-from-headers.ts";
import { HeaderList } from "../../../src/protocols/text/header-list.ts";
import { addHeaders } from "../../../src/protocols/text/headers-from-head.ts";
import { toJmsAddress } from "../../../src/protocols/text/jms-address.ts";
import { MessageIds } from "../../../src/protocols/text/message-ids.ts";
import { SortedHeaders } from "../../../src/protocols/text/standard-headers.ts";
import { Random } from "../../simulation/random.ts";
import { SimulatedClock } from "../../simulation/simulated-clock.ts";
import { attempt, hashOf, type Input, lend, piecesOf } from "../harness.ts";
import { checkMessage } from "../stage.ts";

const to = toJmsAddress("q", "queue");

/** The head of a message with these headers, as a subscriber would be given it. */
function redelivered(headers: HeaderList): Buffer | undefined {
  const out = new Writer();
  const posting = { headers, sorted: new SortedHeaders(), to, replyTo: undefined, ids: new MessageIds("a"), now: 1 };
  const convert = () => {
    posting.sorted.sort(headers);
    writeHead(out, posting, 5);
  };
  const refusal = attempt(convert, "PROTOCOL_VIOLATION", "MESSAGE_INVALID");
  const head = out.take();
  if (refusal instanceof WaybillError) return undefined;
  checkMessage(head);
  const [given, written] = [new HeaderList(), new ByteBuffer()];
  addHeaders(given, new Envelope().read(head, 0, head.length), 1);
  writeHeaders(written, DIALECTS["1.2"], given, 0);
  const lines = written.take();
  const lineCount = lines.toString("latin1").split("\n").length - 1;
  assert(lineCount <= given.count && !lines.includes(0), "A header breaks out of its line.");
  given.release();
  return lines;
}

async function read(pieces: Iterable<Buffer>, version: string): Promise<unknown[]> {
  const clock = new SimulatedClock();
  const events: unknown[] = [];
  let body = "";
  const handler = {
    onHead(command, headers, bodyLength) {
      const pairs = Array.from({ length: headers.count }, (_, i) => [headers.name(i), headers.value(i)]);
      return events.push([command, pairs, bodyLength, command === "SEND" && redelivered(headers)]) > 0;
    },
    onBody: (bytes, start, end) => (body += bytes.toString("latin1", start, end)),
    onBodyEnd: () => events.push(body),
    onFrameDone: () => (body = ""),
    onIdle() {},
    onEnd: (error) => events.push(error?.message),
  };
  const reader = new FrameReader(handler, { write: () => true, end() {}, pause() {}, resume() {} }, clock);
  reader.dialect = DIALECTS[version];
  for (const piece of pieces) lend(piece, reader.receive.bind(reader));
  reader.inputEnded();
  await clock.run(0);
  return events;
}

export async function checkFrames(input: Input): Promise<void> {
  const [bytes, hash] = [Buffer.concat(input), hashOf(input)];
  const version = VERSIONS[hash % VERSIONS.length];
  assert.deepStrictEqual(await read(piecesOf(bytes, new Random(hash)), version), await read([bytes], version));
}

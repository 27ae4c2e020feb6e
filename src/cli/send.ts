// `waybill send`: sends a text, files or lines, and ends once the broker has confirmed them all.

import { type Command, InvalidArgumentError, Option } from "commander";
import { MIB } from "../base/bytes.ts";
import { WaybillError } from "../base/errors.ts";
import { counted, quote } from "../base/text.ts";
import { parseSize } from "../base/units.ts";
import type { Connection, MessageFields, OutgoingMessage } from "../client/index.ts";
import { addCommonOptions, notEmpty, parseTimeout, repeated, urlOption } from "./common-options.ts";
import { findBroker } from "./find-broker.ts";
import { textOfInput } from "./input.ts";
import { addMessageOptions, type MessageOptions, messageFieldsOf } from "./message-options.ts";
import { answer, warn } from "./output.ts";
import { withProgress } from "./progress.ts";
import { type Reading, Sending } from "./send-many.ts";
import { type OneOptions, prepare, type SentOne } from "./send-one.ts";
import { Source } from "./sources.ts";
import { interruption } from "./stop-signals.ts";
import { sendAndTrack, type TrackOptions } from "./track.ts";
import { withConnection } from "./with-connection.ts";

interface SendOptions extends MessageOptions, OneOptions, TrackOptions {
  readonly file?: readonly string[];
  readonly lines?: boolean;
  readonly jsonLines?: boolean;
}

interface Sent {
  readonly messages: number;
  /** Of the input. */
  readonly bytes: number;
}

export function addSendCommand(program: Command): void {
  const jsonLines = new Option("--json-lines", "each line describes a message, as `receive --json` writes it");
  const segmentSize = new Option(
    "--segment-size <size>",
    "send it in segments of this size (default: 1MiB, if it is over 64MiB)",
  );
  const command = program
    .command("send")
    .description("send messages, and wait until the broker confirms them")
    .argument("<address>", "a queue or topic, such as orders or /topic/prices")
    .argument("[body]", "the text to send (default: standard input, as bytes)")
    .option("-f, --file <path>", "read this in place of standard input (repeatable)", (path, earlier?: string[]) =>
      repeated(notEmpty(path), earlier),
    )
    .option("--text", "send the input as text, not as bytes")
    .option("--lines", "send each line of the input as a text message")
    .addOption(jsonLines.conflicts(["lines", "text"]))
    .addOption(segmentSize.argParser(parseSegmentSize).conflicts("text"))
    .option("--track", "show it arriving and being consumed, and wait until all of it has been")
    .option("--timeout <duration>", "with --track, stop waiting this long after the send", parseTimeout);
  addCommonOptions(addMessageOptions(command)).addOption(urlOption()).action(send);
}

async function send(address: string, body: string | undefined, options: SendOptions): Promise<void> {
  const { file = ["-"], lines, jsonLines } = options;
  const isMany = lines || jsonLines || file.length > 1;
  if (body !== undefined && (options.file || isMany)) {
    throw new WaybillError(
      "USAGE",
      "A body cannot be given with --file, --lines or --json-lines. Name a file with --file.",
    );
  }
  if (isMany && options.messageId !== undefined) {
    throw new WaybillError(
      "USAGE",
      "Several messages cannot share a --message-id. Give each its own with --json-lines.",
    );
  }
  if (isMany && (options.track || options.segmentSize)) {
    throw new WaybillError("USAGE", "--track and --segment-size are for one message. Send each file by itself.");
  }
  if (options.timeout && !options.track)
    throw new WaybillError("USAGE", "--timeout limits --track. Give both, or neither.");
  if (file.indexOf("-") !== file.lastIndexOf("-")) throw new WaybillError("USAGE", "Name standard input only once.");
  const fields = messageFieldsOf(options);
  const sources = body === undefined ? await Promise.all(file.map(Source.at)) : [];
  // Each line of JSON says for itself whether it is persistent.
  const persistent = jsonLines ? undefined : !options.nonPersistent;
  const tell = (sent: Sent & SentOne): Promise<void> => {
    const what = isMany ? counted(sent.messages, "message") : counted(sent.bytes, "byte");
    const how = sent.segments === undefined ? "" : ` in ${counted(sent.segments, "segment")}`;
    return answer(options, { address, ...sent, persistent }, [`Sent ${what}${how} to ${quote(address)}.`]);
  };
  const onDisconnect = (loss: WaybillError) => warn(options, loss, "Reconnecting.");
  // Reports in a temporary queue go with the connection, and would be waited for in vain.
  const reconnection = options.track && options.replyTo === undefined ? { reconnectAttempts: 0 } : { onDisconnect };
  await withConnection({ ...(await findBroker(options)), ...reconnection }, async (connection) => {
    const signal = stopFor(connection);
    if (isMany)
      return tell(await sendSources(connection, address, sources, await readingOf(address, fields, options), signal));
    const shipment = await prepare(connection, address, body ?? sources[0]!, fields, options, signal);
    const onSent = (sent: SentOne) => tell({ messages: 1, ...sent });
    return options.track ? sendAndTrack(connection, shipment, options, onSent, signal) : onSent(await shipment.send());
  });
}

/** Aborts when the command is interrupted or its connection ends, either of which a read of its input would miss. */
function stopFor(connection: Connection): AbortSignal {
  const lost = new AbortController();
  void connection.closed.then((error) => error && lost.abort(error));
  return AbortSignal.any([interruption(), lost.signal]);
}

async function sendSources(
  connection: Connection,
  address: string,
  sources: Source[],
  reading: Reading,
  signal: AbortSignal,
): Promise<Sent> {
  const sending = new Sending(await connection.producer(address), sources);
  signal.addEventListener("abort", () => sending.stop(signal.reason));
  if (signal.aborted) sending.stop(signal.reason);
  await withProgress(
    "Sent",
    () => sending.progress,
    () => sending.run(reading),
  );
  return { messages: sending.confirmed, bytes: sending.bytesRead };
}

async function readingOf(address: string, fields: MessageFields, options: SendOptions): Promise<Reading> {
  const asText = (text: string): OutgoingMessage => ({ text, ...fields });
  if (options.lines) return { line: asText };
  if (!options.jsonLines)
    return { whole: (bytes) => (options.text ? asText(textOfInput(bytes)) : { bytes, ...fields }) };
  const { messagesFromJson } = await import("./message-json.ts");
  return { line: messagesFromJson(address, fields) };
}

function parseSegmentSize(text: string): number {
  const bytes = parseSize(text) ?? 0;
  if (bytes < 16 || bytes > 1024 * MIB)
    throw new InvalidArgumentError("Give a size from 16 bytes to 1GiB, such as 256KiB.");
  return bytes;
}

// `waybill send`: sends a text, files or lines, and ends once the broker has confirmed them all.

import { type Command, Option } from "commander";
import { WaybillError } from "../base/errors.ts";
import { quote } from "../base/text.ts";
import type { Connection, MessageFields, OutgoingMessage } from "../client/index.ts";
import { addCommonOptions, type CommonOptions, notEmpty, repeated, urlOption } from "./common-options.ts";
import { findBroker } from "./find-broker.ts";
import { textOfInput } from "./input.ts";
import { addMessageOptions, type MessageOptions, messageFieldsOf } from "./message-options.ts";
import { answer, counted } from "./output.ts";
import { withProgress } from "./progress.ts";
import { type Reading, Sending } from "./send-many.ts";
import { Source } from "./sources.ts";
import { onStopSignal } from "./stop-signals.ts";
import { withConnection } from "./with-connection.ts";

interface SendOptions extends CommonOptions, MessageOptions {
  readonly file?: readonly string[];
  readonly text?: boolean;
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
    .addOption(jsonLines.conflicts(["lines", "text"]));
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
  if (file.indexOf("-") !== file.lastIndexOf("-")) throw new WaybillError("USAGE", "Name standard input only once.");
  const fields = messageFieldsOf(options);
  const sources = body === undefined ? await Promise.all(file.map(Source.at)) : [];
  const { messages, bytes } = await withConnection(await findBroker(options), async (connection) => {
    if (body === undefined) return sendSources(connection, address, sources, await readingOf(address, fields, options));
    await connection.send(address, { ...fields, text: body });
    return { messages: 1, bytes: Buffer.byteLength(body) };
  });
  // Each line of JSON says for itself whether it is persistent.
  const persistent = jsonLines ? undefined : !options.nonPersistent;
  const what = isMany ? counted(messages, "message") : counted(bytes, "byte");
  await answer(options, { address, messages, bytes, persistent }, [`Sent ${what} to ${quote(address)}.`]);
}

async function sendSources(
  connection: Connection,
  address: string,
  sources: Source[],
  reading: Reading,
): Promise<Sent> {
  const sending = new Sending(await connection.producer(address), sources);
  onStopSignal(() => sending.stop(new WaybillError("ABORTED", "The command was interrupted.")));
  void connection.closed.then((error) => error && sending.stop(error));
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

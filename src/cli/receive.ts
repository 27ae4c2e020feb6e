// `waybill receive`: takes messages and writes them out.

import { type Command, InvalidArgumentError, Option } from "commander";
import { WaybillError } from "../base/errors.ts";
import { counted, quote } from "../base/text.ts";
import type { Connection, Consumer } from "../client/index.ts";
import { addCommonOptions, type CommonOptions, notEmpty, parseTimeout, urlOption } from "./common-options.ts";
import { findBroker } from "./find-broker.ts";
import { bodyAndLineBreak, exactBody, type MessageFormat, printableBody } from "./message-format.ts";
import { isOutputAFile, warn } from "./output.ts";
import { withProgress } from "./progress.ts";
import { receiveWhole } from "./receive-whole.ts";
import { onStopSignal } from "./stop-signals.ts";
import { Transcript } from "./transcript.ts";
import { withConnection } from "./with-connection.ts";

interface ReceiveOptions extends CommonOptions {
  readonly count: number;
  /** In milliseconds. */
  readonly timeout?: number;
  readonly selector?: string;
  readonly subscription?: string;
  readonly output?: string;
}

interface Outage {
  /** Set while the broker is away. */
  loss: WaybillError | undefined;
  /** When it was last reached again, by `performance.now`. */
  endedAt: number;
}

const MAY_COME_AGAIN = "The messages that were written last may come again.";

/** After this long, a terminal that shows nothing looks like a command that has hung. */
const SILENCE_MS = 1000;

/** More than the usual, so that each sync of the output covers more messages. */
const PREFETCH = 8000;

export function addReceiveCommand(program: Command): void {
  const output = new Option("-o, --output <file>", "write one whole message to this file, joining its segments");
  const command = program
    .command("receive")
    .description("take messages and write their bodies to standard output")
    .argument("<address>", "a queue or topic, such as orders or /topic/prices")
    .option("--count <n>", 'how many messages to take, or "all"', parseCount, 1)
    .option("--timeout <duration>", "stop once no message has come for this long, such as 5s", parseTimeout)
    .option("--selector <condition>", `take only what matches, such as "region = 'EU'"`, notBlank)
    .option("--subscription <name>", "take from this shared durable subscription, which is made if need be", notEmpty)
    .addOption(output.argParser(notEmpty).conflicts("subscription"));
  addCommonOptions(command).addOption(urlOption()).action(receive);
}

async function receive(address: string, options: ReceiveOptions): Promise<void> {
  if (options.output !== undefined) {
    if (options.count === 1) return receiveWhole(address, options.output, options);
    throw new WaybillError("USAGE", "--output takes one message. Leave out --count, or run it once for each.");
  }
  const outage: Outage = { loss: undefined, endedAt: 0 };
  const onDisconnect = (loss: WaybillError): void => {
    outage.loss = loss;
    warn(options, loss, `Reconnecting. ${MAY_COME_AGAIN}`);
  };
  const onReconnect = () => Object.assign(outage, { loss: undefined, endedAt: performance.now() });
  const broker = { ...(await findBroker(options)), onDisconnect, onReconnect };
  const received = await withConnection(broker, (connection) => writeMessages(connection, address, options, outage));
  if (received < options.count && Number.isFinite(options.count)) {
    const problem = `Stopped waiting with ${received} of ${options.count} messages from ${quote(address)}.`;
    throw new WaybillError("NOT_FOUND", `${problem} Check the address, or wait longer.`);
  }
}

async function writeMessages(
  connection: Connection,
  address: string,
  options: ReceiveOptions,
  outage: Outage,
): Promise<number> {
  const { count, selector, subscription } = options;
  const stopping = new AbortController();
  const stop = (): void => stopping.abort();
  const transcript = new Transcript(await chooseFormat(options), stop);
  onStopSignal(stop);
  const session = await connection.session({ acknowledge: "individual" });
  const consumer = await session.consumer(address, {
    limit: count,
    prefetch: PREFETCH,
    selector,
    subscription,
    shared: Boolean(subscription),
  });
  const hint = setTimeout(() => {
    if (transcript.written === 0 && process.stdout.isTTY && process.stderr.isTTY && !options.json) {
      process.stderr.write(`Waiting for a message from ${quote(address)}. Ctrl-C stops.\n`);
    }
  }, SILENCE_MS).unref();
  const work = () => copy(consumer, transcript, options, outage, stopping.signal).finally(() => transcript.flush());
  const measure = () => ({
    messages: transcript.written,
    share: Number.isFinite(count) ? transcript.written / count : undefined,
  });
  // A bar would garble messages that go to the same terminal, perhaps by way of a pipe.
  await (isOutputAFile() ? withProgress("Received", measure, work) : work());
  clearTimeout(hint);
  if (outage.loss === undefined && transcript.isAcknowledged) return transcript.written;
  // Silence from a broker that is away does not show that the queue is empty.
  const message = `Stopped after ${counted(transcript.written, "message")}, cut off from the broker. ${MAY_COME_AGAIN}`;
  throw new WaybillError("CONNECTION_LOST", `${message} Check that it runs.`, { cause: outage.loss });
}

async function copy(
  consumer: Consumer,
  transcript: Transcript,
  options: ReceiveOptions,
  outage: Outage,
  signal: AbortSignal,
): Promise<void> {
  const wait = { timeoutMs: options.timeout, signal };
  for (let left = options.count; left > 0; ) {
    const message = await consumer.receive(wait).catch((error) => {
      if (!signal.aborted) throw error;
    });
    if (message) {
      transcript.add(message);
      left--;
      wait.timeoutMs = options.timeout;
      if (transcript.isFull) await transcript.flush();
      continue;
    }
    // The broker may have been waiting for acknowledgements, which a slow reader holds up.
    await transcript.flush();
    const quietSince = Math.max(transcript.writtenAt, outage.endedAt);
    wait.timeoutMs = Math.floor(quietSince + (options.timeout ?? 0) - performance.now());
    if (signal.aborted || wait.timeoutMs <= 0) return;
  }
}

async function chooseFormat({ json, count }: ReceiveOptions): Promise<MessageFormat> {
  if (json) return (await import("./message-json.ts")).messageToJson;
  if (process.stdout.isTTY) return printableBody;
  return count === 1 ? exactBody : bodyAndLineBreak;
}

/** An unset shell variable must not come to mean every message. */
function notBlank(text: string): string {
  return notEmpty(text.trim());
}

function parseCount(text: string): number {
  if (text === "all") return Number.POSITIVE_INFINITY;
  if (!/^[1-9]\d{0,14}$/.test(text)) throw new InvalidArgumentError('Give a whole number of at least 1, or "all".');
  return Number(text);
}

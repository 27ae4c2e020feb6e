// `waybill receive`: takes messages and writes them out.
// Invariant: a message is acknowledged only after all of it has been written.

import { type Command, InvalidArgumentError } from "commander";
import { SystemClock, type Timer } from "../base/clock.ts";
import { WaybillError } from "../base/errors.ts";
import { quote } from "../base/text.ts";
import { DURATION_FORM, parseDuration } from "../base/units.ts";
import type { Connection } from "../client/index.ts";
import { addCommonOptions, type CommonOptions, urlOption } from "./common-options.ts";
import { findBroker } from "./find-broker.ts";
import { bodyAndLineBreak, exactBody, type MessageFormat, messageAsJson, printableBody } from "./message-format.ts";
import { writeOutput } from "./output.ts";
import { onStopSignal } from "./stop-signals.ts";
import { withConnection } from "./with-connection.ts";

interface ReceiveOptions extends CommonOptions {
  readonly count: number;
  /** In milliseconds. */
  readonly timeout?: number;
}

export function addReceiveCommand(program: Command): void {
  const command = program
    .command("receive")
    .description("take messages and write their bodies to standard output")
    .argument("<address>", "a queue or topic, such as orders or /topic/prices")
    .option("--count <n>", 'how many messages to take, or "all"', parseCount, 1)
    .option("--timeout <duration>", "stop once no message has come for this long, such as 5s", parseTimeout);
  addCommonOptions(command).addOption(urlOption()).action(receive);
}

async function receive(address: string, options: ReceiveOptions): Promise<void> {
  const broker = await findBroker(options);
  const received = await withConnection(broker, (connection) => writeMessages(connection, address, options));
  if (received < options.count && Number.isFinite(options.count)) {
    const problem = `Stopped waiting with ${received} of ${options.count} messages from ${quote(address)}.`;
    throw new WaybillError("NOT_FOUND", `${problem} Check the address, or wait longer.`);
  }
}

async function writeMessages(connection: Connection, address: string, options: ReceiveOptions): Promise<number> {
  const format = chooseFormat(options);
  const clock = new SystemClock();
  const waiting = new AbortController();
  const stop = (): void => waiting.abort();
  const startTimer = (): Timer | undefined => (options.timeout ? clock.after(options.timeout, stop) : undefined);
  onStopSignal(stop);

  let received = 0;
  let timer = startTimer();
  try {
    for await (const message of connection.messages(address, { limit: options.count, signal: waiting.signal })) {
      // Time spent on a slow reader is not time spent waiting for a message.
      timer?.cancel();
      const { messageId, persistent, deliveryCount, properties } = message;
      const body = message.bodyType === "json" ? message.bytes().toString() : message.body;
      await writeOutput(format({ body, messageId, persistent, deliveryCount, properties }));
      received++;
      timer = startTimer();
    }
  } finally {
    timer?.cancel();
  }
  return received;
}

function chooseFormat({ json, count }: ReceiveOptions): MessageFormat {
  if (json) return messageAsJson;
  if (process.stdout.isTTY) return printableBody;
  return count === 1 ? exactBody : bodyAndLineBreak;
}

function parseCount(text: string): number {
  if (text === "all") return Number.POSITIVE_INFINITY;
  if (!/^[1-9]\d{0,14}$/.test(text)) throw new InvalidArgumentError('Give a whole number of at least 1, or "all".');
  return Number(text);
}

function parseTimeout(text: string): number {
  const timeoutMs = parseDuration(text);
  if (!timeoutMs) throw new InvalidArgumentError(`Give ${DURATION_FORM}, and more than 0.`);
  return timeoutMs;
}

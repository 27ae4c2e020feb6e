// `waybill send`: sends one message, and ends once the broker has confirmed it.

import type { Command } from "commander";
import { quote } from "../base/text.ts";
import { addCommonOptions, type CommonOptions, urlOption } from "./common-options.ts";
import { findBroker } from "./find-broker.ts";
import { readInput, readInputText } from "./input.ts";
import { answer } from "./output.ts";
import { withConnection } from "./with-connection.ts";

interface SendOptions extends CommonOptions {
  readonly nonPersistent?: boolean;
  readonly text?: boolean;
}

export function addSendCommand(program: Command): void {
  const command = program
    .command("send")
    .description("send a message, and wait until the broker confirms it")
    .argument("<address>", "a queue or topic, such as orders or /topic/prices")
    .argument("[body]", "the text to send (default: standard input, as bytes)")
    .option("--text", "send standard input as text, not as bytes")
    .option("--non-persistent", "do not keep the message through a restart of the broker");
  addCommonOptions(command).addOption(urlOption()).action(send);
}

async function send(address: string, text: string | undefined, options: SendOptions): Promise<void> {
  const broker = await findBroker(options);
  const body = text ?? (await (options.text ? readInputText() : readInput()));
  const persistent = !options.nonPersistent;
  const message = typeof body === "string" ? { text: body, persistent } : { bytes: body, persistent };
  await withConnection(broker, (connection) => connection.send(address, message));
  const bytes = Buffer.byteLength(body);
  await answer(options, { address, bytes, persistent }, [
    `Sent ${bytes} ${bytes === 1 ? "byte" : "bytes"} to ${quote(address)}.`,
  ]);
}

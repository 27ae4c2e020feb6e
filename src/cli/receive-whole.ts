// `waybill receive --output`: writes one whole message, of any size, to a file.
// Invariant: none of its segments is acknowledged until the disk holds the whole file under its name.

import { MIB } from "../base/bytes.ts";
import { WaybillError } from "../base/errors.ts";
import { counted, quote } from "../base/text.ts";
import type { Connection, IncomingStream } from "../client/index.ts";
import type { CommonOptions } from "./common-options.ts";
import { findBroker } from "./find-broker.ts";
import { exactBody } from "./message-format.ts";
import { answer, warn } from "./output.ts";
import { type Output, openOutput } from "./output-file.ts";
import { withProgress } from "./progress.ts";
import { interruption } from "./stop-signals.ts";
import { withConnection } from "./with-connection.ts";

interface WholeOptions extends CommonOptions {
  /** In milliseconds. */
  readonly timeout?: number;
  readonly selector?: string;
}

export async function receiveWhole(address: string, path: string, options: WholeOptions): Promise<void> {
  if (path === "-" && (options.json || process.stdout.isTTY)) {
    throw new WaybillError(
      "USAGE",
      "--output - writes bare bytes. Pipe them somewhere without --json, or name a file.",
    );
  }
  const broker = await findBroker(options);
  const signal = interruption();
  const output = await openOutput(path);
  const take = async (connection: Connection) => {
    const { selector, timeout: timeoutMs } = options;
    for await (const stream of connection.streams(address, { selector, timeoutMs, signal })) {
      const bytes = await save(stream, output, signal).catch(async (error) => {
        // It is not the message's fault, so this must not count towards its delivery limit.
        await stream.release();
        throw error;
      });
      await stream.acknowledge().catch((cause: WaybillError) => {
        const message = `${quote(path)} is complete, but the message may still be in its queue. ${cause.message}`;
        throw new WaybillError(cause.code, message, { cause });
      });
      const { messageId, groupId, properties } = stream.head;
      return { bytes, messageId, groupId, properties };
    }
    throw new WaybillError(
      "NOT_FOUND",
      `Stopped waiting with no whole message from ${quote(address)}. Check the address, or wait longer.`,
    );
  };
  const onError = (error: WaybillError) => error.code === "INCOMPLETE" && warn(options, error);
  const onDisconnect = (loss: WaybillError) => warn(options, loss, "Reconnecting.");
  const received = await withConnection({ ...broker, onError, onDisconnect }, take).finally(output.close);
  if (path === "-") return;
  await answer(options, { address, output: path, ...received }, [
    `Wrote ${counted(received.bytes, "byte")} to ${quote(path)}.`,
  ]);
}

async function save(stream: IncomingStream, output: Output, signal: AbortSignal): Promise<number> {
  const isBytes = ["text", "json", "bytes"].includes(stream.head.bodyType);
  let bytes = 0;
  const copy = async (): Promise<void> => {
    for await (const chunk of isBytes || !stream.isRead ? stream : [Buffer.from(exactBody(stream.head))]) {
      signal.throwIfAborted();
      await output.write(chunk);
      bytes += chunk.length;
    }
    await output.finish();
  };
  await withProgress("MiB received:", () => ({ messages: bytes / MIB }), copy);
  return bytes;
}

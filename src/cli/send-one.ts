// Sends one body or file: as one message or, if it is large, in segments.

import { randomUUID } from "node:crypto";
import { MIB } from "../base/bytes.ts";
import { WaybillError } from "../base/errors.ts";
import type { Connection, MessageFields, Tracked } from "../client/index.ts";
import { textOfInput } from "./input.ts";
import { withProgress } from "./progress.ts";
import type { Source } from "./sources.ts";

/** Within a broker's default limit, so that whatever can reach an ordinary consumer as one message does. */
const LARGEST_UNSEGMENTED = 64 * MIB;

/** As many as a broker lets one consumer hold. */
const MOST_SEGMENTS = 250_000;

export interface OneOptions {
  readonly text?: boolean;
  readonly segmentSize?: number;
  readonly track?: boolean;
}

export interface SentOne {
  readonly bytes: number;
  readonly segments?: number;
  readonly groupId?: string;
}

/** Its id is known before it is sent, so that its first reports can be shown while the rest is under way. */
export interface Shipment {
  readonly id: Tracked;
  send(more?: MessageFields): Promise<SentOne>;
}

export async function prepare(
  connection: Connection,
  address: string,
  input: string | Source,
  fields: MessageFields,
  options: OneOptions,
  signal: AbortSignal,
): Promise<Shipment> {
  const content = await contentOf(input, options, signal);
  if (!("chunks" in content)) {
    const { messageId = `ID:${randomUUID()}` } = fields;
    const bytes = Buffer.byteLength("text" in content ? content.text : content.bytes);
    const send = (more = {}) => connection.send(address, { ...fields, ...more, ...content, messageId }, { signal });
    return { id: messageId, send: (more) => send(more).then(() => ({ bytes })) };
  }
  const segmentBytes = segmentSizeFor(typeof input === "string" ? 0 : (input.size ?? 0), options.segmentSize);
  const { groupId = `ID:${randomUUID().replaceAll("-", "")}` } = fields;
  const send = (more = {}) =>
    connection.sendStream(address, content.chunks, {
      ...fields,
      ...more,
      groupId,
      segmentBytes,
      signal,
    });
  if (options.track || typeof input === "string") return { id: { groupId }, send };
  const measure = () => ({ messages: input.bytesRead / MIB, share: input.size && input.bytesRead / input.size });
  return { id: { groupId }, send: () => withProgress("MiB sent:", measure, send) };
}

function segmentSizeFor(bytes: number, asked: number | undefined): number {
  const least = Math.ceil(bytes / MOST_SEGMENTS);
  if (asked === undefined || asked >= least) return asked ?? Math.max(MIB, least);
  throw new WaybillError(
    "USAGE",
    `No reader can join over ${MOST_SEGMENTS} segments. Give a --segment-size of at least ${least}.`,
  );
}

type Content = { text: string } | { bytes: Buffer } | { chunks: string | AsyncIterable<Buffer> };

async function contentOf(input: string | Source, options: OneOptions, signal: AbortSignal): Promise<Content> {
  if (typeof input === "string") return options.segmentSize ? { chunks: input } : { text: input };
  if (options.text) return { text: textOfInput(await input.whole(signal)) };
  const chunks = input.chunks(signal, MIB);
  if (options.segmentSize || (input.size ?? 0) > LARGEST_UNSEGMENTED) return { chunks };
  // A pipe does not say how much is coming.
  const beginning: Buffer[] = [];
  for (let next = await chunks.next(); !next.done; next = await chunks.next()) {
    beginning.push(next.value);
    if (input.bytesRead > LARGEST_UNSEGMENTED) return { chunks: joined(beginning, chunks) };
  }
  return { bytes: Buffer.concat(beginning) };
}

async function* joined(beginning: Buffer[], rest: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  beginning.reverse();
  while (beginning.length > 0) yield beginning.pop()!;
  yield* rest;
}

// Cuts a stream into pieces of one size, and knows the last one when it gives it.

import { WaybillError } from "../../base/errors.ts";
import { ignore, within } from "../waiting.ts";
import type { StreamSource } from "./stream-types.ts";

export interface Piece {
  /** Valid only until the next piece is asked for. */
  readonly data: Buffer;
  readonly isLast: boolean;
}

/** Only the last piece is shorter, and it is empty only if the stream is. */
export async function* cut(source: StreamSource, size: number, signal: AbortSignal): AsyncGenerator<Piece> {
  const chunks = chunksOf(source);
  const pending = Buffer.allocUnsafeSlow(size);
  let length = 0;
  try {
    for (let next = await within(0, chunks.next(), signal); !next.done; next = await within(0, chunks.next(), signal)) {
      for (let rest = next.value; rest.length > 0; ) {
        if (length === size) {
          yield { data: pending, isLast: false };
          length = 0;
        }
        const copied = rest.copy(pending, length);
        length += copied;
        rest = rest.subarray(copied);
      }
    }
    yield { data: pending.subarray(0, length), isLast: true };
  } finally {
    // Not awaited, since a source that has stalled answers only after its next chunk.
    chunks.return(undefined).catch(ignore);
  }
}

async function* chunksOf(source: StreamSource): AsyncGenerator<Buffer> {
  const isOneChunk = typeof source === "string" || source instanceof Uint8Array;
  if (!isOneChunk && !(Symbol.asyncIterator in Object(source) || Symbol.iterator in Object(source))) throw notAStream();
  for await (const chunk of isOneChunk ? [source] : source) {
    if (typeof chunk === "string") yield Buffer.from(chunk);
    else if (chunk instanceof Uint8Array) yield Buffer.from(chunk.buffer, chunk.byteOffset, chunk.length);
    else throw notAStream();
  }
}

function notAStream(): WaybillError {
  return new WaybillError(
    "USAGE",
    "That is not a stream of bytes. Give a readable stream, an iterable of Buffers, or bytes.",
  );
}

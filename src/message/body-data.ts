// A body as one run of bytes, which is what offsets and lengths count: its data sections end to end, the UTF-8 of
// its text, or, for any other body, its whole encoding.

import { Descriptor } from "../amqp/descriptors.ts";
import { BINARY8, NULL, STRING8, WIDE } from "../amqp/format-codes.ts";
import { Reader } from "../amqp/reader.ts";
import type { Writer } from "../amqp/writer.ts";
import type { Envelope } from "./envelope.ts";

/** "binary" is a value that holds bytes. */
export type BodyKind = "data" | "text" | "binary" | "encoded";

export type DataSink = (bytes: Buffer, start: number, end: number) => void;

const reader = new Reader();

export function bodyKindOf({ bytes, bodyStart, end }: Envelope): BodyKind {
  if (bodyStart === end) return "data";
  const section = reader.reset(bytes, bodyStart, end).descriptor();
  if (section === Descriptor["amqp-sequence"]) return "encoded";
  const code = reader.byte();
  if (section !== Descriptor["amqp-value"] || code === NULL) return "data";
  return (code & ~WIDE) === STRING8 ? "text" : (code & ~WIDE) === BINARY8 ? "binary" : "encoded";
}

/** Finds the data in a message that has been checked, piece by piece. No piece ends inside a section's size. */
export class DataWalker {
  readonly kind: BodyKind;
  /** Of the section that is under way. */
  #left: number;
  #inFooter = false;

  constructor(message: Envelope) {
    this.kind = bodyKindOf(message);
    this.#left = this.kind === "encoded" ? Number.POSITIVE_INFINITY : 0;
  }

  /** How much the section that is under way has still to bring. */
  get announcedBytes(): number {
    return this.kind === "encoded" || this.#inFooter ? 0 : this.#left;
  }

  walk(bytes: Buffer, start: number, end: number, sink: DataSink): void {
    for (let at = start; at < end && !this.#inFooter; ) {
      if (this.#left === 0) {
        this.#inFooter = reader.reset(bytes, at, end).descriptor() === Descriptor.footer;
        this.#left = reader.width(reader.undescribed(0));
        at = reader.position;
        continue;
      }
      const stop = Math.min(end, at + this.#left);
      this.#left -= stop - at;
      sink(bytes, at, stop);
      at = stop;
    }
  }
}

/** The data that the envelope holds, which for a large message is only its beginning. It may be borrowed. */
export function dataIn(message: Envelope): Buffer {
  const runs: Buffer[] = [];
  new DataWalker(message).walk(message.bytes, message.bodyStart, message.end, (bytes, start, end) => {
    runs.push(bytes.subarray(start, end));
  });
  return runs.length === 1 ? runs[0]! : Buffer.concat(runs);
}

/** For a large message of several data sections, this counts only those that begin in the envelope. */
export function dataBytesOf(message: Envelope): number {
  const { bytes, bodyStart, end } = message;
  // Nearly every body is one run of bytes or text.
  if (bodyStart < end && reader.reset(bytes, bodyStart, end).descriptor() !== Descriptor.footer) {
    const code = reader.byte();
    const size = (code & ~WIDE) === BINARY8 || (code & ~WIDE) === STRING8 ? reader.size(code) : -1;
    if (reader.position + size === end) return size;
  }
  const walker = new DataWalker(message);
  let count = 0;
  walker.walk(bytes, bodyStart, end, (_, from, to) => (count += to - from));
  return count + walker.announcedBytes;
}

/** What goes between a head and this many bytes of data. */
export function writeBodyStart(out: Writer, kind: BodyKind, dataBytes: number): void {
  if (kind === "encoded") return;
  out.descriptor(kind === "data" ? Descriptor.data : Descriptor["amqp-value"]);
  out.byte((kind === "text" ? STRING8 : BINARY8) | WIDE);
  out.u32(dataBytes);
}

/** The most that can be kept of UTF-8 without splitting a character. */
export function wholeCharacters(text: Uint8Array, atMost: number): number {
  let end = Math.min(atMost, text.length);
  while (end > 0 && end > atMost - 3 && ((text[end] ?? 0) & 0xc0) === 0x80) end--;
  return end;
}

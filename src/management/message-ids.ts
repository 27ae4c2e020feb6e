// The ways in which an id that an operator types may have been encoded.

import { isTagged } from "../amqp/values.ts";
import { parseId } from "../protocols/text/message-ids.ts";
import { IdHash, IdKind } from "../router/trace/id-hash.ts";

/** JMS puts `ID:` before an id that lacks it, and people leave it out. A number or UUID may be typed bare. */
export function hashesOf(typed: string): IdHash[] {
  const text = typed.trim();
  const guesses = [typed, text, `ID:${text}`, `ID:AMQP_ULONG:${text}`, `ID:AMQP_UUID:${text}`];
  const bytes = Buffer.from(text);
  return [hashOf(IdKind.text, bytes), hashOf(IdKind.binary, bytes), ...guesses.flatMap(hashesOfGuess)];
}

function hashOf(kind: number, bytes: Buffer): IdHash {
  return new IdHash().read(kind, bytes, 0, bytes.length);
}

function hashesOfGuess(text: string): IdHash[] {
  const id = parseId(text);
  if (typeof id === "string") return [hashOf(IdKind.text, Buffer.from(id))];
  if (id instanceof Uint8Array) return [hashOf(IdKind.binary, Buffer.from(id))];
  if (isTagged(id) && id.type === "uuid") return [hashOf(IdKind.uuid, Buffer.from(id.value))];
  if (!isTagged(id) || id.type !== "ulong") return [];
  const wide = Buffer.alloc(8);
  wide.writeBigUInt64BE(id.value);
  // A small number has shorter encodings too.
  const starts = id.value === 0n ? [0, 7, 8] : id.value < 256n ? [0, 7] : [0];
  return starts.map((start) => hashOf(IdKind.number, wide.subarray(start)));
}

// The ways in which an id that an operator types may have been encoded.

import { isTagged } from "../amqp/values.ts";
import { parseId } from "../protocols/text/message-ids.ts";
import { IdHash } from "../router/trace/id-hash.ts";

/** JMS puts `ID:` before an id that lacks it, and people leave it out. A number or UUID may be typed bare. */
export function hashesOf(typed: string): IdHash[] {
  const text = typed.trim();
  const guesses = [typed, text, `ID:${text}`, `ID:AMQP_ULONG:${text}`, `ID:AMQP_UUID:${text}`];
  const contents = [Buffer.from(text), ...guesses.flatMap(contentsOf)];
  return contents.map((bytes) => new IdHash().read(bytes, 0, bytes.length));
}

function contentsOf(text: string): Buffer[] {
  const id = parseId(text);
  if (typeof id === "string") return [Buffer.from(id)];
  if (id instanceof Uint8Array) return [Buffer.from(id)];
  if (isTagged(id) && id.type === "uuid") return [Buffer.from(id.value)];
  if (!isTagged(id) || id.type !== "ulong") return [];
  const wide = Buffer.alloc(8);
  wide.writeBigUInt64BE(id.value);
  // A small number has shorter encodings too.
  return [wide, ...(id.value < 256n ? [wide.subarray(7)] : []), ...(id.value === 0n ? [wide.subarray(8)] : [])];
}

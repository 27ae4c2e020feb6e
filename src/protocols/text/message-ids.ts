// Ids for the messages that arrive without one, and typed ids read back from the text that JMS shows for them.

import { scalar, type Value } from "../../amqp/values.ts";
import type { ByteBuffer } from "../../base/byte-buffer.ts";
import { appendDigits } from "./header-list.ts";

export const TYPED_ID_PREFIX = Buffer.from("ID:AMQP_");

export class MessageIds {
  readonly #prefix: Buffer;
  #issued = 0;

  constructor(uniqueName: string) {
    this.#prefix = Buffer.from(`ID:${uniqueName}-`);
  }

  appendNext(out: ByteBuffer): void {
    out.append(this.#prefix);
    appendDigits(out, ++this.#issued);
  }

  next(): string {
    return `${this.#prefix}${++this.#issued}`;
  }
}

/** Text that is not in one of those forms is a string id as it stands. */
export function parseId(text: string): Value {
  const [, type, rest = ""] = /^ID:AMQP_([A-Z_]+):(.*)$/s.exec(text) ?? [];
  if (type === "STRING" || type === "NO_PREFIX") return rest;
  if (type === "BINARY" && rest.length % 2 === 0 && /^[0-9a-f]*$/i.test(rest)) return Buffer.from(rest, "hex");
  if (type === "ULONG" && /^\d{1,20}$/.test(rest) && BigInt(rest) < 2n ** 64n) return scalar("ulong", BigInt(rest));
  if (type !== "UUID" || !/^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/i.test(rest)) return text;
  return scalar("uuid", Buffer.from(rest.replaceAll("-", ""), "hex"));
}

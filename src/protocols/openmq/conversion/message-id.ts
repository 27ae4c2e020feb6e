// A SysMessageID and its text, which is the JMSMessageID: `ID:<sequence>-<address>-<port>-<timestamp>`.
// Only the text is stored, and the bytes are found again from it.

import { copyBytes, readU32, writeU32 } from "../../../base/bytes.ts";
import { readLong } from "../wire/java-input.ts";
import { writeLong } from "../wire/java-output.ts";

const SENDER_AT = 8;
const ADDRESS_BYTES = 16;
/** An address and a port. */
const SENDER_BYTES = ADDRESS_BYTES + 4;
const SEQUENCE_AT = SENDER_AT + SENDER_BYTES;
const MOST_REMEMBERED_SENDERS = 1024;
const ID = /^ID:(0|-?[1-9]\d{0,9})-([\da-f.:()]{7,39}--?\d{1,10})-([1-9]\d{0,14})$/;

/** Writes the ids of one producer, whose address and port are then put into words only once. */
export class MessageIdText {
  readonly #sender = Buffer.alloc(SENDER_BYTES);
  #senderText = "";

  of(bytes: Buffer, at: number): string {
    const sender = this.#sender;
    let same = 0;
    while (same < SENDER_BYTES && sender[same] === bytes[at + SENDER_AT + same]) same++;
    if (same < SENDER_BYTES || this.#senderText === "") {
      copyBytes(bytes, at + SENDER_AT, at + SEQUENCE_AT, sender, 0);
      this.#senderText = senderText(sender);
    }
    return `ID:${readU32(bytes, at + SEQUENCE_AT) | 0}-${this.#senderText}-${readLong(bytes, at)}`;
  }
}

function senderText(sender: Buffer): string {
  const hex = sender.toString("hex", 0, ADDRESS_BYTES);
  const ipv4 = sender.subarray(12, ADDRESS_BYTES).join(".");
  const groups = (digits: string, size: number) =>
    digits
      .match(new RegExp(`.{${size}}`, "g"))!
      .map((group) => group.replace(/^0+(?=.)/, ""))
      .join(":");
  let address = groups(hex, 4);
  if (/^ff000000.{12}ffff/.test(hex)) address = `${ipv4}(${groups(hex.slice(8, 20), 2)})`;
  else if (/^0{20}ffff/.test(hex)) address = ipv4;
  return `${address}-${sender.readInt32BE(ADDRESS_BYTES)}`;
}

const senders = new Map<string, Buffer | undefined>();

/** Writes the SysMessageID that has this text and timestamp, and says whether there is one. */
export function writeSystemId(id: string, timestamp: number, target: Buffer, at: number): boolean {
  const parts = ID.exec(id);
  if (parts === null || Number(parts[3]) !== timestamp) return false;
  const sequence = Number(parts[1]);
  const sender = senders.get(parts[2]!) ?? parseSender(parts[2]!);
  if (sender === undefined || sequence !== (sequence | 0)) return false;
  writeU32(target, copyBytes(sender, 0, SENDER_BYTES, target, writeLong(target, at, timestamp)), sequence);
  return true;
}

function parseSender(text: string): Buffer | undefined {
  const [, ipv4, groups = "", port] = /^(\d+\.\d+\.\d+\.\d+)?\(?([^-)]*)\)?-(.*)$/.exec(text) ?? [];
  const hex = (size: number) => groups.split(":").reduce((all, group) => all + group.padStart(size, "0"), "");
  const sender = Buffer.alloc(SENDER_BYTES);
  if (ipv4 === undefined) sender.write(hex(4), "hex");
  else {
    sender.write(`${groups === "" ? "0".repeat(20) : `ff000000${hex(2)}`}ffff`, "hex");
    sender.set(ipv4.split(".").map(Number), 12);
  }
  writeU32(sender, ADDRESS_BYTES, Number(port));
  if (senderText(sender) !== text) return undefined;
  if (senders.size === MOST_REMEMBERED_SENDERS) senders.clear();
  senders.set(text, sender);
  return sender;
}

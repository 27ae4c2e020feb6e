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
const ID = /^ID:-?\d{1,10}(-([\da-f.:()]{7,39}--?\d{1,10})-([1-9]\d{0,14}))$/;

/** Writes the ids of one producer, whose address and port are then put into words only once. */
export class MessageIdText {
  readonly #sender = Buffer.alloc(SENDER_BYTES);
  #senderText = "";
  #timestamp = Number.NaN;
  /** All after the sequence, which many messages share. */
  #ending = "";

  of(bytes: Buffer, at: number): string {
    const sender = this.#sender;
    let same = 0;
    while (same < SENDER_BYTES && sender[same] === bytes[at + SENDER_AT + same]) same++;
    if (same < SENDER_BYTES || this.#senderText === "") {
      copyBytes(bytes, at + SENDER_AT, at + SEQUENCE_AT, sender, 0);
      this.#senderText = senderText(sender);
      this.#timestamp = Number.NaN;
    }
    const timestamp = readLong(bytes, at);
    if (timestamp !== this.#timestamp) this.#ending = ["", this.#senderText, timestamp].join("-");
    this.#timestamp = timestamp;
    return `ID:${readU32(bytes, at + SEQUENCE_AT) | 0}${this.#ending}`;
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

/** The last id that was taken apart. The next often differs only in its sequence. */
let latest: { readonly ending: string; readonly timestamp: number; readonly sender: Buffer } | undefined;

/** Writes the SysMessageID that has this text and timestamp, and says whether there is one. */
export function writeSystemId(id: string, timestamp: number, target: Buffer, at: number): boolean {
  if (latest?.timestamp !== timestamp || !id.endsWith(latest.ending)) latest = parseEnding(id, timestamp);
  if (latest === undefined) return false;
  const start = id.slice(0, -latest.ending.length);
  const sequence = Number(start.slice("ID:".length)) | 0;
  if (start !== `ID:${sequence}`) return false;
  writeU32(target, copyBytes(latest.sender, 0, SENDER_BYTES, target, writeLong(target, at, timestamp)), sequence);
  return true;
}

function parseEnding(id: string, timestamp: number): typeof latest {
  const [, ending, text, time] = ID.exec(id) ?? [];
  if (Number(time) !== timestamp) return undefined;
  const sender = senders.get(text!) ?? parseSender(text!);
  return sender && { ending: ending!, timestamp, sender };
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

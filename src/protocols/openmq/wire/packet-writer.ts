// Writes packets, for either end of a connection: `begin`, any items, `properties`, then `end` and the body.

import { EMPTY, writeU32 } from "../../../base/bytes.ts";
import { wholeCharacters } from "../../../message/body-data.ts";
import { At, HEADER_BYTES, MAGIC, PACKET_VERSION } from "./constants.ts";
import { JavaOutput, writeLong } from "./java-output.ts";
import { type PropertyValue, type PropertyValues, writeProperties } from "./properties.ts";

const CONTROL_PRIORITY = 5;
/** The client reads an item's length as a signed number. */
const LONGEST_ITEM = 0x7fff;

export interface ControlPacket {
  readonly type: number;
  readonly correlation?: number | bigint;
  readonly flags?: number;
  readonly properties?: PropertyValues;
  readonly body?: Uint8Array | undefined;
}

export class PacketWriter extends JavaOutput {
  /** Where the latest packet starts. */
  start = 0;

  control({ type, correlation = 0, flags = 0, properties = {}, body = EMPTY }: ControlPacket): void {
    this.begin(type, flags, correlation);
    this.properties(Object.entries(properties));
    this.end(body.length);
    this.append(body);
  }

  /** The expiration and the SysMessageID are left as zeros. */
  begin(type: number, flags: number, correlation: number | bigint, priority = CONTROL_PRIORITY): void {
    const bytes = this.reserve(HEADER_BYTES);
    const start = this.length;
    writeU32(bytes, start, MAGIC);
    writeU32(bytes, start + At.version, (PACKET_VERSION << 16) | type);
    for (let at = At.expiration; at < At.priority; at += 4) writeU32(bytes, start + at, 0);
    writeU32(bytes, start + At.priority, (priority << 24) | flags);
    this.start = start;
    this.length = writeLong(bytes, start + At.correlation, correlation);
  }

  /** In standard UTF-8, which is how the client reads items. Text past their limit is cut off. */
  textItem(item: number, text: string | Uint8Array | undefined): void {
    if (text === undefined) return;
    const bytes = typeof text === "string" ? Buffer.from(text) : text;
    const size = wholeCharacters(bytes, LONGEST_ITEM);
    this.u32((item << 16) | size);
    this.append(bytes, 0, size);
  }

  longItem(item: number, value: number | bigint): void {
    this.u32((item << 16) | 8);
    this.long(value);
  }

  intItem(item: number, value: number): void {
    this.u32((item << 16) | 4);
    this.u32(value);
  }

  /** Ends the items too. */
  properties(entries: Iterable<readonly [string, PropertyValue | undefined]> | undefined): void {
    const { start } = this;
    if (this.length > start + HEADER_BYTES) {
      this.u16(0);
      for (let padding = 4 - ((this.length - start) % 4); padding > 0; padding--) this.u8(0);
    }
    const offset = this.length - start;
    if (entries !== undefined) writeProperties(this, entries);
    writeU32(this.bytes, writeU32(this.bytes, start + At.propertiesOffset, offset), this.length - start - offset);
  }

  addFlags(flags: number): void {
    this.bytes[this.start + At.flags]! |= flags >> 8;
    this.bytes[this.start + At.flags + 1]! |= flags;
  }

  end(bodyBytes: number): void {
    writeU32(this.bytes, this.start + At.size, this.length - this.start + bodyBytes);
  }
}

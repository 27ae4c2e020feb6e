// One packet, checked and located in place. Only the fields that every packet needs are decoded at once.

import { EMPTY, readU32 } from "../../../base/bytes.ts";
import { At, Flag, HEADER_BYTES, Item } from "./constants.ts";
import { decodeText, JavaInput, malformed, readLong, readU16 } from "./java-input.ts";
import { type Properties, readProperties } from "./properties.ts";

const ITEM_COUNT = Item.deliveryCount + 1;

/** Reused from packet to packet. It borrows the bytes that it was given. */
export class Packet {
  bytes: Buffer = EMPTY;
  start = 0;
  bodyStart = 0;
  /** The end of the packet or, for one whose body is still to come, of what has arrived. */
  end = 0;
  /** Of the whole body. */
  bodyBytes = 0;
  type = 0;
  flags = 0;
  #propertiesStart = 0;
  /** One bit for each item that is there. */
  #present = 0;
  readonly #itemAt = new Int32Array(ITEM_COUNT);

  /** For bytes that hold all but the body, with sizes that `PacketReader` has checked. */
  read(bytes: Buffer, start: number, end: number): this {
    this.bytes = bytes;
    this.start = start;
    this.end = end;
    this.type = readU16(bytes, start + At.type);
    this.flags = readU16(bytes, start + At.flags);
    this.#propertiesStart = start + readU32(bytes, start + At.propertiesOffset);
    this.bodyStart = this.#propertiesStart + readU32(bytes, start + At.propertiesSize);
    this.bodyBytes = start + readU32(bytes, start + At.size) - this.bodyStart;
    this.#locateItems();
    return this;
  }

  /** One that has bytes of its own. */
  copy(): Packet {
    const bytes = Buffer.from(this.bytes.subarray(this.start, this.end));
    return new Packet().read(bytes, 0, bytes.length);
  }

  get wantsReply(): boolean {
    return this.has(Flag.wantsReply);
  }

  get hasProperties(): boolean {
    return this.#propertiesStart < this.bodyStart;
  }

  get priority(): number {
    return this.bytes[this.start + At.priority]!;
  }

  get timestamp(): number {
    return readLong(this.bytes, this.start + At.systemId);
  }

  get expiration(): number {
    return readLong(this.bytes, this.start + At.expiration);
  }

  /** Pairs a request with its reply. */
  get correlation(): number {
    return readLong(this.bytes, this.start + At.correlation);
  }

  /** The same field, on a delivery. */
  get consumerId(): bigint {
    return this.bytes.readBigInt64BE(this.start + At.correlation);
  }

  /** As much as has arrived. */
  get body(): Buffer {
    return this.bytes.subarray(this.bodyStart, this.end);
  }

  has(flag: number): boolean {
    return (this.flags & flag) !== 0;
  }

  text(item: number): string | undefined {
    if ((this.#present & (1 << item)) === 0) return undefined;
    const at = this.#itemAt[item]!;
    return decodeText(this.bytes, at, at + readU16(this.bytes, at - 2));
  }

  /** 0 if the item is absent. */
  number(item: number): number {
    if ((this.#present & (1 << item)) === 0) return 0;
    const at = this.#itemAt[item]!;
    return item === Item.deliveryCount ? readU32(this.bytes, at) : readLong(this.bytes, at);
  }

  /** Throws a WaybillError if they are malformed. */
  properties(): Properties {
    return readProperties(new JavaInput(this.bytes, this.#propertiesStart, this.bodyStart));
  }

  #locateItems(): void {
    const { bytes } = this;
    const end = this.#propertiesStart;
    this.#present = 0;
    for (let at = this.start + HEADER_BYTES; at + 4 <= end; ) {
      const item = readU16(bytes, at);
      if (item === 0) return;
      const size = readU16(bytes, at + 2);
      at += 4;
      if (size > end - at) throw malformed("an item is longer than its header");
      if (item < ITEM_COUNT) {
        if (item >= Item.transactionId && size !== (item === Item.deliveryCount ? 4 : 8))
          throw malformed("a number in its header has the wrong size");
        this.#present |= 1 << item;
        this.#itemAt[item] = at;
      }
      at += size;
    }
  }
}

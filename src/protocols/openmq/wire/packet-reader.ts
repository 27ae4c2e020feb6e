// Cuts a stream of bytes into packets, at either end of a connection.
// Invariant: memory follows the bytes that have arrived, never the sizes that they claim.

import { ByteBuffer } from "../../../base/byte-buffer.ts";
import { KIB, MIB, readU32 } from "../../../base/bytes.ts";
import { WaybillError } from "../../../base/errors.ts";
import { At, HEADER_BYTES, MAGIC, PACKET_VERSION } from "./constants.ts";
import { malformed, readU16 } from "./java-input.ts";
import { Packet } from "./packet.ts";

/** For all of a packet but its body. */
export const MAX_PACKET_HEAD_BYTES = 2 * MIB;
/** A handler is asked whether it wants a longer packet whole. */
export const LARGE_PACKET_BYTES = 256 * KIB;

/** Packets and bytes are only borrowed. */
export interface PacketHandler {
  onPacket(packet: Packet): void;
  /** Is shown the head of a large packet, and says whether the body is to go to `onBody` in place of `onPacket`. */
  takesInPieces?(head: Packet): boolean;
  onBody?(bytes: Buffer, start: number, end: number, isLast: boolean): void;
}

export class PacketReader {
  /** The largest packet that is gathered whole, which is also a limit on the heads of others. */
  maxPacketBytes: number;
  /** While it is true, bytes are only kept. Call `receive` with none to go on. */
  isHeld = false;
  readonly #handler: PacketHandler;
  readonly #packet = new Packet();
  readonly #kept = new ByteBuffer();
  /** Where the unread part of `#kept` starts. */
  #keptStart = 0;
  /** What is still to come of a body that goes in pieces. */
  #bodyLeft = 0;
  /** The handler has been asked about the packet that comes next, and wants it whole. */
  #gathers = false;

  constructor(handler: PacketHandler, maxPacketBytes: number) {
    this.#handler = handler;
    this.maxPacketBytes = maxPacketBytes;
  }

  /** Throws a WaybillError if the stream is malformed, after which nothing more can be read. */
  receive(bytes: Buffer, length = bytes.length): void {
    const kept = this.#kept;
    if (kept.length === 0) {
      const read = this.#readAll(bytes, 0, length);
      if (read < length) kept.append(bytes, read, length);
      return;
    }
    if (length > 0 && this.#keptStart > 0) {
      kept.bytes.copyWithin(0, this.#keptStart, kept.length);
      kept.length -= this.#keptStart;
      this.#keptStart = 0;
    }
    kept.append(bytes, 0, length);
    this.#keptStart = this.#readAll(kept.bytes, this.#keptStart, kept.length);
    if (this.#keptStart < kept.length) return;
    this.#keptStart = 0;
    kept.release();
  }

  /** Returns how far it got. */
  #readAll(bytes: Buffer, start: number, end: number): number {
    let at = start;
    while (at < end && !this.isHeld) {
      const next = this.#bodyLeft > 0 ? this.#readBody(bytes, at, end) : this.#readPacket(bytes, at, end);
      if (next === at) break;
      at = next;
    }
    return at;
  }

  #readBody(bytes: Buffer, start: number, end: number): number {
    const size = Math.min(this.#bodyLeft, end - start, LARGE_PACKET_BYTES);
    this.#bodyLeft -= size;
    this.#handler.onBody!(bytes, start, start + size, this.#bodyLeft === 0);
    return start + size;
  }

  #readPacket(bytes: Buffer, start: number, end: number): number {
    if (end - start >= At.type) checkStart(bytes, start);
    if (end - start < HEADER_BYTES) return start;
    const size = readU32(bytes, start + At.size);
    const propertiesOffset = readU32(bytes, start + At.propertiesOffset);
    const headBytes = propertiesOffset + readU32(bytes, start + At.propertiesSize);
    if (propertiesOffset < HEADER_BYTES || headBytes > size) throw malformed("its parts do not fit its size");
    const headLimit = Math.min(MAX_PACKET_HEAD_BYTES, this.maxPacketBytes);
    if (headBytes > headLimit) throw tooLarge("The headers and properties of a packet have", headBytes, headLimit);
    const isLarge = size > Math.min(LARGE_PACKET_BYTES, this.maxPacketBytes);
    if (isLarge && headBytes < size && !this.#gathers && this.#handler.takesInPieces !== undefined) {
      if (end - start < headBytes) return start;
      if (this.#handler.takesInPieces(this.#packet.read(bytes, start, start + headBytes))) {
        this.#bodyLeft = size - headBytes;
        return start + headBytes;
      }
      this.#gathers = true;
    }
    if (size > this.maxPacketBytes) throw tooLarge("A packet has", size, this.maxPacketBytes);
    if (end - start < size) return start;
    this.#gathers = false;
    this.#handler.onPacket(this.#packet.read(bytes, start, start + size));
    return start + size;
  }
}

function checkStart(bytes: Buffer, start: number): void {
  if (readU32(bytes, start) !== MAGIC) {
    throw new WaybillError("PROTOCOL_VIOLATION", "The bytes are not Open MQ packets. Check the protocol and the port.");
  }
  const version = readU16(bytes, start + At.version);
  if (version === PACKET_VERSION) return;
  const message = `Packets of version ${version} are not read. Use a client of Message Queue 3.5 or later.`;
  throw new WaybillError("NOT_SUPPORTED", message);
}

function tooLarge(what: string, size: number, limit: number): WaybillError {
  return new WaybillError("LIMIT_EXCEEDED", `${what} ${size} bytes, and the limit is ${limit}. Send less at once.`);
}

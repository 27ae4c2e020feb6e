// What one connection has to say. While a large message is going out in pieces, other packets wait behind it.

import { BatchedOutput, MAX_UNREAD_BYTES } from "../../base/batched-output.ts";
import type { Clock, Task } from "../../base/clock.ts";
import type { Transport } from "../../base/transport.ts";
import { type ControlPacket, PacketWriter } from "./wire/packet-writer.ts";

export class PacketOutput extends BatchedOutput<PacketWriter> {
  isMidMessage = false;
  readonly #behind = new PacketWriter();
  readonly #afterMessage: Task[] = [];

  constructor(transport: Transport, clock: Clock) {
    super(transport, clock, PacketWriter);
  }

  override get isOverfull(): boolean {
    return this.buffer.length + this.#behind.length > MAX_UNREAD_BYTES;
  }

  /** Where the next packet goes. Call `added` when it is there. */
  next(): PacketWriter {
    return this.isMidMessage ? this.#behind : this.buffer;
  }

  /** After a packet that is not complete, its other bytes go to `continueMessage`. */
  added(isComplete = true): void {
    this.isMidMessage ||= !isComplete;
    this.wrote();
  }

  control(packet: ControlPacket): void {
    this.next().control(packet);
    this.added();
  }

  continueMessage(bytes: Buffer, start: number, end: number, isLast: boolean): void {
    this.buffer.append(bytes, start, end);
    if (isLast) {
      this.isMidMessage = false;
      this.buffer.append(this.#behind.view());
      this.#behind.release();
    }
    this.wrote();
  }

  /** For whatever would cut off a message that is on its way. */
  betweenMessages(task: Task): void {
    if (this.isMidMessage) this.#afterMessage.push(task);
    else task();
  }

  /** Call once the last piece has been dealt with. */
  onMessageEnd(): void {
    for (const task of this.#afterMessage.splice(0)) this.betweenMessages(task);
  }
}

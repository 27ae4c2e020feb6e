// An AMQP connection between two nodes, with one link each way. All that a turn writes goes as few messages.

import { Condition } from "../../../amqp/conditions.ts";
import { Connection, type ConnectionHandler, MAX_FRAME_SIZE } from "../../../amqp/connection.ts";
import { Descriptor } from "../../../amqp/descriptors.ts";
import { BINARY8, DESCRIBED, SMALL_ULONG, WIDE } from "../../../amqp/format-codes.ts";
import { TRANSFER_OVERHEAD } from "../../../amqp/frame-output.ts";
import type { Handshake } from "../../../amqp/handshake.ts";
import type { Ending } from "../../../amqp/link.ts";
import { type Open, SenderSettleMode } from "../../../amqp/performatives.ts";
import type { Receiver } from "../../../amqp/receiver.ts";
import { PRESETTLED, type Sender } from "../../../amqp/sender.ts";
import { ByteBuffer } from "../../../base/byte-buffer.ts";
import { MIB, writeU32 } from "../../../base/bytes.ts";
import { type Clock, coalesce, type Task, type Timer } from "../../../base/clock.ts";
import { Fifo } from "../../../base/fifo.ts";
import type { Endpoint, Transport } from "../../../base/transport.ts";

/** A link that is silent for this long, or takes this long to come up, is broken. */
export const SILENCE_MS = 3000;
const ADDRESS = "mq.sys.cluster";
const CREDIT = 2 ** 30;
/** A batch that fits one frame is read where it lies. */
const BATCH_BYTES = MAX_FRAME_SIZE - TRANSFER_OVERHEAD;
const DATA_SECTION = Buffer.of(DESCRIBED, SMALL_ULONG, Descriptor.data, BINARY8 | WIDE, 0, 0, 0, 0);
const FULL_BACKLOG_BYTES = 2 * MIB;

export interface PipeOptions {
  readonly clock: Clock;
  readonly self: string;
  readonly dials: boolean;
  readonly handshake: Handshake;
}

export interface PipeHandler {
  onUp(peer: string): void;
  /** The bytes are only borrowed. */
  onBatch(bytes: Buffer, start: number, end: number): void;
  /** The last chance to add to what this turn sends. */
  beforeSending(): void;
  /** It is no longer full. */
  onRoom(): void;
  onDown(reason: string): void;
}

export class Pipe implements ConnectionHandler {
  /** What `reserve` has made room in. */
  out = new ByteBuffer();
  readonly sendSoon: Task;
  readonly #connection: Connection;
  readonly #dials: boolean;
  readonly #handler: PipeHandler;
  readonly #deadline: Timer;
  readonly #arriving = new ByteBuffer();
  /** Batches that the socket has not taken yet. */
  readonly #backlog = new Fifo<ByteBuffer>();
  #backlogBytes = 0;
  #sentOfFirst = 0;
  #peer = "";
  #sender: Sender | undefined;
  #receiver: Receiver | undefined;
  #isDown = false;

  constructor(transport: Transport, { clock, self, dials, handshake }: PipeOptions, handler: PipeHandler) {
    this.#dials = dials;
    this.#handler = handler;
    this.sendSoon = coalesce(clock, () => {
      handler.beforeSending();
      this.#seal();
    });
    this.#deadline = clock.after(SILENCE_MS, () => this.close(`The link did not come up within ${SILENCE_MS} ms.`));
    const options = { handshake, open: { containerId: self }, idleTimeoutMs: SILENCE_MS };
    this.#connection = new Connection(transport, clock, options, this);
  }

  get endpoint(): Endpoint {
    return this.#connection;
  }

  /** Whatever can wait should, until `onRoom`. */
  isFull(): boolean {
    return this.#backlogBytes >= FULL_BACKLOG_BYTES;
  }

  /** Adds so many bytes to `out`, all in one batch, and returns where they start. */
  reserve(size: number): number {
    if (this.out.length + size > BATCH_BYTES) this.#seal();
    const { out } = this;
    if (out.length === 0) {
      out.append(DATA_SECTION);
      this.sendSoon();
    }
    out.reserve(size);
    out.length += size;
    return out.length - size;
  }

  close(description: string): void {
    this.#seal();
    this.#connection.abort({ condition: Condition.connectionForced, description });
  }

  onHandshakeDone(): void {
    if (this.#dials) this.#connection.open();
  }

  onOpen({ containerId }: Open): void {
    this.#peer = containerId;
    if (!this.#dials) {
      this.#connection.open();
      return;
    }
    const session = this.#connection.beginSession();
    this.onLink(session.newSender("calls"));
    this.onLink(session.newReceiver("answers"));
  }

  onLink(link: Sender | Receiver): void {
    const terminus = { address: ADDRESS };
    const options = {
      source: { kind: "source", ...terminus },
      target: { kind: "target", ...terminus },
      senderSettleMode: SenderSettleMode.settled,
    } as const;
    if (link.isReceiver) this.#receiver = link;
    else this.#sender = link;
    link.attach(options, this);
    if (link.active) this.onAttached();
  }

  onAttached(): void {
    if (!this.#sender?.active || !this.#receiver?.active) return;
    this.#deadline.cancel();
    this.#receiver.grant(CREDIT);
    this.#handler.onUp(this.#peer);
  }

  onPayload(bytes: Buffer, start: number, end: number, more: boolean): void {
    const arriving = this.#arriving;
    if (this.#receiver!.credit < CREDIT / 2) this.#receiver!.grant(CREDIT);
    if (!more && arriving.length === 0) {
      this.#handler.onBatch(bytes, start + DATA_SECTION.length, end);
      return;
    }
    arriving.append(bytes, start, end);
    if (more) return;
    this.#handler.onBatch(arriving.bytes, DATA_SECTION.length, arriving.length);
    arriving.release();
  }

  onAborted(): void {
    this.#arriving.release();
  }

  onSendable(): void {
    const wasFull = this.isFull();
    for (let batch = this.#backlog.first; batch !== undefined && this.#send(batch); batch = this.#backlog.first) {
      this.#backlogBytes -= batch.length;
      this.#backlog.shift()!.release();
    }
    if (wasFull && !this.isFull()) this.#handler.onRoom();
  }

  onOutcome(): void {}

  onDetached(): void {
    this.close("The peer ended its link.");
  }

  onClosed({ error }: Ending): void {
    this.#isDown = true;
    this.#deadline.cancel();
    this.#handler.onDown(error?.description ?? "The connection was refused or broke.");
  }

  #seal(): void {
    const { out } = this;
    if (out.length === 0) return;
    writeU32(out.bytes, DATA_SECTION.length - 4, out.length - DATA_SECTION.length);
    if (this.#isDown || (this.#backlog.size === 0 && this.#send(out))) {
      out.release();
      return;
    }
    this.#backlog.push(out);
    this.#backlogBytes += out.length;
    this.out = new ByteBuffer();
  }

  /** Returns whether the last of it has gone. It goes frame by frame, so that the engine keeps no copy of the rest. */
  #send({ bytes, length }: ByteBuffer): boolean {
    const sender = this.#sender;
    while (this.#sentOfFirst < length) {
      if (!sender?.canSend()) return false;
      const start = this.#sentOfFirst;
      this.#sentOfFirst = Math.min(length, start + sender.frameBytes);
      sender.send(bytes, start, this.#sentOfFirst, PRESETTLED, this.#sentOfFirst < length);
    }
    this.#sentOfFirst = 0;
    return true;
  }
}

// An AMQP client that does only what a test tells it, frame by frame, with no socket.
// It shares the codec with the broker but none of the engine, so it can break any rule.

import { composite, type Fields, field, oneOf, required } from "../../src/amqp/composite.ts";
import { AMQP_HEADER, SASL_HEADER } from "../../src/amqp/handshake.ts";
import * as frames from "../../src/amqp/performatives.ts";
import { Reader } from "../../src/amqp/reader.ts";
import { Writer } from "../../src/amqp/writer.ts";
import { EMPTY } from "../../src/base/bytes.ts";
import type { Endpoint, Transport } from "../../src/base/transport.ts";
import { parseMessage } from "./messages.ts";

const transfer = composite("transfer", {
  handle: required(field.uint),
  deliveryId: field.uint,
  tag: field.binary,
  format: field.uint,
  settled: field.boolean,
  more: field.boolean,
  receiverSettleMode: field.ubyte,
  state: frames.deliveryState,
  resume: field.boolean,
  aborted: field.boolean,
});

const { open, begin, attach, flow, disposition, detach, end, close } = frames;
const sasl = [frames.saslMechanisms, frames.saslInit, frames.saslChallenge, frames.saslResponse, frames.saslOutcome];
const anyFrame = oneOf(open, begin, attach, flow, transfer, disposition, detach, end, close, ...sasl);
const FRAME_PAYLOAD = 100_000;
const TAG = Buffer.of(1);

export function encodeFrame(body, channel = 0, payload: Uint8Array = EMPTY): Buffer {
  const out = new Writer();
  out.u32(0);
  out.u32((2 << 24) | (body.kind.startsWith("sasl") ? 1 << 16 : 0) | channel);
  anyFrame.write(out, body);
  out.append(payload);
  out.bytes.writeUInt32BE(out.length);
  return out.take();
}

export function loginBytes(user = "admin", password = "secret"): Buffer {
  const init = { kind: "sasl-init", mechanism: "PLAIN", response: Buffer.from(`\0${user}\0${password}`) };
  return Buffer.concat([SASL_HEADER, encodeFrame(init), AMQP_HEADER]);
}

export class ScriptedPeer implements Transport {
  /** Every frame and header received, in order. */
  readonly frames = [];
  /** The error with which the broker closed the connection. */
  error: Fields<typeof close>["error"];
  ended = false;
  paused = false;
  endpoint!: Endpoint;
  /** Called after each frame has been taken in. It runs inside the broker's write, so it must not send. */
  afterFrame = () => {};
  readonly #sessions = new Map<number, ScriptedSession>();
  #unread: Buffer[] | undefined;
  /** What waits in the socket while the broker is not reading. */
  readonly #unsent: Buffer[] = [];

  of(kind: string) {
    return this.frames.filter((frame) => frame.kind === kind);
  }

  sendBytes(bytes: Buffer): void {
    this.#unsent.push(bytes);
    while (!this.paused && this.#unsent.length > 0) {
      const copy = Buffer.from(this.#unsent.shift()!);
      this.endpoint.receive(copy, copy.length);
      // The broker only borrows what it is given.
      copy.fill(0xee);
    }
  }

  send(body, channel = 0, payload?: Uint8Array): void {
    this.sendBytes(encodeFrame(body, channel, payload));
  }

  begin(fields = {}): ScriptedSession {
    const session = new ScriptedSession(this, this.#sessions.size, fields);
    this.#sessions.set(session.channel, session);
    session.send({ kind: "begin", ...session.windows, ...fields });
    return session;
  }

  stopReading(): void {
    this.#unread = [];
  }

  readAgain(): void {
    const unread = this.#unread!;
    this.#unread = undefined;
    for (const bytes of unread) this.write(bytes);
    if (unread.length > 0) this.endpoint.drained();
  }

  vanish(): void {
    this.endpoint.inputEnded();
  }

  write(written: Buffer): boolean {
    const bytes = Buffer.from(written);
    if (this.#unread?.push(bytes)) return false;
    for (let at = 0, size = 8; at < bytes.length; at += size) {
      const isHeader = bytes.readUInt32BE(at) === AMQP_HEADER.readUInt32BE();
      size = isHeader ? 8 : bytes.readUInt32BE(at);
      if (isHeader) this.frames.push({ kind: "header", protocol: bytes[at + 4] });
      else if (size === 8) this.frames.push({ kind: "heartbeat" });
      else this.#onFrame(bytes.subarray(at, at + size));
      this.afterFrame();
    }
    return true;
  }

  end(): void {
    this.ended = true;
  }

  pause(): void {
    this.paused = true;
  }

  resume(): void {
    this.paused = false;
    queueMicrotask(() => this.sendBytes(EMPTY));
  }

  #onFrame(bytes: Buffer): void {
    const reader = new Reader().reset(bytes, 8);
    const frame = anyFrame.read(reader);
    frame.channel = bytes.readUInt16BE(6);
    frame.size = bytes.length;
    frame.payload = bytes.subarray(reader.position);
    this.frames.push(frame);
    const begun = frame.kind === "begin" && this.#sessions.get(frame.remoteChannel);
    if (begun) begun.brokerChannel = frame.channel;
    if (frame.kind === "close") this.error ??= frame.error;
    if (frame.kind === "open" || frame.kind === "close") return;
    [...this.#sessions.values()].findLast(({ brokerChannel }) => brokerChannel === frame.channel)?.onFrame(frame);
  }
}

export class ScriptedSession {
  readonly peer: ScriptedPeer;
  readonly channel: number;
  brokerChannel = -1;
  incomingWindow: number;
  nextOutgoingId: number;
  nextDeliveryId = 0;
  framesReceived = 0;
  readonly links: ScriptedLink[] = [];
  /** What was sent, by delivery id. */
  readonly sent = new Map();
  readonly received = new Map();

  constructor(peer: ScriptedPeer, channel: number, { incomingWindow = 2 ** 31 - 1, nextOutgoingId = 0 }) {
    this.peer = peer;
    this.channel = channel;
    this.incomingWindow = incomingWindow;
    this.nextOutgoingId = nextOutgoingId;
  }

  get windows() {
    const { incomingWindow, nextOutgoingId, framesReceived } = this;
    return { incomingWindow, nextOutgoingId, outgoingWindow: 2 ** 31 - 1, nextIncomingId: framesReceived };
  }

  send(body, payload?: Uint8Array): void {
    this.peer.send(body, this.channel, payload);
  }

  /** `terminus` is an address, or the fields of the target. */
  sender(terminus, fields = {}): ScriptedLink {
    const target = { kind: "target", ...(typeof terminus === "string" ? { address: terminus } : terminus) };
    return this.#attach({ isReceiver: false, source: { kind: "source" }, target, initialDeliveryCount: 0, ...fields });
  }

  receiver(terminus, credit = 0, fields = {}): ScriptedLink {
    const source = { kind: "source", ...(typeof terminus === "string" ? { address: terminus } : terminus) };
    const link = this.#attach({ isReceiver: true, source, target: { kind: "target" }, ...fields });
    if (credit > 0) link.grant(credit);
    return link;
  }

  onFrame(frame): void {
    if (frame.kind === "transfer") this.framesReceived++;
    if (frame.kind === "disposition") {
      for (let id = frame.first; id <= (frame.last ?? frame.first); id++) {
        (frame.isReceiver ? this.sent : this.received).get(id).answers.push(frame.state);
      }
    }
    const link = this.links.findLast(({ name, brokerHandle, isReceiver }) =>
      frame.kind === "attach" ? name === frame.name && isReceiver !== frame.isReceiver : brokerHandle === frame.handle,
    );
    link?.onFrame(frame);
  }

  #attach(fields): ScriptedLink {
    const link = new ScriptedLink(this, this.links.length, fields);
    this.links.push(link);
    this.send({ kind: "attach", name: link.name, handle: link.handle, ...fields });
    return link;
  }
}

export class ScriptedLink {
  readonly session: ScriptedSession;
  readonly handle: number;
  readonly name: string;
  readonly isReceiver: boolean;
  brokerHandle = -1;
  attached: Fields<typeof attach> | undefined;
  detached: Fields<typeof detach> | undefined;
  readonly frames = [];
  /** Whole messages, in the order of their arrival. */
  readonly messages = [];
  #parts: Buffer[] = [];
  #deliveryCount = 0;
  #sentCount = 0;
  #limit = 0;
  #grantedUpTo = 0;

  constructor(session: ScriptedSession, handle: number, { name = `link-${session.channel}-${handle}`, isReceiver }) {
    this.session = session;
    this.handle = handle;
    this.name = name;
    this.isReceiver = isReceiver;
  }

  /** The condition with which the broker refused or closed the link. */
  get condition(): string | undefined {
    return this.detached?.error?.condition;
  }

  get bodies() {
    return this.messages.map(({ body }) => body);
  }

  /** For a sender: what the broker still allows. */
  get credit(): number {
    return this.#limit - this.#sentCount;
  }

  /** For a receiver: what the broker may still send. */
  get granted(): number {
    return this.#grantedUpTo - this.#deliveryCount;
  }

  /** Sets the credit anew, from what has arrived so far. */
  grant(linkCredit: number, fields = {}): void {
    const { handle, session } = this;
    this.#grantedUpTo = this.#deliveryCount + linkCredit;
    session.send({
      kind: "flow",
      ...session.windows,
      handle,
      deliveryCount: this.#deliveryCount,
      linkCredit,
      ...fields,
    });
  }

  /** The result's `answers` gather the broker's dispositions. */
  send(bytes: Buffer, fields = {}, frameBytes = FRAME_PAYLOAD) {
    const delivery = this.beginSending();
    for (let at = 0; at === 0 || at < bytes.length; at += frameBytes) {
      const transfer = at === 0 ? { deliveryId: delivery.id, tag: TAG, format: 0, ...fields } : {};
      transfer.more = at + frameBytes < bytes.length;
      this.transfer(transfer, bytes.subarray(at, at + frameBytes));
    }
    return delivery;
  }

  beginSending() {
    const { session } = this;
    const delivery = { id: session.nextDeliveryId, answers: [] };
    session.nextDeliveryId = (delivery.id + 1) >>> 0;
    session.sent.set(delivery.id, delivery);
    this.#sentCount++;
    return delivery;
  }

  transfer(fields, payload?: Uint8Array): void {
    this.session.nextOutgoingId = (this.session.nextOutgoingId + 1) >>> 0;
    this.session.send({ kind: "transfer", handle: this.handle, ...fields }, payload);
  }

  /** With `settled` false, the broker's answer arrives in the message's `answers`. */
  settle(received, state: object | undefined = { kind: "accepted" }, settled = true): void {
    this.session.send({ kind: "disposition", isReceiver: true, first: received.id, settled, state });
  }

  detach(closed = true): void {
    this.session.send({ kind: "detach", handle: this.handle, closed });
  }

  onFrame(frame): void {
    this.frames.push(frame);
    if (frame.kind === "attach") this.attached ??= frame;
    if (frame.kind === "detach") this.detached ??= frame;
    if (frame.kind === "attach") this.brokerHandle = frame.handle;
    if (frame.kind === "detach") this.brokerHandle = -1;
    if (frame.kind === "flow" && this.isReceiver) this.#deliveryCount = frame.deliveryCount;
    if (frame.kind === "flow") this.#limit = frame.deliveryCount + frame.linkCredit;
    if (frame.kind !== "transfer") return;
    if (this.#parts.push(frame.payload) === 1) this.#deliveryCount++;
    if (frame.more) return;
    const bytes = Buffer.concat(this.#parts.splice(0));
    const delivery = { bytes, id: frame.deliveryId, settled: frame.settled, answers: [] };
    const received = Object.assign(parseMessage(bytes), delivery);
    this.session.received.set(received.id, received);
    this.messages.push(received);
  }
}

// One AMQP 1.0 connection, at either end: bytes in, events and bytes out.
// Whatever the peer sends, the worst that follows is that this connection closes with the reason.

import { MAX_UNREAD_BYTES } from "../base/batched-output.ts";
import { KIB, MIB } from "../base/bytes.ts";
import type { Clock, Task } from "../base/clock.ts";
import { Liveness } from "../base/liveness.ts";
import { NumberPool } from "../base/number-pool.ts";
import { Slice } from "../base/slice.ts";
import type { Endpoint, Transport } from "../base/transport.ts";
import type { Composite } from "./composite.ts";
import { Condition, ProtocolError } from "./conditions.ts";
import { Descriptor } from "./descriptors.ts";
import { FrameInput, type FrameSink, FrameType, framingError } from "./frame-input.ts";
import { FrameOutput } from "./frame-output.ts";
import type { Handshake, HandshakeWire } from "./handshake.ts";
import type { Ending } from "./link.ts";
import { type AmqpError, type Begin, begin, close, type DeliveryState, end, type Open, open } from "./performatives.ts";
import { Reader } from "./reader.ts";
import type { Receiver } from "./receiver.ts";
import type { Sender } from "./sender.ts";
import { Session, type SessionOwner } from "./session.ts";

export const MAX_FRAME_SIZE = 128 * KIB;
export const MAX_SASL_FRAME_SIZE = 8 * KIB;
export const MAX_SESSIONS = 8192;
const MAX_STALLED_BYTES = 64 * MIB;
const STEPS_PER_TURN = 50_000;
const MIN_FRAME_SIZE = 512;
const SHORT_DESCRIPTION = 100;

export interface ConnectionOptions {
  readonly handshake: Handshake;
  readonly open: Omit<Open, "maxFrameSize" | "channelMax" | "idleTimeoutMs">;
  /** The silence that ends the connection; 0 for none. */
  readonly idleTimeoutMs: number;
}

export interface ConnectionHandler {
  /** Decides when the links of an ending session or connection are told. Without it, they all are at once. */
  readonly endings?: { add(endLink: Task, linkCount: number): void; afterAll(task: Task): void } | undefined;
  /** The handshake is over. The end that dialled now calls `open`. */
  onHandshakeDone?(): void;
  /** The end that listens now calls `open` or `close`. */
  onOpen(remote: Open): void;
  /** The peer asks for a link. Answer with its `attach` or `close`, under a `hold` if not at once. */
  onLink(link: Sender | Receiver): void;
  /** Call back once all that the peer has sent has taken effect. A detach, end or close waits for this. */
  flush?(done: Task): void;
  /** A transfer in this state was thrown away, since its link had ended. */
  onDropped?(state: DeliveryState | undefined): void;
  /** The peer ends a session. Its links have not been told yet. */
  onSessionEnding?(error: AmqpError | undefined): void;
  /** Called once, after every link's `onDetached`. */
  onClosed(ending: Ending): void;
}

const reader = new Reader();

export class Connection implements Endpoint, FrameSink, HandshakeWire, SessionOwner {
  readonly output: FrameOutput;
  linkCount = 0;
  readonly #transport: Transport;
  readonly #clock: Clock;
  readonly #options: ConnectionOptions;
  readonly #handler: ConnectionHandler;
  readonly #input: FrameInput;
  readonly #liveness: Liveness;
  readonly #slice: Slice;
  readonly #sessions = new Map<number, Session>();
  readonly #byPeerChannel = new Map<number, Session>();
  readonly #channels = new NumberPool();
  #phase: "handshake" | "opening" | "open" | "closing" | "closed" = "handshake";
  #peerChannelMax = MAX_SESSIONS - 1;
  #openSent = false;
  #paused = false;
  #inputEnded = false;
  #steps = 0;
  #stalledBytes = 0;

  constructor(transport: Transport, clock: Clock, options: ConnectionOptions, handler: ConnectionHandler) {
    this.#transport = transport;
    this.#clock = clock;
    this.#options = options;
    this.#handler = handler;
    this.#input = new FrameInput(this, MAX_SASL_FRAME_SIZE);
    this.output = new FrameOutput(transport, clock);
    this.output.maxFrameSize = MAX_SASL_FRAME_SIZE;
    // One read already bounds the number of frames.
    this.#slice = new Slice(clock, Number.POSITIVE_INFINITY);
    this.#liveness = new Liveness(clock);
    options.handshake.start(this);
  }

  open(extra: Partial<Open> = {}): void {
    const { idleTimeoutMs } = this.#options;
    this.#openSent = true;
    this.send(0, open, {
      ...this.#options.open,
      ...extra,
      maxFrameSize: MAX_FRAME_SIZE,
      channelMax: MAX_SESSIONS - 1,
      // Half of what is tolerated, since some peers send only as often as they are asked to.
      idleTimeoutMs: idleTimeoutMs === 0 ? undefined : Math.min(Math.ceil(idleTimeoutMs / 2), 2 ** 32 - 1),
    });
    this.tolerateSilence(idleTimeoutMs);
  }

  /** In place of the idle time-out that was announced. */
  tolerateSilence(idleTimeoutMs: number): void {
    const description = `Nothing arrived for ${idleTimeoutMs} ms. Check the network, and that the peer sends heartbeats.`;
    this.#liveness.watch(
      idleTimeoutMs,
      () => !this.#paused,
      () => this.abort({ condition: Condition.resourceLimitExceeded, description }),
    );
  }

  /** Sends heartbeats as if the peer had announced this idle time-out. */
  beatFor(idleTimeoutMs: number): void {
    this.#liveness.beat(idleTimeoutMs, this.output);
  }

  beginSession(peerChannel?: number): Session {
    const number = this.#channels.take();
    if (number > this.#peerChannelMax) {
      throw new ProtocolError(
        Condition.resourceLimitExceeded,
        `This connection may have ${this.#peerChannelMax + 1} sessions. End those no longer needed.`,
      );
    }
    const session = new Session(this, number, peerChannel);
    this.#sessions.set(number, session);
    return session;
  }

  /** Asks the peer to close. `onClosed` follows its answer. */
  close(): void {
    if (this.#phase !== "open") return;
    this.#phase = "closing";
    this.send(0, close, {});
  }

  /** Ends the connection now, telling the peer why if the protocol has got that far. */
  abort(error: AmqpError): void {
    this.#finish({ orderly: false, closed: false, error }, error);
  }

  /** Takes no more work from the peer, answers what it has sent, and then ends the connection. */
  shutDown(error: AmqpError, ending: Ending): void {
    this.hold();
    this.#stopLinks(ending);
    this.whenQuiet(() => this.#finish(ending, error));
  }

  hold(): Task {
    this.#input.holds++;
    return () => this.#clock.defer(this.#release);
  }

  whenQuiet(task: Task): void {
    let release: Task | undefined;
    let done = false;
    const run = (): void => {
      done = true;
      task();
      release?.();
    };
    this.#afterEndings(() => (this.#handler.flush === undefined ? run() : this.#handler.flush(run)));
    if (!done) release = this.hold();
  }

  endLink(task: Task): void {
    if (this.#handler.endings === undefined) task();
    else this.#handler.endings.add(task, this.linkCount);
  }

  #afterEndings(task: Task): void {
    if (this.#handler.endings === undefined) task();
    else this.#handler.endings.afterAll(task);
  }

  receive(bytes: Buffer, length: number): void {
    if (this.#phase === "closed") return;
    this.#liveness.heard = true;
    this.output.counts.bytesIn += length;
    this.#slice.restart();
    try {
      this.#input.push(bytes, length);
    } catch (error) {
      this.#onInputError(error);
    }
    this.#afterInput();
  }

  drained(): void {
    this.output.drained();
    for (const session of this.#sessions.values()) session.channel.wake();
  }

  inputEnded(): void {
    this.#inputEnded = true;
    this.#afterInput();
  }

  readonly #release = (): void => {
    if (--this.#input.holds > 0) return;
    this.#slice.restart();
    try {
      this.#input.pushKept();
    } catch (error) {
      this.#onInputError(error);
    }
    this.#afterInput();
  };

  #onInputError(error: unknown): void {
    if (!(error instanceof ProtocolError)) throw error;
    this.fail(error);
  }

  #afterInput(): void {
    if (this.output.isOverfull) {
      const description = `The peer has left ${MAX_UNREAD_BYTES} bytes of answers unread. It must read as well as write.`;
      this.abort({ condition: Condition.resourceLimitExceeded, description });
    }
    const held = this.#input.holds > 0 && !this.#input.isEmpty && this.#phase !== "closed";
    if (held !== this.#paused) {
      this.#paused = held;
      if (held) this.#transport.pause();
      else this.#transport.resume();
    }
    if (this.#inputEnded && this.#input.holds === 0) this.#finish({ orderly: false, closed: false });
  }

  onProtocolHeader(header: Buffer): void {
    this.#options.handshake.onProtocolHeader(header);
  }

  onFrame(type: number, channel: number, bytes: Buffer, start: number, end: number): void {
    this.output.counts.framesIn++;
    if (start === end) return;
    reader.reset(bytes, start, end);
    if (type !== (this.#phase === "handshake" ? FrameType.sasl : FrameType.amqp)) {
      throw framingError(`A frame of type ${type} came out of turn`);
    }
    if (this.#phase === "handshake") {
      this.#options.handshake.onFrame(reader);
      return;
    }
    const descriptor = reader.descriptor();
    if (this.#phase === "open" && descriptor >= Descriptor.attach && descriptor <= Descriptor.detach) {
      this.#session(channel).onFrame(descriptor, reader);
      if (!this.#slice.step()) this.#yieldTurn();
    } else {
      this.#onConnectionFrame(descriptor, channel);
    }
  }

  #onConnectionFrame(descriptor: number, channel: number): void {
    if (this.#phase === "opening" && descriptor === Descriptor.open) this.#onOpen(open.readFields(reader));
    else if (descriptor === Descriptor.close) this.#onClose(close.readFields(reader).error);
    else if (this.#phase === "closing") return;
    else if (this.#phase === "open" && descriptor === Descriptor.begin)
      this.#onBegin(channel, begin.readFields(reader));
    else if (this.#phase === "open" && descriptor === Descriptor.end)
      this.#onEnd(channel, end.readFields(reader).error);
    else throw framingError("A frame is unknown or came out of turn");
  }

  #onOpen(remote: Open): void {
    const { maxFrameSize = MAX_FRAME_SIZE, channelMax = MAX_SESSIONS, idleTimeoutMs = 0 } = remote;
    this.#phase = "open";
    this.output.maxFrameSize = Math.max(MIN_FRAME_SIZE, Math.min(maxFrameSize, MAX_FRAME_SIZE));
    this.#peerChannelMax = Math.min(channelMax, MAX_SESSIONS - 1);
    this.beatFor(idleTimeoutMs);
    this.#handler.onOpen(remote);
  }

  #onBegin(channel: number, fields: Begin): void {
    const { remoteChannel } = fields;
    if (this.#byPeerChannel.has(channel)) throw framingError(`Channel ${channel} already has a session`);
    const session = remoteChannel === undefined ? this.beginSession(channel) : this.#sessions.get(remoteChannel);
    if (session === undefined || (remoteChannel !== undefined && session.isAnswered)) {
      throw framingError(`A begin answers channel ${remoteChannel}, on which none was sent`);
    }
    this.#byPeerChannel.set(channel, session);
    session.onBegin(fields);
  }

  #onEnd(channel: number, error: AmqpError | undefined): void {
    const session = this.#session(channel);
    this.#byPeerChannel.delete(channel);
    this.#handler.onSessionEnding?.(error);
    session.onEnd(error, () => {
      this.#sessions.delete(session.channel.number);
      this.#channels.giveBack(session.channel.number);
    });
  }

  #onClose(error: AmqpError | undefined): void {
    const ending = { orderly: error === undefined, closed: false, error };
    this.#stopLinks(ending);
    this.whenQuiet(() => this.#finish(ending));
  }

  #session(peerChannel: number): Session {
    const session = this.#byPeerChannel.get(peerChannel);
    if (session === undefined) throw framingError(`Channel ${peerChannel} has no session`);
    return session;
  }

  #stopLinks(ending: Ending): void {
    for (const session of this.#sessions.values()) session.stopLinks(ending);
  }

  #finish(ending: Ending, error?: AmqpError): void {
    const phase = this.#phase;
    if (phase === "closed") return;
    this.#phase = "closed";
    this.#input.holds++;
    if (phase !== "handshake" && phase !== "closing" && (ending.orderly || ending.error !== undefined)) {
      // The property tells a client that the open is only there to carry the close.
      if (!this.#openSent) this.open({ properties: new Map([["amqp:connection-establishment-failed", true]]) });
      this.send(0, close, { error });
    }
    this.#liveness.stop();
    this.output.end();
    if (this.#paused) this.#transport.resume();
    this.#paused = false;
    this.#stopLinks(ending);
    this.#afterEndings(() => this.#handler.onClosed(ending));
  }

  send<T>(channel: number, body: Composite<T>, fields: Omit<T, "kind">): void {
    if (this.output.frame(channel, body, fields) || this.output.frame(channel, body, withShortError(fields))) return;
    const description = `A ${body.kind} frame does not fit in ${this.output.maxFrameSize} bytes. Raise max-frame-size.`;
    this.abort({ condition: Condition.frameSizeTooSmall, description });
  }

  onDropped(state: DeliveryState | undefined): void {
    this.#handler.onDropped?.(state);
  }

  spend(steps: number): void {
    this.#steps += steps;
    if (this.#steps >= STEPS_PER_TURN) this.#yieldTurn();
  }

  #yieldTurn(): void {
    const release = this.hold();
    this.#steps = 0;
    // From the end of this turn, so that the other sockets are polled first.
    this.#clock.defer(() => this.#clock.nextTurn(release));
  }

  countStalled(bytes: number): void {
    this.#stalledBytes += bytes;
    if (bytes < 0 || this.#stalledBytes <= MAX_STALLED_BYTES) return;
    const description = `Over ${MAX_STALLED_BYTES} bytes of messages are stopped midway by closed session windows. Widen those.`;
    this.abort({ condition: Condition.resourceLimitExceeded, description });
  }

  onLink(link: Sender | Receiver): void {
    this.#handler.onLink(link);
  }

  sendHeader(header: Buffer): void {
    this.output.raw(header);
  }

  sendSasl<T>(body: Composite<T>, fields: Omit<T, "kind">): void {
    this.output.frame(0, body, fields, FrameType.sasl);
  }

  expectHeader(): void {
    this.#input.expectsHeader = true;
  }

  finishHandshake(): void {
    this.#phase = "opening";
    this.#input.maxFrameSize = MAX_FRAME_SIZE;
    this.#handler.onHandshakeDone?.();
  }

  fail(error: ProtocolError): void {
    this.abort({ condition: error.condition, description: error.message });
  }
}

/** The same fields with the text of any error cut short, for a peer with tiny frames. */
function withShortError<T>(fields: T): T {
  const { error, state } = fields as { error?: AmqpError; state?: unknown };
  if (state !== undefined) return { ...fields, state: withShortError(state) };
  if (error === undefined) return fields;
  return { ...fields, error: { ...error, description: error.description?.slice(0, SHORT_DESCRIPTION) } };
}

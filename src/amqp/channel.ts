// What the links of one session share: the frame windows and the deliveries that await an outcome.
// Ids are 32-bit serial numbers. `>>> 0` wraps them, and `| 0` gives the signed distance between two.

import type { Task } from "../base/clock.ts";
import { SlidingMap } from "../base/sliding-map.ts";
import type { Composite } from "./composite.ts";
import type { FrameOutput } from "./frame-output.ts";
import type { DispositionFrame } from "./hot-frames.ts";
import { ACCEPTED, type Begin, type DeliveryState, disposition, type Flow, flow } from "./performatives.ts";

const INCOMING_WINDOW = 65_536;
const OUTGOING_WINDOW = 2 ** 31 - 1;

/** What a session needs of its connection. */
export interface Wire {
  readonly output: FrameOutput;
  /** Ends the connection if the frame is larger than the peer accepts. */
  send<T>(channel: number, body: Composite<T>, fields: Omit<T, "kind">): void;
  /** Runs the task once all that the peer has sent so far has taken effect. Reads no frames meanwhile. */
  whenQuiet(task: Task): void;
  /** Reads no frames until the returned function is called. */
  hold(): Task;
  /** Counts steps of work that a small frame has caused. Past a turn's share, further frames wait for the next. */
  spend(steps: number): void;
  /** A transfer in this state was thrown away, since its link had ended. */
  onDropped(state: DeliveryState | undefined): void;
  /** Counts the bytes of messages that wait in memory for a window to open. */
  countStalled(bytes: number): void;
}

export interface ChannelSender {
  onRoom(): void;
  onDisposition(token: number, deliveryId: number, state: DeliveryState | undefined, settled: boolean): void;
}

export class Channel {
  readonly wire: Wire;
  readonly number: number;
  readonly unsettled = new SlidingMap<ChannelSender>();
  nextDeliveryId = 0;
  #nextOutgoingId = 0;
  #peerWindow = 0;
  #nextIncomingId = 0;
  #framesUntilRefresh = INCOMING_WINDOW / 2;
  /** Senders that found no room, in the order in which they get the next. */
  readonly #waiting = new Set<ChannelSender>();
  /** Senders that have detached, whose deliveries are still among the unsettled. */
  readonly #gone = { senders: new Set<ChannelSender>(), deliveries: 0 };

  constructor(wire: Wire, number: number) {
    this.wire = wire;
    this.number = number;
  }

  get windows(): Begin {
    return { nextOutgoingId: this.#nextOutgoingId, incomingWindow: INCOMING_WINDOW, outgoingWindow: OUTGOING_WINDOW };
  }

  onBegin(begin: Begin): void {
    this.#nextIncomingId = begin.nextOutgoingId;
    this.#peerWindow = begin.incomingWindow;
    this.wake();
  }

  onFlow(flow: Flow): void {
    const unseen = (this.#nextOutgoingId - (flow.nextIncomingId ?? 0)) | 0;
    this.#peerWindow = Math.max(0, flow.incomingWindow - unseen);
  }

  onTransferFrame(): void {
    this.#nextIncomingId = (this.#nextIncomingId + 1) >>> 0;
    if (--this.#framesUntilRefresh === 0) this.sendFlow({});
  }

  sendFlow(linkState: Partial<Flow>): void {
    this.#framesUntilRefresh = INCOMING_WINDOW / 2;
    this.wire.send(this.number, flow, { ...this.windows, nextIncomingId: this.#nextIncomingId, ...linkState });
  }

  /** Whether a transfer frame may be written now. If not, the sender hears when to ask again. */
  hasRoomFor(sender: ChannelSender): boolean {
    if (this.#hasRoom()) return true;
    this.#waiting.add(sender);
    return false;
  }

  #hasRoom(): boolean {
    return this.#peerWindow > 0 && !this.wire.output.blocked;
  }

  countFrameSent(): void {
    this.#nextOutgoingId = (this.#nextOutgoingId + 1) >>> 0;
    this.#peerWindow--;
  }

  wake(): void {
    for (const sender of this.#waiting) {
      if (!this.#hasRoom()) return;
      this.#waiting.delete(sender);
      sender.onRoom();
    }
  }

  /** Drops what is remembered of a sender that has detached. */
  forget(sender: ChannelSender, unsettledCount: number): void {
    this.#waiting.delete(sender);
    if (unsettledCount === 0) return;
    const gone = this.#gone;
    gone.senders.add(sender);
    gone.deliveries += unsettledCount;
    // A search for each would take quadratic time when thousands of links end together.
    if (2 * gone.deliveries < this.unsettled.size) return;
    for (const id of this.unsettled.keys(this.nextDeliveryId)) {
      if (gone.senders.has(this.unsettled.get(id)!)) this.unsettled.take(id);
    }
    gone.senders.clear();
    gone.deliveries = 0;
  }

  settle(isReceiver: boolean, deliveryId: number, state: DeliveryState | undefined): void {
    const isAccepted = state === ACCEPTED || (state?.kind === "transactional-state" && state.outcome === ACCEPTED);
    if (isAccepted || state?.kind === "declared") this.wire.output.settled(this.number, isReceiver, deliveryId, state);
    else this.wire.send(this.number, disposition, { isReceiver, first: deliveryId, settled: true, state });
  }

  onDisposition({ first, last, state, settled }: DispositionFrame): void {
    if (!settled && (state === undefined || state.kind === "received")) return;
    const span = (last - first) >>> 0;
    // The work is bounded by the deliveries held, however wide a range the peer names.
    const steps = Math.min(span, 2 * this.unsettled.size + 16);
    if (steps > 0) this.wire.spend(steps);
    if (span === steps) {
      for (let i = 0; i <= span; i++) this.#dispose((first + i) >>> 0, state, settled);
    } else {
      for (const id of this.unsettled.keys(this.nextDeliveryId)) {
        if ((id - first) >>> 0 <= span) this.#dispose(id, state, settled);
      }
    }
  }

  #dispose(deliveryId: number, state: DeliveryState | undefined, settled: boolean): void {
    const { unsettled } = this;
    const sender = unsettled.take(deliveryId);
    if (sender === undefined || (this.#gone.deliveries > 0 && this.#gone.senders.has(sender))) return;
    sender.onDisposition(unsettled.value, deliveryId, state, settled);
  }
}

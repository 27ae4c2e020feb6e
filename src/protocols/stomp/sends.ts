// The SEND frames of one connection. STOMP has no credit, so a sender that must wait is not read.

import type { Task, Timer } from "../../base/clock.ts";
import { WaybillError } from "../../base/errors.ts";
import { type DestinationKind, type ProducerListener, UNCONFIRMED } from "../../session/session.ts";
import type { SessionProducer } from "../../session/session-producer.ts";
import { ABSENT, type HeaderList } from "../text/header-list.ts";
import { type JmsAddress, toJmsAddress } from "../text/jms-address.ts";
import { Header, SortedHeaders } from "../text/standard-headers.ts";
import { TextSender, UNKNOWN_LENGTH } from "../text/text-sender.ts";
import { awaiting, kindAt, requiredIndex, type StompContext } from "./context.ts";
import type { Subscriptions } from "./subscriptions.ts";
import type { Temporaries } from "./temporaries.ts";
import type { Transactions } from "./transactions.ts";
import type { Waiter } from "./waits.ts";

const MOST_PRODUCERS = 64;
/** How far a client may overshoot a full queue that waits for its own acknowledgements, which come behind. */
const MOST_OVERSHOOT = 2000;
const PROBE_MS = 10_000;

export interface SendsParts {
  readonly subscriptions: Subscriptions;
  readonly temporaries: Temporaries;
  readonly transactions: Transactions;
}

/** A destination that the client has lately sent to. */
interface Route {
  readonly key: string;
  readonly written: Buffer;
  readonly kind: DestinationKind | undefined;
  readonly to: JmsAddress;
  readonly producer: SessionProducer;
  overshoot: number;
}

const sorted = new SortedHeaders();

export class Sends implements Waiter {
  readonly #context: StompContext;
  readonly #parts: SendsParts;
  readonly #sender: TextSender;
  /** Oldest first. */
  readonly #routes = new Map<string, Route>();
  #route: Route | undefined;
  #isMidFrame = false;
  /** Of the latest frame. Where a refusal can come late, it is the frame's mark. */
  #token = UNCONFIRMED;
  #refusal: WaybillError | undefined;
  #readOn: Task | undefined;
  #probeTimer: Timer | undefined;
  /** The name of the destination in which it waits for room. */
  #awaited: string | undefined;

  constructor(context: StompContext, parts: SendsParts) {
    this.#context = context;
    this.#parts = parts;
    this.#sender = new TextSender(context.session.maxBodyBytes);
  }

  /** False if the frame is to be read again. */
  onHead(headers: HeaderList, length: number): boolean {
    const { clock, ids } = this.#context;
    const { subscriptions, temporaries, transactions } = this.#parts;
    sorted.sort(headers);
    const route = this.#routeFor(headers);
    if (route === undefined || !this.#hasRoom(route)) return false;

    let replyTo: JmsAddress | undefined;
    if (sorted.indexOf(Header.replyTo) !== ABSENT) {
      const written = headers.value(sorted.indexOf(Header.replyTo));
      const address = temporaries.resolve(written);
      if (address === undefined || subscriptions.awaitReplies(written, address)) return false;
      if (address !== "") replyTo = toJmsAddress(address);
    }
    const transaction = transactions.at(headers, sorted.indexOf(Header.transaction));
    const posting = { headers, sorted, to: route.to, replyTo, ids, now: clock.now() };
    this.#isMidFrame = true;
    this.#token = route.producer.refusesLate ? this.#context.markFrame() : UNCONFIRMED;
    this.#sender.begin(route.producer, posting, length, length === UNKNOWN_LENGTH, this.#token, transaction);
    return true;
  }

  onBody(bytes: Buffer, start: number, end: number): void {
    this.#sender.add(bytes, start, end);
    if (this.#refusal !== undefined) throw this.#refusal;
    if (!this.#route!.producer.mayContinue()) this.#wait();
  }

  onBodyEnd(): void {
    this.#sender.finish();
    this.#isMidFrame = false;
    if (this.#refusal !== undefined) throw this.#refusal;
  }

  /** No frame may take effect after one that is refused. After a yes, the present one is to be read again. */
  mustAwaitVerdict(isSameRoute: boolean): boolean {
    if (!this.#route?.producer.mayYetRefuse(isSameRoute)) return false;
    this.#wait();
    return true;
  }

  heldDestinations(): Iterable<string> {
    return this.#parts.subscriptions.awaitingAcks();
  }

  close(): void {
    this.#probeTimer?.cancel();
    this.#awaitRoomIn(undefined);
    this.#sender.abort();
    for (const route of this.#routes.values()) this.#drop(route);
  }

  #routeFor(headers: HeaderList): Route | undefined {
    const found = sorted.indexOf(Header.destination);
    const index = found === ABSENT ? requiredIndex("SEND", headers, Header.destination) : found;
    const kind = kindAt(headers, sorted.indexOf(Header.destinationType));
    const last = this.#route;
    const isSame = last !== undefined && last.kind === kind && headers.valueIs(index, last.written);
    if (this.mustAwaitVerdict(isSame)) return undefined;
    if (isSame) return last;

    const written = headers.value(index);
    const key = `${kind} ${written}`;
    this.#route = this.#routes.get(key);
    if (this.#route !== undefined) return this.#route;
    const address = this.#parts.temporaries.resolve(written);
    if (address === undefined) return undefined;
    if (this.#routes.size === MOST_PRODUCERS) this.#drop(this.#routes.values().next().value!);
    const context = this.#context;
    const opened = awaiting<SessionProducer>(context, (producer) => {
      const to = toJmsAddress(address, kind);
      if (context.isClosed) producer.close();
      else this.#routes.set(key, { key, written: Buffer.from(written), kind, to, producer, overshoot: 0 });
    });
    context.session.openProducer({ address, kind, haltsAtRefusal: true }, context, this.#listenerFor(key), opened);
    return undefined;
  }

  #listenerFor(key: string): ProducerListener {
    return {
      onOutcome: (token, error) => {
        if (error === undefined) return;
        if (this.#isMidFrame && token === this.#token) this.#refusal ??= error;
        else this.#context.failEarlier(error, token === UNCONFIRMED ? undefined : token);
      },
      onRelief: () => this.#stopWaiting(),
      // The client knows nothing of producers, and hears of this only if it sends there again.
      onClosed: (error) => {
        const route = this.#routes.get(key);
        if (route === this.#route && this.#isMidFrame) this.#context.fail(error);
        else if (route !== undefined) this.#drop(route);
        this.#stopWaiting();
      },
    };
  }

  #hasRoom(route: Route): boolean {
    const { producer } = route;
    if (producer.mayContinue()) {
      if (producer.creditLimit() > 0) {
        route.overshoot = 0;
        return true;
      }
      const name = route.to.name.toString();
      if (route.overshoot < MOST_OVERSHOOT && this.#context.waits.wouldWaitForItself(this, name)) {
        route.overshoot++;
        return true;
      }
      this.#awaitRoomIn(name);
    }
    this.#wait();
    return false;
  }

  #wait(): void {
    if (this.#readOn !== undefined) return;
    this.#readOn = this.#context.hold();
    this.#probeSoon();
  }

  /** Only a write shows that a client which is not being read has died, holding its messages and its client id. */
  #probeSoon(): void {
    const context = this.#context;
    if (context.isClosed) return;
    this.#probeTimer = context.clock.after(PROBE_MS, () => {
      if (context.hasLeft) {
        const message =
          "The client hung up while its sends waited for room, and they were dropped. Wait for a receipt.";
        context.fail(new WaybillError("LIMIT_EXCEEDED", message));
      } else if (this.#awaited === undefined || !context.waits.wouldWaitForItself(this, this.#awaited)) {
        context.writer.heartbeat();
        this.#probeSoon();
      } else if (this.#route!.overshoot < MOST_OVERSHOOT) {
        this.#stopWaiting();
      } else {
        const message =
          "The destination is full, and room in it hangs on this connection's own ACKs, which wait behind its sends. " +
          "Send and consume on separate connections.";
        context.fail(new WaybillError("LIMIT_EXCEEDED", message));
      }
    });
  }

  #awaitRoomIn(name: string | undefined): void {
    const { waits } = this.#context;
    if (this.#awaited !== undefined) waits.delete(this, this.#awaited);
    if (name !== undefined) waits.add(this, name);
    this.#awaited = name;
  }

  #stopWaiting(): void {
    this.#probeTimer?.cancel();
    this.#awaitRoomIn(undefined);
    this.#readOn?.();
    this.#readOn = undefined;
  }

  #drop(route: Route): void {
    if (route === this.#route) this.#route = undefined;
    this.#routes.delete(route.key);
    route.producer.close();
  }
}

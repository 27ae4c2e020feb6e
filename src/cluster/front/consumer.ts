// A consumer as a session sees it in a cluster: one consumer on each member, present and future, behind one sink.
// It is first in line on its home member. On the others it gets what their own consumers cannot take.

import { EMPTY } from "../../base/bytes.ts";
import { WaybillError } from "../../base/errors.ts";
import { SlidingMap } from "../../base/sliding-map.ts";
import type {
  Abandon,
  ConsumerRequest,
  ConsumerSink,
  DestinationKind,
  Piece,
  Reply,
  Settlement,
  ShardConsumer,
} from "../../router/shard.ts";
import { chooseMember, NO_WISH } from "../distributed/choice.ts";
import { gather } from "./calls.ts";
import { type Connection, connectionEnded, isOfOneShard, RETRY_MS } from "./connection.ts";
import { isAtHand } from "./context.ts";
import { memberGone } from "./outlet.ts";
import type { Place, PlaceLink } from "./place.ts";
import type { Located } from "./placements.ts";
import type { FrontTransaction } from "./transaction.ts";

/** How many messages one member may deliver before the others have had their turn. */
const SHARE = 128;

const piece = { tag: 0, bytes: EMPTY, start: 0, end: 0, isLast: true, messageBytes: 0 };

class Feeder implements ConsumerSink {
  readonly shard: string;
  /** Undefined while it is being opened. */
  consumer: ShardConsumer | undefined;
  /** In this round. */
  taken = 0;
  isDrained = false;
  readonly #owner: FrontConsumer;

  constructor(owner: FrontConsumer, shard: string) {
    this.#owner = owner;
    this.shard = shard;
  }

  canTake(): boolean {
    return this.#owner.canTakeFrom(this);
  }

  room(): number {
    return this.#owner.roomForEach();
  }

  take(given: Piece): void {
    this.#owner.takeFrom(this, given);
  }

  onEmpty(): void {
    this.isDrained = true;
    this.#owner.reviewDrain();
  }

  onClosed(error: WaybillError): void {
    this.#owner.onFeederLost(this, error);
  }
}

export class FrontConsumer implements ShardConsumer, PlaceLink {
  readonly kind: DestinationKind;
  readonly place: Place;
  home: string | undefined;
  readonly #connection: Connection;
  readonly #sink: ConsumerSink;
  readonly #held = new SlidingMap<Feeder>();
  readonly #avoided = new Set<string>();
  #request!: ConsumerRequest;
  /** The one shard that it is to read, if it is not to read them all. */
  #only: string | undefined;
  #feeders: Feeder[] = [];
  #nextTag = 0;
  /** The one that is in the middle of a large message. */
  #streaming: Feeder | undefined;
  #state: "new" | "opening" | "open" | "closed" = "new";
  /** Why it ended before it had opened. */
  #failure: WaybillError | undefined;
  #isStarted = false;
  #isDraining = false;
  #isRoundEnding = false;

  constructor(connection: Connection, located: Located, sink: ConsumerSink) {
    this.kind = located.kind;
    this.place = connection.places.join(located, this);
    this.#connection = connection;
    this.#sink = sink;
    connection.links.add(this);
  }

  /** Answers once the members that are at hand have. A browser needs them all, or it would show too little. */
  open(request: ConsumerRequest, only: string | undefined, reply: Reply<undefined>): void {
    const { view } = this.#connection.options;
    if (this.#state === "closed") {
      reply(connectionEnded());
      return;
    }
    this.#request = request;
    this.#only = only;
    this.#state = "opening";
    this.#chooseHome();
    const shards = this.#shards();
    const atHand = shards.filter((shard) => this.#isBrowser() || isAtHand(view, shard));
    const [first, ...others] = atHand.length > 0 ? atHand : shards.slice(0, 1);
    const open = (shard: string, done: (error: WaybillError | undefined) => void) => this.#openFeeder(shard, done);
    // Rivals for one subscription all ask the same member first, so that one of them wins on all.
    open(first!, (error) => {
      if (error !== undefined && (others.length === 0 || !this.#mayDoWithout(error))) return reply(error);
      gather(others, open, (errors) => {
        if (this.#state === "closed") return reply(connectionEnded());
        const failure = this.#failure ?? errors.find((other) => other !== undefined && !this.#mayDoWithout(other));
        if (failure !== undefined || this.#feeders.length === 0) return reply(failure ?? error ?? errors[0]);
        this.#state = "open";
        this.onPlaceChanged();
        reply(undefined);
      });
    });
  }

  resume(): void {
    this.#isStarted = true;
    const feeders = this.#feeders;
    for (let i = 0; i < feeders.length; i++) feeders[i]!.consumer?.resume();
    if (feeders.length > 1 && feeders.some(hasHadItsShare)) this.#endRoundSoon();
  }

  setDraining(draining: boolean): void {
    if (!draining && !this.#isDraining) return;
    this.#isDraining = draining;
    for (const feeder of this.#feeders) feeder.isDrained = false;
    for (const { consumer } of this.#feeders) consumer?.setDraining(draining);
    this.reviewDrain();
  }

  settle(tag: number, how: Settlement): boolean {
    const feeder = this.#held.take(tag);
    return feeder === undefined ? this.#isBrowser() : feeder.consumer!.settle(this.#held.value, how);
  }

  settleIn(transaction: FrontTransaction, tag: number, how: Settlement, keep: boolean): void {
    const held = this.#held;
    const feeder = keep ? held.get(tag) : held.take(tag);
    if (feeder !== undefined) {
      feeder.consumer!.settleIn(transaction.on(feeder.shard), held.value, how, keep);
      if (keep) this.#forgetOnceTaken(transaction, tag);
    } else if (!this.#isBrowser()) {
      const message = "A message was acknowledged that the consumer no longer held. Acknowledge each one once.";
      transaction.fail(new WaybillError("TRANSACTION_ROLLED_BACK", message));
    }
  }

  close(unsettled: Abandon): void {
    if (this.#state === "closed") return;
    const feeders = this.#feeders;
    this.#state = "closed";
    this.#connection.links.delete(this);
    this.#feeders = [];
    for (const { consumer } of feeders) consumer?.close(unsettled);
    this.#connection.places.leave(this.place, this);
  }

  reaches(shard: string): boolean {
    if (this.#state === "new" || !this.#shards().includes(shard)) return true;
    return this.#feeders.some((feeder) => feeder.shard === shard && feeder.consumer !== undefined);
  }

  isPassingOn(shard: string): boolean {
    if (this.#state === "new" || !this.#isPassing()) return false;
    // This node may not have heard of the shard yet.
    return this.place.scope === "everywhere" && this.#only === undefined ? true : this.#shards().includes(shard);
  }

  onPlaceChanged(): void {
    if (this.#state !== "open") return;
    const shards = this.#shards();
    if (shards.length === 0) {
      this.#sink.onClosed(memberGone(this.place, this.#only!));
      return;
    }
    for (const feeder of this.#feeders) if (!shards.includes(feeder.shard)) this.#drop(feeder);
    this.#chooseHome();
    // A call that waited for a shard that is down would hold up the whole connection's flushes.
    for (const shard of shards.filter((one) => isAtHand(this.#connection.options.view, one))) {
      if (!this.#avoided.has(shard) && !this.#feeders.some((feeder) => feeder.shard === shard)) this.#openFeeder(shard);
    }
    this.reviewDrain();
  }

  canTakeFrom(feeder: Feeder): boolean {
    if (this.#streaming !== undefined) return this.#streaming === feeder && this.#sink.canTake();
    if (feeder.taken < SHARE) return this.#isStarted && this.#sink.canTake();
    this.#endRoundSoon();
    return false;
  }

  /** Members on other nodes send ahead, so they share what the sink wants. */
  roomForEach(): number {
    return this.#isStarted ? Math.ceil((this.#sink.room?.() ?? 1) / this.#feeders.length) : 0;
  }

  takeFrom(feeder: Feeder, given: Piece): void {
    const isFirst = this.#streaming === undefined;
    if (isFirst) {
      if (!this.#isBrowser()) this.#held.add(this.#nextTag, feeder, given.tag);
      this.#nextTag = (this.#nextTag + 1) >>> 0;
      if (this.#feeders.length > 1) feeder.taken++;
    }
    const { isLast } = given;
    this.#streaming = isLast ? undefined : feeder;
    piece.tag = (this.#nextTag - 1) >>> 0;
    piece.bytes = given.bytes;
    piece.start = given.start;
    piece.end = given.end;
    piece.isLast = isLast;
    piece.messageBytes = given.messageBytes;
    this.#sink.take(piece);
    if (isLast && !isFirst && this.#feeders.length > 1) this.#endRoundSoon();
  }

  /** A member that is down has nothing available for now. A consumer's only member is waited for, as all a browser's are. */
  reviewDrain(): void {
    const feeders = this.#feeders;
    if (!this.#isDraining || this.#streaming !== undefined) return;
    const { view } = this.#connection.options;
    const needsAll = feeders.length === 1 || this.#isBrowser();
    const isAwaited = ({ shard, isDrained }: Feeder) => !isDrained && (needsAll || isAtHand(view, shard));
    if (feeders.some(isAwaited)) return;
    this.#isDraining = false;
    for (const { consumer, isDrained } of feeders) if (!isDrained) consumer?.setDraining(false);
    this.#sink.onEmpty();
  }

  onFeederLost(feeder: Feeder, error: WaybillError): void {
    if (!this.#feeders.includes(feeder)) return;
    const mayGoOn = this.#shards().length > 1 && this.#mayDoWithout(error);
    if (!mayGoOn || this.#streaming === feeder) {
      if (this.#state === "open") this.#sink.onClosed(error);
      else this.#failure ??= error;
      return;
    }
    this.#drop(feeder);
    this.#avoided.add(feeder.shard);
    this.#connection.options.clock.after(RETRY_MS, () => {
      this.#avoided.delete(feeder.shard);
      this.onPlaceChanged();
    });
    this.reviewDrain();
  }

  #mayDoWithout(error: WaybillError): boolean {
    return isOfOneShard(error) && !this.#isBrowser();
  }

  #isBrowser(): boolean {
    return this.kind === "queue" && this.#request.browse;
  }

  #isPassing(): boolean {
    return this.kind === "topic" && !this.#request.subscription.durable;
  }

  #shards(): string[] {
    const shards = this.place.candidates.map(({ shard }) => shard);
    return this.#only === undefined ? shards : shards.filter((shard) => shard === this.#only);
  }

  #forgetOnceTaken(transaction: FrontTransaction, tag: number): void {
    transaction.whenTaken.push(() => this.#held.take(tag));
  }

  /** It moves when its home is out of service, or when the usual rules would now put it on a member without consumers. */
  #chooseHome(): void {
    const { place, home } = this;
    const { places, balancing } = this.#connection;
    if (this.#isBrowser() || (home === undefined && place.candidates.length === 1)) return;
    const present = place.candidates.find(({ shard }) => shard === home);
    const serves = (member: typeof present) =>
      (member?.state === "up" || member?.state === "moving") && !member.paused.includes("consumption");
    const isServed = serves(present);
    const isWanted = place.candidates.some(({ hasConsumer, state }) => !hasConsumer && state === "up");
    if (isServed && !(isWanted && [...place.links].some((link) => link !== this && link.home === home))) return;
    const turn = places.turnOf(place, "receive");
    const wish = { ...NO_WISH, serverAffinity: balancing.serverAffinity, direct: this.#only, turn };
    const chosen =
      (this.#isPassing() ? chooseMember(place.candidates, { ...wish, operation: "receive-locally" }) : undefined) ??
      chooseMember(place.candidates, { ...wish, operation: "receive" });
    if (chosen === undefined || chosen.shard === home || (isServed && chosen.hasConsumer)) return;
    // With no member in service it would go round them for ever.
    if (present !== undefined && !serves(chosen)) return;
    place.turns.receive++;
    this.home = chosen.shard;
    places.onHomeChanged(place);
  }

  #openFeeder(shard: string, done?: (error: WaybillError | undefined) => void): void {
    if (this.#state === "closed") {
      done?.(connectionEnded());
      return;
    }
    const feeder = new Feeder(this, shard);
    const request = { ...this.#request, standsBy: this.home !== undefined && this.home !== shard };
    this.#feeders = [...this.#feeders, feeder];
    this.#connection.clientOn(shard).openConsumer(request, feeder, (result) => {
      if (result instanceof WaybillError) {
        this.onFeederLost(feeder, result);
        return done?.(result);
      }
      feeder.consumer = result;
      if (!this.#feeders.includes(feeder)) result.close("release");
      else if (this.#isStarted) result.resume();
      if (this.#isDraining && this.#feeders.includes(feeder)) result.setDraining(true);
      done?.(undefined);
    });
  }

  #drop(feeder: Feeder): void {
    this.#feeders = this.#feeders.filter((other) => other !== feeder);
    for (const other of this.#feeders) other.taken = 0;
    feeder.consumer?.close("mark");
    if (this.#isStarted) this.#endRoundSoon();
  }

  #endRoundSoon(): void {
    if (this.#isRoundEnding) return;
    this.#isRoundEnding = true;
    this.#connection.options.clock.nextTurn(this.#endRound);
  }

  /** If the sink still has room by now, the members that have not had their share have nothing for it. */
  readonly #endRound = (): void => {
    this.#isRoundEnding = false;
    if (this.#state !== "open" || !this.#sink.canTake()) return;
    for (const feeder of this.#feeders) feeder.taken = 0;
    this.resume();
    this.reviewDrain();
  };
}

function hasHadItsShare({ taken }: Feeder): boolean {
  return taken >= SHARE;
}

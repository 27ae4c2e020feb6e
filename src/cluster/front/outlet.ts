// One producer's way to one destination: a producer on each member, and the choice among them.

import { WaybillError } from "../../base/errors.ts";
import { quote } from "../../base/text.ts";
import type { Envelope } from "../../message/envelope.ts";
import {
  type Address,
  isRelaying,
  type ProducerListener,
  type ProducerRequest,
  type Reply,
  type ShardProducer,
  type ShardSeries,
} from "../../router/shard.ts";
import { Balancer } from "../distributed/balancer.ts";
import type { Candidate } from "../distributed/choice.ts";
import { IdChecks } from "../distributed/id-checks.ts";
import { keepersOf } from "../distributed/id-keepers.ts";
import { memberOn } from "../distributed/membership.ts";
import { gather, orFail } from "./calls.ts";
import { type Connection, isOfOneShard, memberNamed, RETRY_MS } from "./connection.ts";
import { isAtHand } from "./context.ts";
import type { Place, PlaceLink, Work } from "./place.ts";
import type { Located } from "./placements.ts";
import type { FrontSeries } from "./series.ts";
import type { FrontTransaction } from "./transaction.ts";

export interface OutletRequest extends ProducerRequest {
  readonly address: Address;
  readonly series?: FrontSeries | undefined;
}

export class Leg {
  readonly shard: string;
  /** Undefined while it is being opened. */
  producer: ShardProducer | undefined;
  error: WaybillError | undefined;
  /** It gave no credit when last asked. */
  isFull = false;

  constructor(shard: string) {
    this.shard = shard;
  }
}

export class DestinationOutlet implements PlaceLink {
  readonly place: Place;
  /** Set by each send, and cleared by whoever closes idle outlets. */
  isUsed = true;
  /** Whether another shard has stored the message that was last given a leg. */
  isDuplicate = false;
  readonly #connection: Connection;
  readonly #request: OutletRequest;
  readonly #listener: ProducerListener;
  readonly #balancer: Balancer;
  readonly #legs = new Map<string, Leg>();
  readonly #avoided = new Set<string>();
  #open: Leg[] = [];
  /** The shard that its address names, if it names one. */
  #direct: string | undefined;
  /** Set while every message goes to this one, which is open. */
  #sole: Leg | undefined;
  /** A full member that a message had to go to, and whose room the sender must now wait for. */
  #overfilled: Leg | undefined;
  /** Set while more than one shard may know a duplicate id. */
  #checksIds = false;
  #ids: IdChecks | undefined;
  #largeMessage: Work | undefined;
  #isOpen = false;
  #isClosed = false;

  constructor(connection: Connection, located: Located, request: OutletRequest, listener: ProducerListener) {
    const { places, routes, balancing, hold } = connection;
    const place = places.join(located, this);
    const { defaultUnit } = request;
    connection.links.add(this);
    this.place = place;
    this.#connection = connection;
    this.#request = { ...request, address: { ...request.address, kind: located.kind, member: undefined } };
    this.#listener = listener;
    this.#balancer = new Balancer({ place, places, routes, balancing, defaultUnit, onRouted: hold.resume });
  }

  get wantsReplyTo(): boolean {
    return this.#open.some(({ producer }) => producer!.wantsReplyTo);
  }

  /** The leg that every message goes to, while there is just one. */
  get sole(): Leg | undefined {
    return this.#sole;
  }

  /** A message is passing through it, or waits for the answer about its id. */
  get isCarrying(): boolean {
    return this.#largeMessage?.isOpen === true || this.#ids?.isEmpty === false;
  }

  /** Answers once the members that are at hand have. */
  open(asked: Address, reply: Reply<undefined>): void {
    const { view } = this.#connection.options;
    const named = memberNamed(this.place, asked, view.homeShard);
    if (named instanceof WaybillError) {
      reply(named);
      return;
    }
    this.#direct = named?.shard;
    const shards = this.#shards();
    const atHand = shards.filter((shard) => isAtHand(view, shard));
    const open = (shard: string, done: (leg: Leg) => void) => this.#openLeg(shard, done);
    gather(atHand.length > 0 ? atHand : shards.slice(0, 1), open, (legs) => {
      this.#isOpen = true;
      const errors = legs.flatMap(({ error }) => error ?? []);
      reply(errors.length === legs.length ? errors[0] : errors.find((error) => !isOfOneShard(error)));
    });
  }

  /** Undefined while the message must wait, after which the hold is resumed. */
  legFor(
    message: Envelope,
    transaction: FrontTransaction | undefined,
    work: Work | undefined,
  ): Leg | WaybillError | undefined {
    this.isUsed = true;
    this.isDuplicate = false;
    const leg = this.#checksIds
      ? this.#chooseOnceChecked(message, transaction, work)
      : (this.#sole ?? this.#choose(message, undefined, transaction, work));
    if (work === undefined || !(leg instanceof Leg)) return leg;
    const { place } = this;
    if (work !== transaction) this.#largeMessage = work;
    else if (transaction.used.has(place)) return leg;
    else transaction.used.add(place);
    place.noteWork(work);
    return leg;
  }

  /** Begins any look-up that a message will need when its turn comes. */
  prepareFor(message: Envelope): void {
    const isChecked = this.#checksIds && this.#ids!.of(message) !== undefined;
    if (!isChecked && this.#isBalanced()) this.#balancer.routeOf(message, undefined);
  }

  unpin(): void {
    this.#balancer.unpin();
  }

  creditLimit(): number {
    if (this.#sole !== undefined) return this.#sole.producer!.creditLimit();
    let least = Number.POSITIVE_INFINITY;
    let hasChanged = false;
    for (const leg of this.#open) {
      const limit = leg.producer!.creditLimit();
      hasChanged ||= leg.isFull !== (limit === 0);
      leg.isFull = limit === 0;
      if (limit > 0) least = Math.min(least, limit);
    }
    if (hasChanged) this.#review();
    if (!this.#overfilled?.isFull) this.#overfilled = undefined;
    // With no member open, a send is what tries again, and is told why not.
    if (this.#open.length === 0) return 1;
    return this.#overfilled !== undefined || least === Number.POSITIVE_INFINITY ? 0 : least;
  }

  onPlaceChanged(): void {
    const { view } = this.#connection.options;
    const shards = this.#shards();
    for (const leg of this.#legs.values()) if (!shards.includes(leg.shard)) this.#closeLeg(leg);
    this.#review();
    if (shards.length === 0) {
      this.#listener.onClosed(memberGone(this.place, this.#direct!));
      return;
    }
    for (const shard of shards) {
      if (!this.#legs.has(shard) && !this.#avoided.has(shard) && isAtHand(view, shard)) this.#openLeg(shard);
    }
    this.#connection.hold.resume();
    if (this.#isOpen) this.#connection.options.clock.defer(this.#relieve);
  }

  close(): void {
    this.#isClosed = true;
    this.#connection.links.delete(this);
    this.#ids?.close();
    for (const leg of this.#legs.values()) this.#closeLeg(leg);
    this.#connection.places.leave(this.place, this);
  }

  #isBalanced(): boolean {
    return this.#direct === undefined && this.place.candidates.length > 1;
  }

  #shards(): string[] {
    const shards = this.place.candidates.map(({ shard }) => shard);
    return this.#direct === undefined ? shards : shards.filter((shard) => shard === this.#direct);
  }

  #chooseOnceChecked(
    message: Envelope,
    transaction: FrontTransaction | undefined,
    work: Work | undefined,
  ): Leg | WaybillError | undefined {
    const ids = this.#ids!;
    const check = ids.of(message);
    if (check === undefined) return this.#sole ?? this.#choose(message, undefined, transaction, work);
    // A large message's transaction is only a guess.
    const isAnswered = ids.isAnswered(check, message, work === transaction ? transaction : undefined);
    const leg = isAnswered ? this.#choose(message, check.key, transaction, work) : undefined;
    if (leg === undefined) return undefined;
    this.isDuplicate = check.isDuplicate!;
    if (leg instanceof Leg) ids.onSent(check, work);
    else ids.end(check);
    return leg;
  }

  #choose(
    message: Envelope,
    key: string | undefined,
    transaction: FrontTransaction | undefined,
    work: Work | undefined,
  ): Leg | WaybillError | undefined {
    const isBalanced = this.#isBalanced();
    const shard = isBalanced ? this.#balancer.choose(message, key, transaction) : this.#onlyShard();
    if (typeof shard !== "string") return shard;
    const leg = this.#legs.get(shard) ?? this.#openLeg(shard);
    if (leg.producer === undefined) return leg.error;
    if (leg.isFull) this.#overfilled = leg;
    if (isBalanced) this.#balancer.onSent(shard, transaction, work);
    return leg;
  }

  #onlyShard(): string | WaybillError {
    const { placement, name } = this.place;
    const member = this.#direct === undefined ? placement.members[0] : memberOn(placement, this.#direct);
    if (member === undefined) return memberGone(this.place, this.#direct!);
    if (member.state === "active" || placement.members.length === 1) return member.shard;
    const problem = member.state === "joining" ? "is still joining" : "is draining";
    const message = `The member ${quote(member.shard)} of ${quote(name)} ${problem}, and takes nothing. Send to ${quote(name)} itself.`;
    return new WaybillError("PAUSED", message);
  }

  #review(): void {
    const legs = this.#legs;
    const open = [...legs.values()].filter(({ producer }) => producer !== undefined);
    const atHand = open.filter(({ shard }) => isAtHand(this.#connection.options.view, shard));
    // To ask a member for credit is to wait for it, so one that is down is asked only if all are.
    this.#open = atHand.length > 0 ? atHand : open;
    for (const leg of open) leg.isFull &&= this.#open.includes(leg);
    const asFound = (candidate: Candidate): Candidate => {
      const { shard, state } = candidate;
      if (state === "leaving" || state === "down") return candidate;
      if (this.#avoided.has(shard)) return { ...candidate, state: "down" };
      return legs.get(shard)?.isFull ? { ...candidate, state: "moving" } : candidate;
    };
    this.#balancer.candidates = this.place.candidates.map(asFound);
    const only = this.#isBalanced() ? undefined : this.#onlyShard();
    this.#sole = this.#open.find(({ shard }) => shard === only);
    this.#reviewIds();
  }

  #reviewIds(): void {
    const { place } = this;
    const balancer = this.#balancer;
    this.#checksIds = place.scope === "placed" && !isRelaying(this.#request) && keepersOf(place.placement).length > 1;
    if (!this.#checksIds) return void this.#ids?.close();
    this.#ids ??= new IdChecks(this.#connection, place, {
      unitOf: (message) => balancer.unitOf(message),
      wayOf: (unit, key) => (this.#isBalanced() ? balancer.wayOf(unit, key) : (this.#shards()[0] ?? "")),
    });
  }

  #openLeg(shard: string, done?: (leg: Leg) => void): Leg {
    const { hold } = this.#connection;
    const leg = new Leg(shard);
    const listener: ProducerListener = {
      onOutcome: (token, error) => {
        if (error !== undefined) this.#balancer.unpin();
        this.#listener.onOutcome(token, error);
      },
      onRelief: () => this.#listener.onRelief(),
      onClosed: (error) => {
        if (this.#legs.get(shard) !== leg) return;
        if (this.#isBalanced() && isOfOneShard(error)) this.#giveUp(leg, error);
        else this.#listener.onClosed(error);
      },
    };
    const opened: Reply<ShardProducer> = (result) => {
      const isWanted = this.#legs.get(shard) === leg;
      if (result instanceof WaybillError) {
        leg.error = result;
        if (isWanted) this.#giveUp(leg, result);
      } else if (isWanted) {
        leg.producer = result;
        this.#review();
      } else {
        result.close();
      }
      hold.resume();
      if (done !== undefined) done(leg);
      else if (isWanted && this.#isOpen) this.#connection.options.clock.defer(this.#relieve);
    };
    const open = (series?: ShardSeries): void => {
      if (this.#legs.get(shard) !== leg) {
        done?.(leg);
        return;
      }
      this.#connection.clientOn(shard).openProducer({ ...this.#request, series }, listener, opened);
    };
    this.#legs.set(shard, leg);
    if (this.#request.series === undefined) open();
    else this.#request.series.on(shard, orFail(opened, open));
    return leg;
  }

  readonly #relieve = (): void => {
    if (!this.#isClosed) this.#listener.onRelief();
  };

  /** The messages that can only go there are told the error. The next one tries again. */
  #giveUp(leg: Leg, error: WaybillError): void {
    const { hold, options } = this.#connection;
    leg.producer?.close();
    leg.producer = undefined;
    leg.error = error;
    const isNew = !this.#avoided.has(leg.shard);
    this.#avoided.add(leg.shard);
    this.#review();
    hold.resume();
    if (this.#legs.get(leg.shard) === leg) this.#closeLeg(leg);
    if (!isNew) return;
    options.clock.after(RETRY_MS, () => {
      this.#avoided.delete(leg.shard);
      if (!this.#isClosed) this.onPlaceChanged();
    });
  }

  #closeLeg(leg: Leg): void {
    this.#legs.delete(leg.shard);
    leg.isFull = false;
    leg.producer?.close();
    leg.producer = undefined;
    leg.error ??= memberGone(this.place, leg.shard);
  }
}

export function memberGone({ name }: Place, shard: string): WaybillError {
  return new WaybillError(
    "DELETED",
    `${quote(name)} no longer has a member ${quote(shard)}. Use ${quote(name)} itself.`,
  );
}

// One producer's messages that have duplicate ids, each waiting to hear whether another shard has stored it before.
// Invariant: a copy that is still on its way goes to the same member, which drops the later one, or has a claim. Any
// other has arrived before the shards are asked. So a "no" holds only while the message keeps its way and its claim.

import { coalesce, type Task } from "../../base/clock.ts";
import { WaybillError } from "../../base/errors.ts";
import { quote } from "../../base/text.ts";
import type { Envelope } from "../../message/envelope.ts";
import { duplicateKey } from "../../router/duplicates.ts";
import { InDoubt } from "../../router/shard.ts";
import { gather } from "../front/calls.ts";
import type { Connection } from "../front/connection.ts";
import type { Place, Work } from "../front/place.ts";
import { PATIENCE_MS } from "../link/follow/course.ts";
import type { Claim } from "./id-claims.ts";
import { askAboutIds, keepersOf } from "./id-keepers.ts";
import { Route } from "./routes.ts";
import { idOf } from "./routing-name.ts";

const SHORTEST_PAUSE_MS = 20;
const LONGEST_PAUSE_MS = 500;

export interface Ways {
  unitOf(message: Envelope): string | undefined;
  /** The member that it must go to, or the route that says so. */
  wayOf(unit: string | undefined, key: string): Route | string;
}

/** A change of members waits for it, since it may have taken a route that others will then no longer look for. */
export class IdCheck implements Work {
  readonly id: string;
  readonly key: string;
  unit: string | undefined;
  isOpen = true;
  /** Undefined until every shard has answered. */
  isDuplicate: boolean | undefined;
  /** The way for which that was asked: a route, or else the number of the last change of members. */
  basis: Route | number | undefined;
  member: Route["answer"];
  /** Counts the askings, so that an answer to one is not taken for an answer to the next. */
  round = 0;
  claim: Claim | undefined;
  /** It has met a rival, and is not asked about for a while. */
  isPaused = false;
  /** When it first met one. */
  contestedAt: number | undefined;

  constructor(id: string, key: string, unit: string | undefined) {
    this.id = id;
    this.key = key;
    this.unit = unit;
  }
}

export class IdChecks {
  readonly #connection: Connection;
  readonly #place: Place;
  readonly #ways: Ways;
  readonly #byId = new Map<string, IdCheck>();
  readonly #unasked = new Set<IdCheck>();
  readonly #unrouted = new Map<Route, Set<IdCheck>>();
  readonly #askSoon: Task;
  #paused: IdCheck[] = [];

  constructor(connection: Connection, place: Place, ways: Ways) {
    this.#connection = connection;
    this.#place = place;
    this.#ways = ways;
    this.#askSoon = coalesce(connection.options.clock, () => this.#ask());
  }

  get isEmpty(): boolean {
    return this.#byId.size === 0;
  }

  /** Begins the check if need be. Undefined for a message that has no id. */
  of(message: Envelope): IdCheck | undefined {
    const place = this.#place;
    const id = idOf(message, place.policy.detectDuplicatesById);
    if (id === undefined) return undefined;
    let check = this.#byId.get(id);
    if (check !== undefined) return check;
    const key = duplicateKey(this.#connection.details.user.name, place.address, id);
    check = new IdCheck(id, key, this.#ways.unitOf(message));
    this.#byId.set(id, check);
    place.noteWork(check);
    this.#review(check);
    return check;
  }

  /** For the message that is next to go. After a no, the hold is resumed. */
  isAnswered(check: IdCheck, message: Envelope, transaction: Work | undefined): boolean {
    const { round } = check;
    check.unit = this.#ways.unitOf(message);
    // It would wait for its own commit.
    if (transaction !== undefined && this.#connection.idClaims.isSentIn(transaction, check.key))
      check.isDuplicate = true;
    this.#review(check);
    // What has outdated one answer has most likely outdated those behind it, which need not find that out in turn.
    if (check.round !== round) for (const other of this.#byId.values()) if (other !== check) this.#review(other);
    return check.isDuplicate !== undefined;
  }

  /** `work` is what may keep the message out of its queue for a while. */
  onSent(check: IdCheck, work: Work | undefined): void {
    if (check.claim !== undefined && !check.isDuplicate) {
      this.#connection.idClaims.onSent(check.claim, work);
      check.claim = undefined;
    }
    this.end(check);
  }

  end(check: IdCheck): void {
    check.isOpen = false;
    this.#byId.delete(check.id);
    this.#dropClaim(check);
  }

  close(): void {
    for (const check of this.#byId.values()) this.end(check);
  }

  #review(check: IdCheck): void {
    if (!check.isOpen || check.isPaused) return;
    const way = this.#ways.wayOf(check.unit, check.key);
    const member = way instanceof Route ? way.answer : way;
    const basis = way instanceof Route ? way : (this.#place.placement.change ?? 0);
    if (member === undefined) this.#awaitRoute(check, way as Route);
    if (check.isDuplicate || (basis === check.basis && member === check.member)) return;
    check.basis = basis;
    check.member = member;
    check.round++;
    this.#dropClaim(check);
    // Without a route it is about to be refused.
    check.isDuplicate = member instanceof WaybillError ? false : undefined;
    if (typeof member !== "string") return void this.#unasked.delete(check);
    this.#unasked.add(check);
    this.#askSoon();
  }

  #awaitRoute(check: IdCheck, route: Route): void {
    if (this.#unrouted.get(route)?.add(check)) return;
    const checks = new Set([check]);
    this.#unrouted.set(route, checks);
    route.waiting.add(() => {
      this.#unrouted.delete(route);
      for (const waiting of checks) this.#review(waiting);
      this.#connection.hold.resume();
    });
  }

  #ask(): void {
    const { idClaims } = this.#connection;
    const checks = [...this.#unasked].filter(({ isOpen, isDuplicate }) => isOpen && !isDuplicate);
    const rounds = checks.map(({ round }) => round);
    this.#unasked.clear();
    if (checks.length === 0) return;
    const claims = checks.map((check) => {
      check.claim = idClaims.add(check.key, check.member as string, () => this.#pause(check));
      return check.claim;
    });
    idClaims.ask(claims, (contested) =>
      this.#askShards(checks, claims, (known) => {
        for (const [i, check] of checks.entries()) {
          if (known.has(check.key)) check.isDuplicate = true;
          else if (check.round !== rounds[i] || check.isDuplicate) continue;
          else if (contested.has(check.key)) this.#pause(check);
          else check.isDuplicate = false;
        }
        this.#connection.hold.resume();
      }),
    );
  }

  #askShards(checks: readonly IdCheck[], claims: readonly Claim[], proceed: (known: Set<string>) => void): void {
    const ask = (shard: string, reply: (known: readonly string[] | WaybillError) => void): void => {
      const keys = claims.filter(({ member }) => member !== shard).map(({ key }) => key);
      if (keys.length === 0) reply(keys);
      else askAboutIds(this.#connection.options, this.#place, shard, keys, reply);
    };
    gather(keepersOf(this.#place.placement), ask, (answers) => {
      const silence = answers.find((answer) => answer instanceof WaybillError);
      if (silence === undefined) proceed(new Set((answers as string[][]).flat()));
      else if (checks.some(({ isOpen }) => isOpen)) this.#giveUp(silence);
    });
  }

  /** For a time that is random, and grows, so that one of two rivals gets its answer before the other asks again. */
  #pause(check: IdCheck): void {
    const { options, places } = this.#connection;
    this.#dropClaim(check);
    if (!check.isOpen || check.isDuplicate) return;
    Object.assign(check, { isPaused: true, isDuplicate: undefined, basis: undefined, round: check.round + 1 });
    check.contestedAt ??= options.clock.elapsed();
    if (this.#paused.push(check) > 1) return;
    const spanMs = Math.min(LONGEST_PAUSE_MS, SHORTEST_PAUSE_MS + options.clock.elapsed() - check.contestedAt);
    options.clock.after(SHORTEST_PAUSE_MS + (places.random() % Math.ceil(spanMs)), () => this.#endPause());
  }

  /** They are asked about again once one of them is next to go. */
  #endPause(): void {
    const { options, hold } = this.#connection;
    const checks = this.#paused.filter(({ isOpen }) => isOpen);
    this.#paused = [];
    for (const check of checks) check.isPaused = false;
    const isLate = ({ isDuplicate, contestedAt }: IdCheck) =>
      !isDuplicate && options.clock.elapsed() - contestedAt! >= PATIENCE_MS;
    if (checks.some(isLate)) this.#giveUp(undecided(this.#place));
    else hold.resume();
  }

  /** A refusal would let later messages overtake this one, which may well have been stored. */
  #giveUp(error: WaybillError): void {
    this.#connection.drop(error);
    this.#connection.hold.abandon();
  }

  #dropClaim(check: IdCheck): void {
    if (check.claim !== undefined) this.#connection.idClaims.delete(check.claim);
    check.claim = undefined;
  }
}

function undecided({ name }: Place): InDoubt {
  const problem = `For ${PATIENCE_MS / 1000} s it was not known whether a message to ${quote(name)} is a duplicate`;
  const cause = "a copy is in an open transaction, or a node does not answer";
  return new InDoubt(`${problem}: ${cause}. See "waybill transaction list" and "waybill cluster status".`);
}

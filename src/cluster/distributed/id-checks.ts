// One producer's messages that have duplicate ids, each waiting to hear whether another shard has stored it before.
// Invariant: a copy that is still on its way goes to the same member, which drops the later one. Any other has arrived
// before the question is put. So a "no" holds only while the message's way stays the same.

import { coalesce, type Task } from "../../base/clock.ts";
import { WaybillError } from "../../base/errors.ts";
import type { Envelope } from "../../message/envelope.ts";
import { duplicateKey } from "../../router/duplicates.ts";
import { gather } from "../front/calls.ts";
import type { Connection } from "../front/connection.ts";
import type { Place, Work } from "../front/place.ts";
import { askAboutIds, keepersOf } from "./id-keepers.ts";
import { Route } from "./routes.ts";
import { idOf } from "./routing-name.ts";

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
  isAnswered(check: IdCheck, message: Envelope): boolean {
    const { round } = check;
    check.unit = this.#ways.unitOf(message);
    this.#review(check);
    // What has outdated one answer has most likely outdated those behind it, which need not find that out in turn.
    if (check.round !== round) for (const other of this.#byId.values()) if (other !== check) this.#review(other);
    return check.isDuplicate !== undefined;
  }

  end(check: IdCheck): void {
    check.isOpen = false;
    this.#byId.delete(check.id);
  }

  close(): void {
    for (const check of this.#byId.values()) this.end(check);
  }

  #review(check: IdCheck): void {
    if (!check.isOpen) return;
    const way = this.#ways.wayOf(check.unit, check.key);
    const member = way instanceof Route ? way.answer : way;
    const basis = way instanceof Route ? way : (this.#place.placement.change ?? 0);
    if (member === undefined) this.#awaitRoute(check, way as Route);
    if (check.isDuplicate || (basis === check.basis && member === check.member)) return;
    check.basis = basis;
    check.member = member;
    check.round++;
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
    const connection = this.#connection;
    const checks = [...this.#unasked].filter(({ isOpen }) => isOpen);
    const rounds = checks.map(({ round }) => round);
    this.#unasked.clear();
    const ask = (shard: string, reply: (known: readonly string[] | WaybillError) => void): void => {
      const keys = checks.filter(({ member }) => member !== shard).map(({ key }) => key);
      if (keys.length === 0) reply(keys);
      else askAboutIds(connection.options, this.#place, shard, keys, reply);
    };
    gather(keepersOf(this.#place.placement), ask, (answers) => {
      const silence = answers.find((answer) => answer instanceof WaybillError);
      if (silence !== undefined) {
        if (!checks.some(({ isOpen }) => isOpen)) return;
        // A refusal would let later messages overtake this one, which may well have been stored.
        connection.drop(silence);
        connection.hold.abandon();
        return;
      }
      const known = new Set((answers as string[][]).flat());
      for (const [i, check] of checks.entries())
        if (check.round === rounds[i]) check.isDuplicate = known.has(check.key);
      connection.hold.resume();
    });
  }
}

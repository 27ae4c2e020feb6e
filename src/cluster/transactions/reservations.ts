// Keeps one xid from being prepared twice. A node locks the xid while it prepares it, and first notes which shard
// is to have it, so that only that shard's own xids are refused while it is down.
// Invariant: a shard has no xid without a note. A note may outlast its xid, until the shard's owner clears it.

import type { Clock, Task } from "../../base/clock.ts";
import { WaybillError } from "../../base/errors.ts";
import { quote } from "../../base/text.ts";
import type { Reply } from "../../router/shard.ts";
import { OWN_XID_PREFIX } from "../../router/transactions.ts";
import type { Fact, Registry, Space, Written } from "../database/registry.ts";
import { firstError, gather, listAll, orFail } from "../front/calls.ts";
import { isAtHand } from "../front/context.ts";
import type { ClusterView, LocalShard } from "../node/view.ts";

/** A prepare whose connection is dropped is never answered. By now it has taken effect, or never will. */
const RESERVED_MS = 60_000;

/** Its value names the shard. */
export type Note = Fact<string>;

export interface Reservation {
  /** Undefined for one that spans shards, which its decision stands for. */
  readonly note: Note | undefined;
  /** Once the prepare has been answered. */
  release(): void;
}

/** Says whether one of these shards, or an open decision, has the xid. */
type Search = (shards: readonly string[], reply: Reply<boolean>) => void;

export class Reservations {
  readonly #view: ClusterView;
  readonly #clock: Clock;
  readonly #locks: Space<true>;
  readonly #notes: Space<string>;
  /** The versions of the notes that had no xid at the last sweep. */
  #idle = new Set<number>();

  constructor(view: ClusterView, clock: Clock, registry: Registry) {
    this.#view = view;
    this.#clock = clock;
    this.#locks = registry.space("xids");
    this.#notes = registry.space("xid-shards");
    clock.after(RESERVED_MS, this.#sweep);
  }

  /** `shard` is the one that is to have the xid, if it is just one. */
  reserve(xid: string, shard: string | undefined, search: Search, reply: Reply<Reservation>): void {
    const key = keyOf(xid);
    const onLocked = (): void => {
      const release: Task = () => {
        timer.cancel();
        this.#locks.release(key);
      };
      const timer = this.#clock.after(RESERVED_MS, release);
      this.#check(xid, shard, search, (note) => {
        if (note instanceof WaybillError) release();
        reply(note instanceof WaybillError ? note : { note, release });
      });
    };
    const onClaimed = orFail(reply, ({ isDone }: { isDone: boolean }) => (isDone ? onLocked() : reply(taken(xid))));
    this.#locks.claim(key, true, onClaimed, { onLost() {} });
  }

  /** Does nothing if the xid has been reserved again since. */
  clear({ key, version }: Note): void {
    this.#notes.replace(key, version, undefined, () => {});
  }

  /** Its store may be a lone broker's, which made no notes. */
  onShardOpened({ name, router }: LocalShard): void {
    for (const xid of router.transactions.prepared.keys()) {
      if (!xid.startsWith(OWN_XID_PREFIX)) this.#notes.claim(keyOf(xid), name, () => {});
    }
  }

  #check(xid: string, shard: string | undefined, search: Search, reply: Reply<Note | undefined>): void {
    const key = keyOf(xid);
    const atHand = [...this.#view.shards.keys()].filter((name) => isAtHand(this.#view, name));
    let earlier: Note | undefined;
    const read = (done: Reply<undefined>): void =>
      this.#notes.read(
        key,
        orFail(done, (note) => {
          earlier = note;
          done(undefined);
        }),
      );
    const look = (done: Reply<undefined>): void =>
      search(
        atHand,
        orFail(done, (isFound) => done(isFound ? taken(xid) : undefined)),
      );
    // Side by side, they share a trip to the database.
    gather<typeof look, WaybillError | undefined>(
      [look, read],
      (call, done) => call(done),
      (errors) => {
        const refusal = firstError(errors);
        if (refusal !== undefined) reply(refusal);
        else if (earlier !== undefined && !atHand.includes(earlier.value)) reply(perhapsTaken(xid, earlier.value));
        else if (shard === undefined) reply(undefined);
        else this.#note(key, shard, earlier, reply);
      },
    );
  }

  /** Always under a new version, so that whoever is about to clear the earlier note leaves this one. */
  #note(key: string, shard: string, earlier: Note | undefined, reply: Reply<Note>): void {
    const onWritten = orFail(reply, ({ isDone, fact }: Written<string>) =>
      isDone ? reply(fact!) : this.#note(key, shard, fact, reply),
    );
    if (earlier === undefined) this.#notes.claim(key, shard, onWritten);
    else this.#notes.replace(key, earlier.version, shard, onWritten);
  }

  readonly #sweep = (): void =>
    listAll(this.#notes, "", (notes) => {
      this.#clock.after(RESERVED_MS, this.#sweep);
      const isIdle = ({ key, value }: Note) =>
        this.#view.local.get(value)?.router.transactions.isPrepared(JSON.parse(key)) === false;
      const idle = notes instanceof WaybillError ? [] : notes.filter(isIdle);
      for (const note of idle) {
        // The decision must be durable first.
        if (this.#idle.has(note.version)) this.#view.local.get(note.value)!.router.flush(() => this.clear(note));
      }
      this.#idle = new Set(idle.map(({ version }) => version));
    });
}

function keyOf(xid: string): string {
  return JSON.stringify(xid);
}

function taken(xid: string): WaybillError {
  return new WaybillError("IN_USE", `${quote(xid)} is prepared already. Use a new id.`);
}

function perhapsTaken(xid: string, shard: string): WaybillError {
  const message = `${quote(xid)} was prepared on the shard ${quote(shard)}, which is away and may still have it. Use a new id.`;
  return new WaybillError("IN_USE", message);
}

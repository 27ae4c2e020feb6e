// The cluster's database in memory, with the journals of its shards, behind a network that can fail.

import type { Task } from "../../../src/base/clock.ts";
import { WaybillError } from "../../../src/base/errors.ts";
import type { ClusterDatabase, SessionListener } from "../../../src/cluster/database/cluster-database.ts";
import type { Log } from "../../../src/store/log.ts";
import { MemoryLog } from "../../../src/store/memory-log.ts";
import type { Random } from "../random.ts";
import type { SimulatedClock } from "../simulated-clock.ts";
import { MemoryTables } from "./memory-tables.ts";
import type { ProcessClock } from "./process-clock.ts";

const CALLS = "join renew end survey place setDraining remove raiseFormat write read list changesSince forget";
const LOG_RETRY_MS = 200;

/** Which way nothing gets through. */
export type Cut = "both" | "requests" | "answers";

export interface DatabaseUser {
  readonly name: string;
  readonly clock: ProcessClock;
}

interface Session {
  readonly user: DatabaseUser;
  readonly listener: SessionListener;
  isOpen: boolean;
}

export function newMemoryLog(): MemoryLog {
  return new MemoryLog({ usedBytes: 0, capacityBytes: 2 ** 40 });
}

export class SimulatedDatabase {
  readonly tables: MemoryTables;
  /** By the node's name. */
  readonly cuts = new Map<string, Cut>();
  isUp = true;
  /** Writes that an epoch has refused. */
  fenced = 0;
  readonly #clock: SimulatedClock;
  readonly #random: Random;
  readonly #sessions = new Set<Session>();
  readonly #journals = new Map<string, MemoryLog>();

  constructor(clock: SimulatedClock, random: Random) {
    this.#clock = clock;
    this.#random = random;
    this.tables = new MemoryTables(
      () => clock.elapsed(),
      (topic) => {
        for (const { user, listener } of this.#sessions) {
          if (listener.topic === topic && !random.chance(0.05)) this.#answer(user, () => listener.onNotice());
        }
      },
    );
    this.tables.startedAt = Number.NEGATIVE_INFINITY;
  }

  stop(): void {
    this.isUp = false;
    this.endSessions();
  }

  start(): void {
    this.isUp = true;
    this.tables.startedAt = this.#clock.elapsed();
  }

  /** Of one node, or of all. Whoever is cut off does not hear of it. */
  endSessions(name?: string): void {
    for (const session of this.#sessions) {
      if (name !== undefined && session.user.name !== name) continue;
      this.#end(session);
      this.#answer(session.user, () => session.listener.onBroken(new Error("the session was ended")));
    }
  }

  for(user: DatabaseUser): ClusterDatabase {
    const connect = (listener: SessionListener) =>
      new Promise((resolve, reject) =>
        this.#request(user, () => {
          if (!this.isUp) return this.#answer(user, () => reject(new Error("the connection was refused")));
          const session = { user, listener, isOpen: true };
          if (user.clock.isDead) return;
          this.#sessions.add(session);
          const calls = CALLS.split(" ").map((name) => [name, (...values) => this.#call(session, name, values)]);
          const close = () => this.#request(user, () => this.#end(session));
          this.#answer(user, () => resolve({ ...Object.fromEntries(calls), close }));
        }),
      );
    return { connect } as ClusterDatabase;
  }

  /** As the PostgreSQL log does, it waits while the database is away, and fails once the epoch is another. */
  logFor(user: DatabaseUser, shard: string, epoch: number): Log {
    if (!this.#journals.has(shard)) this.#journals.set(shard, newMemoryLog());
    const journal = this.#journals.get(shard)!;
    const waiting = new Set<(error: Error) => void>();
    let isAbandoned = false;
    const abandoned = new WaybillError("STORE_FAILED", "The log was abandoned.");
    const trip = (work: () => Promise<unknown>) =>
      new Promise((resolve, reject) => {
        if (isAbandoned) throw abandoned;
        waiting.add(reject);
        const later = (step: Task) => isAbandoned || user.clock.after(LOG_RETRY_MS, step);
        const answer = (settle: Task): unknown =>
          this.#isCut(user, "answers")
            ? later(() => answer(settle))
            : this.#travel(() => user.clock.receive(() => waiting.delete(reject) && settle()));
        const attempt = () =>
          this.#travel(() => {
            if (!this.isUp || this.#isCut(user, "requests")) return later(attempt);
            if (this.tables.shards.get(shard)!.epoch === epoch) {
              return void work().then((result) => answer(() => resolve(result)));
            }
            this.fenced++;
            answer(() => reject(new WaybillError("STORE_FENCED", `Shard ${shard} has another owner.`)));
          });
        attempt();
      });
    return {
      alignment: journal.alignment,
      open: () => trip(() => journal.open()),
      append(segment, offset, parts) {
        const bytes = Buffer.concat(parts);
        return trip(() => journal.append(segment, offset, [bytes]));
      },
      read: (...values) => trip(() => journal.read(...values)),
      drop: (segment) => trip(() => journal.drop(segment)),
      async replaceCheckpoint(blocks) {
        const copies = [];
        for await (const block of blocks) copies.push(Buffer.from(block));
        await trip(() => journal.replaceCheckpoint(copies as never));
      },
      setAside: () => journal.setAside(),
      measure: () => journal.measure(),
      trim: async () => {},
      describe: (segment) => journal.describe(segment),
      abandon() {
        isAbandoned = true;
        for (const reject of waiting) reject(abandoned);
      },
      close: async () => {},
    } as Log;
  }

  readonly #lastArrivals = new WeakMap<Session, Promise<unknown>>();

  /** A session's calls take turns. */
  #call(session: Session, name: string, values: unknown[]): Promise<unknown> {
    const sent = values.map((value) => (value === undefined ? value : JSON.parse(JSON.stringify(value))));
    const call = () =>
      new Promise((resolve, reject) =>
        this.#request(session.user, () => {
          if (!session.isOpen) return this.#answer(session.user, () => reject(new Error("the session has ended")));
          const result = structuredClone(this.tables[name](session, ...sent));
          this.#answer(session.user, () => resolve(result));
        }),
      );
    const answered = (this.#lastArrivals.get(session) ?? Promise.resolve()).then(call, call);
    this.#lastArrivals.set(session, answered);
    return answered;
  }

  #end(session: Session): void {
    session.isOpen = false;
    this.#sessions.delete(session);
  }

  #request(user: DatabaseUser, arrive: Task): void {
    if (!this.#isCut(user, "requests")) this.#travel(arrive);
  }

  #answer(user: DatabaseUser, arrive: Task): void {
    if (!this.#isCut(user, "answers")) this.#travel(() => user.clock.receive(arrive));
  }

  #isCut({ name }: DatabaseUser, way: Cut): boolean {
    return this.cuts.get(name) === way || this.cuts.get(name) === "both";
  }

  #travel(arrive: Task): void {
    this.#clock.after(this.#random.between(1, 10) / 10, arrive);
  }
}

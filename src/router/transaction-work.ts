// What one transaction has done: sends that wait in tables of their own, and settlements that wait to be applied.
// Applying it is one call, and so one batch of the journal.

import { Row, RowFlag } from "../store/row.ts";
import type { Table } from "../store/table.ts";
import type { Claim, Consumer } from "./consumer.ts";
import type { RouterContext } from "./context.ts";
import { define, type PreparedDefinition } from "./definitions.ts";
import type { Duplicates } from "./duplicates.ts";
import { wants } from "./facts.ts";
import type { Queue } from "./queue.ts";
import type { Abandon, Settlement } from "./shard.ts";
import { NO_CLIENT, Step } from "./trace/history.ts";

const STAGED = define({ type: "staged" });

type StoredClaim = PreparedDefinition["claims"][number]["settlements"][number];
type StagedRow = readonly [Table, number];

const row = new Row();

export class TransactionWork {
  messages = 0;
  bytes = 0;
  /** Then none of its sends may be seen before the commit is durable. */
  mayBeStored = false;
  readonly #context: RouterContext;
  readonly #duplicates: Duplicates;
  readonly #sends = new Map<Queue, Table>();
  readonly #claims = new Map<Queue, Claim[]>();
  readonly #ids = new Map<string, StagedRow[]>();

  constructor(context: RouterContext, duplicates: Duplicates) {
    this.#context = context;
    this.#duplicates = duplicates;
  }

  /** How many messages it has sent to each queue, and how many of each it has settled. */
  *parts(): Generator<{ readonly queue: Queue; readonly sent: number; readonly settled: number }> {
    for (const queue of new Set([...this.#sends.keys(), ...this.#claims.keys()]))
      yield { queue, ...this.partIn(queue) };
  }

  partIn(queue: Queue): { readonly sent: number; readonly settled: number } {
    return { sent: this.#sends.get(queue)?.count ?? 0, settled: this.#claims.get(queue)?.length ?? 0 };
  }

  get stagedTables(): Table[] {
    return [...this.#sends.values()];
  }

  claimsOn(queue: Queue): Claim[] {
    return this.#claims.get(queue) ?? [];
  }

  hasId(key: string): boolean {
    return this.#ids.has(key);
  }

  send(queues: readonly Queue[], message: Row, duplicateKey: string | undefined): void {
    const { tables } = this.#context.store;
    this.messages += wants(message, "arrival") ? 1 + queues.length : 1;
    this.bytes += message.size;
    this.mayBeStored ||= message.has(RowFlag.persistent);
    for (const queue of queues) {
      let table = this.#sends.get(queue);
      if (table === undefined) {
        table = tables.create(STAGED, false);
        this.#sends.set(queue, table);
      }
      this.#context.history.noteArrival(Step.staged, table);
      tables.add(table, message);
      queue.reserve(1, message.size);
    }
    if (duplicateKey === undefined) return;
    // The segments of a message that was split all stand for its one id.
    const rows = this.#ids.get(duplicateKey) ?? [];
    for (const table of queues.map((queue) => this.#sends.get(queue)!)) rows.push([table, table.nextSequence - 1]);
    this.#ids.set(duplicateKey, rows);
  }

  claim(queue: Queue, claim: Claim): void {
    const claims = this.#claims.get(queue);
    if (claims === undefined) this.#claims.set(queue, [claim]);
    else claims.push(claim);
    this.mayBeStored ||= queue.table.declared;
    this.messages += queue.weightOf(claim.sequence);
  }

  apply(): void {
    const { tables } = this.#context.store;
    for (const [queue, table] of this.#sends) queue.reserve(-table.count, -table.bytes);
    for (const [queue, claims] of this.#claims) {
      for (const { consumer, sequence, how } of claims) {
        queue.countEnlisted(sequence, -1);
        queue.settle(consumer, sequence, how);
      }
    }
    for (const [key, rows] of this.#ids) this.#rememberOrDrop(key, rows);
    for (const [queue, table] of this.#sends) {
      if (queue.table.dropped) {
        this.#context.countDiscards("destination-deleted", table.count);
        this.#context.history.note(Step.destroyed, table, table.nextSequence, NO_CLIENT, 0);
      } else
        for (let next = 0; table.seek(next, row); ) {
          next = row.sequence + 1;
          this.#context.history.noteCommit(table, row.sequence, queue.table);
          queue.add(row, this.mayBeStored);
        }
      tables.drop(table);
    }
  }

  /** `mayKeep` lets consumers that asked for it go on holding their messages. */
  undo(mayKeep: boolean, how: Abandon = "fail"): void {
    for (const [queue, table] of this.#sends) {
      queue.reserve(-table.count, -table.bytes);
      this.#context.history.note(Step.rolledBack, table, table.nextSequence, NO_CLIENT, 0);
      this.#context.store.tables.drop(table);
    }
    for (const [queue, claims] of this.#claims) {
      const failed = new Map<Consumer | undefined, number[]>();
      for (const { consumer, sequence, keptAs } of claims) {
        queue.countEnlisted(sequence, -1);
        if (mayKeep && keptAs !== undefined && consumer?.closed === false) consumer.regain(keptAs, sequence);
        else if (failed.has(consumer)) failed.get(consumer)!.push(sequence);
        else failed.set(consumer, [sequence]);
      }
      for (const [consumer, sequences] of failed) queue.takeBack(sequences, how, consumer);
    }
  }

  /** Makes the persistent part of it durable, and returns what a later start needs to find it again. */
  store(): Pick<PreparedDefinition, "sends" | "claims" | "ids"> {
    const { tables } = this.#context.store;
    this.mayBeStored = true;
    const sends = [...this.#sends].filter(([queue]) => queue.table.durable);
    for (const [queue, table] of sends) {
      tables.declare(queue.table);
      tables.declare(table);
    }
    const isStored = ([table, sequence]: StagedRow) =>
      table.declared && table.find(sequence, row) && row.has(RowFlag.persistent);
    return {
      sends: sends.map(([queue, table]) => ({ queue: queue.table.definition, table: table.id })),
      claims: [...this.#claims].map(([queue, claims]) => ({
        queue: queue.table.definition,
        settlements: claims.flatMap((claim) => storedForm(queue, claim, (part) => isStored([queue.table, part]))),
      })),
      ids: [...this.#ids]
        .map(
          ([key, rows]) => [key, rows.filter(isStored).map(([{ id }, sequence]) => [id, sequence] as const)] as const,
        )
        .filter(([, rows]) => rows.length > 0),
    };
  }

  restore({ sends, claims, ids }: PreparedDefinition, queues: ReadonlyMap<string, Queue>): void {
    const { byId } = this.#context.store.tables;
    for (const send of sends) {
      const queue = queues.get(send.queue);
      const table = byId.get(send.table);
      // Without its queue, which has been deleted since, the table is left for the caller to drop.
      if (queue === undefined || table?.definition !== STAGED) continue;
      table.references++;
      this.#sends.set(queue, table);
      queue.reserve(table.count, table.bytes);
    }
    for (const { queue: definition, settlements } of claims) {
      const queue = queues.get(definition);
      for (const [sequence, how, taking] of settlements) {
        if (queue?.lock(sequence, taking)) this.claim(queue, { consumer: undefined, sequence, how, keptAs: undefined });
      }
    }
    const own = new Map([...this.#sends.values()].map((table) => [table.id, table]));
    for (const [key, rows] of ids) {
      this.#ids.set(
        key,
        rows.filter(([id]) => own.has(id)).map(([id, sequence]) => [own.get(id)!, sequence]),
      );
    }
  }

  /** Another sender may have committed the same id since this one was sent. */
  #rememberOrDrop(key: string, rows: readonly StagedRow[]): void {
    if (!this.#duplicates.has(key)) {
      this.#duplicates.remember(
        key,
        rows.some(([table, sequence]) => table.find(sequence, row) && row.has(RowFlag.persistent)),
      );
      return;
    }
    for (const [table, sequence] of rows) {
      this.#context.history.remark(Step.deleted, table, sequence, "Dropped at the commit. It was a duplicate.");
      if (table.find(sequence, row)) this.#context.store.tables.remove(table, row);
    }
    this.#context.countDiscards("duplicate", 1);
  }
}

/** A restart leaves only the persistent segments of a whole, which are then no whole. */
function storedForm(queue: Queue, { sequence, how }: Claim, isStored: (sequence: number) => boolean): StoredClaim[] {
  const taking = queue.takingOf(sequence);
  const rows = queue.rowsOf(sequence);
  if (taking !== undefined && rows.every(isStored)) return [[sequence, plain(how), taking]];
  return rows.filter(isStored).map((part) => [part, plain(how)]);
}

/** Without what means something only to the consumer that said it. */
function plain(how: Settlement): Settlement {
  return how.kind === "return" ? { kind: how.kind, failed: how.failed } : how;
}

// The messages of one queue that have been sent to another broker, and whose fate is not known yet.
// Invariant: such a message stays held, through restarts too, so that it neither expires nor goes anywhere else.

import { SlidingMap } from "../base/sliding-map.ts";
import type { Note } from "../store/row.ts";
import type { Table } from "../store/table.ts";
import type { RouterContext } from "./context.ts";
import type { FoundTables } from "./definitions.ts";
import { type Entry, Ledger } from "./ledger.ts";
import type { Queue } from "./queue.ts";

/** Its shape is part of the store's format. */
interface Stored {
  readonly sender: string;
  readonly next: number;
  /** For each run of messages: how far its first number is below `next`, its first sequence, and its length. */
  readonly runs: readonly number[];
}

export class Handover implements Note {
  readonly queue: Queue;
  /** What the far side knows these numbers by. */
  sender: string;
  /** The number of the next message. */
  next: number;
  /** Whether a forwarder has it. */
  isClaimed = false;
  /** Whether `sender` was read from the store, so that a copy of this broker may have it too. */
  isInherited: boolean;
  readonly #ledger: Ledger;
  readonly #entry: Entry;
  /** Sequences by number. */
  readonly #open = new SlidingMap<Handover>();
  #oldest: number;

  constructor(ledger: Ledger, entry: Entry | string, queue: Queue, { sender, next, runs }: Stored) {
    this.queue = queue;
    this.sender = sender;
    this.next = next;
    this.isInherited = typeof entry !== "string";
    this.#ledger = ledger;
    this.#entry = typeof entry === "string" ? ledger.add(entry, this) : Object.assign(entry, { note: this });
    this.#oldest = next - (runs[0] ?? 0);
    for (let at = 0; at < runs.length; at += 3) {
      for (let i = 0; i < runs[at + 2]!; i++) {
        const sequence = runs[at + 1]! + i;
        if (queue.lock(sequence, undefined)) this.#open.add(next - runs[at]! + i, this, sequence);
      }
    }
    this.#trim();
    // The sequences of messages that a restart has lost will be used again.
    if (runs.length > 0) this.save();
  }

  get size(): number {
    return this.#open.size;
  }

  /** How many numbers have been used since the oldest that is open, with that one. */
  get span(): number {
    return this.next - this.#oldest;
  }

  get text(): string {
    const { sender, next } = this;
    const open = this.#open;
    const runs: number[] = [];
    let expected = -1;
    for (let number = this.#oldest; number < next; number++) {
      if (open.get(number) === undefined) {
        expected = -1;
        continue;
      }
      if (open.value === expected) runs[runs.length - 1]!++;
      else runs.push(next - number, open.value, 1);
      expected = open.value + 1;
    }
    return JSON.stringify({ sender, next, runs } satisfies Stored);
  }

  /** Oldest first. */
  numbers(): number[] {
    const all = Array.from({ length: this.span }, (_, i) => this.#oldest + i);
    return all.filter((number) => this.#open.get(number) !== undefined);
  }

  sequenceOf(number: number): number | undefined {
    return this.#open.get(number) && this.#open.value;
  }

  /** Takes over a message that is held, and returns its number. */
  add(sequence: number): number {
    this.#open.add(this.next, this, sequence);
    // Its unit need not wait for it, just as for one that is acknowledged in a transaction.
    this.queue.countEnlisted(sequence, 1);
    return this.next++;
  }

  /** Returns the message's sequence. It is still held, for the caller to settle in this very change. */
  take(number: number): number | undefined {
    if (this.#open.take(number) === undefined) return undefined;
    const sequence = this.#open.value;
    this.#trim();
    this.queue.countEnlisted(sequence, -1);
    return sequence;
  }

  rename(sender: string): void {
    this.sender = sender;
    this.isInherited = false;
    this.save();
  }

  /** Stores it as it will be at the end of the present change. */
  save(): void {
    if (!this.queue.table.dropped) this.#ledger.save(this.#entry);
  }

  #trim(): void {
    while (this.#oldest < this.next && this.#open.get(this.#oldest) === undefined) this.#oldest++;
  }
}

export class Handovers {
  readonly #context: RouterContext;
  readonly #ledger: Ledger;
  readonly #byTable = new Map<Table, Map<string, Handover>>();

  constructor(context: RouterContext, found: FoundTables, queues: readonly Queue[]) {
    this.#context = context;
    this.#ledger = new Ledger(context, "handovers", found);
    const byDefinition = new Map(this.#ledger.isEmpty ? [] : queues.map((queue) => [queue.table.definition, queue]));
    for (const entry of this.#ledger.takeAll()) {
      const [owner, definition] = JSON.parse(entry.name) as [string, string];
      const queue = byDefinition.get(definition);
      if (queue === undefined) this.#ledger.erase(entry);
      else this.#of(queue.table).set(owner, new Handover(this.#ledger, entry, queue, JSON.parse(entry.note.text)));
    }
  }

  /** `owner` tells apart those who forward from one queue, and stays the same across restarts. */
  open(owner: string, queue: Queue): Handover {
    const all = this.#of(queue.table);
    const fresh = { sender: this.#context.uniqueName(), next: 1, runs: [] };
    if (!all.has(owner)) all.set(owner, new Handover(this.#ledger, nameOf(owner, queue.table), queue, fresh));
    return all.get(owner)!;
  }

  on({ table }: Queue): Handover[] {
    return [...(this.#byTable.get(table)?.values() ?? [])];
  }

  /** Forgets one owner's, which holds nothing, or those of a queue that is being dropped. */
  erase(table: Table, only?: string): void {
    const all = this.#byTable.get(table);
    for (const owner of all?.keys() ?? []) {
      if (only !== undefined && owner !== only) continue;
      this.#ledger.erase(this.#ledger.find(nameOf(owner, table))!);
      all!.delete(owner);
    }
    if (all?.size === 0) this.#byTable.delete(table);
  }

  #of(table: Table): Map<string, Handover> {
    if (!this.#byTable.has(table)) this.#byTable.set(table, new Map());
    return this.#byTable.get(table)!;
  }
}

function nameOf(owner: string, { definition }: Table): string {
  return JSON.stringify([owner, definition]);
}

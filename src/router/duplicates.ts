// The duplicate-detection ids that have been seen lately. Each is a row, so it is stored with its message.

import { hash } from "node:crypto";
import { Slice } from "../base/slice.ts";
import { Row, RowFlag } from "../store/row.ts";
import type { Table } from "../store/table.ts";
import type { RouterContext } from "./context.ts";
import type { FoundTables } from "./definitions.ts";

export interface DuplicatesOptions {
  readonly window: number;
  readonly maxIds: number;
}

const row = new Row();

/** A digest, so that every id costs the same. With the user in it, nobody can suppress another's message. */
export function duplicateKey(user: string, address: string, id: string): string {
  return hash("sha256", `${user}\0${address}\0${id}`, "base64");
}

export class Duplicates {
  readonly #context: RouterContext;
  readonly #options: DuplicatesOptions;
  readonly #table: Table;
  readonly #keys = new Set<string>();

  constructor(context: RouterContext, options: DuplicatesOptions, found: FoundTables) {
    this.#context = context;
    this.#options = options;
    this.#table = found.sole("duplicate-ids", context.store.tables);
    for (let next = 0; this.#table.seek(next, row); next = row.sequence + 1) this.#keys.add(row.key!.name);
  }

  has(key: string): boolean {
    return this.#keys.has(key);
  }

  /** Stands for the ids that it has now. */
  get mark(): number {
    return this.#table.nextSequence;
  }

  hasForgottenUpTo(mark: number): boolean {
    return !this.#table.seek(0, row) || row.sequence >= mark;
  }

  /** An id outlives a restart only with its message, or the resend of a lost one would be dropped. */
  remember(key: string, persistent: boolean): void {
    row.clear();
    row.flags = persistent ? RowFlag.persistent : 0;
    row.key = { name: key };
    row.expiresAt = Math.ceil(this.#context.clock.now() + this.#options.window);
    this.#keys.add(key);
    this.#context.store.tables.add(this.#table, row);
    if (this.#table.count > this.#options.maxIds && this.#table.seek(0, row)) this.#forget();
  }

  /** For a planned move, once the messages are safe. */
  keepAll(): Promise<void> {
    return this.#context.store.keepSpilled([this.#table]);
  }

  /** Called about once a second. */
  sweep(): void {
    const { clock } = this.#context;
    const now = clock.now();
    const slice = new Slice(clock);
    while (slice.step() && this.#table.seek(0, row) && row.expiresAt <= now) this.#forget();
    if (slice.isSpent) clock.nextTurn(() => this.sweep());
  }

  #forget(): void {
    this.#keys.delete(row.key!.name);
    this.#context.store.tables.remove(this.#table, row);
  }
}

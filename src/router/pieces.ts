// Stores a large message piece by piece as it arrives.

import type { Envelope } from "../message/envelope.ts";
import { MqDescriptor } from "../message/mq/descriptor.ts";
import type { Table } from "../store/table.ts";
import type { RouterContext } from "./context.ts";
import { Measure } from "./groups/measure.ts";

export class Pieces {
  readonly table: Table;
  readonly measure: Measure;
  readonly #context: RouterContext;
  readonly persistent: boolean;

  constructor(context: RouterContext, first: Envelope, descriptor: MqDescriptor | undefined) {
    // A format that nothing acts on need not be true.
    const matters = descriptor !== undefined && (descriptor.report | descriptor.flags) !== 0;
    this.#context = context;
    this.persistent = first.durable;
    this.measure = new Measure(first, matters ? descriptor : new MqDescriptor());
    this.table = context.store.tables.createPieces();
    context.store.tables.addPiece(this.table, first.durable, first.bytes, first.start, first.end);
  }

  add(bytes: Buffer, start: number, end: number): void {
    this.measure.add(bytes, start, end);
    this.#context.store.tables.addPiece(this.table, this.persistent, bytes, start, end);
  }

  discard(): void {
    this.#context.store.tables.releasePieces(this.table);
  }
}

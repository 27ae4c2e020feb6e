// Moves messages out of one queue in one atomic change. Each is sent again in a transaction, so that its new
// destination's settings and limits hold. The originals stay on offer meanwhile, and the commit checks that none was taken.

import { scalar, type Value } from "../../amqp/values.ts";
import { Writer } from "../../amqp/writer.ts";
import { MIB } from "../../base/bytes.ts";
import { WaybillError } from "../../base/errors.ts";
import { quote } from "../../base/text.ts";
import { type Edits, writeEdited } from "../../message/edit.ts";
import { Envelope } from "../../message/envelope.ts";
import { JmsAnnotation } from "../../message/jms-annotations.ts";
import { Row, RowFlag } from "../../store/row.ts";
import type { Client } from "../client.ts";
import type { Destination } from "../destination.ts";
import { factsOf } from "../facts.ts";
import { PieceReader } from "../piece-reader.ts";
import { Producer } from "../producer.ts";
import type { Queue } from "../queue.ts";
import type { Router } from "../router.ts";
import { type ProducerListener, type Routing, UNCONFIRMED } from "../shard.ts";
import { Step } from "../trace/history.ts";
import { Transaction } from "../transactions.ts";
import { readMessage } from "./scan.ts";

export interface Route {
  readonly destination: Destination;
  /** The address that led to it, which an outbox may need. */
  readonly to?: Routing["to"];
  readonly applicationProperties?: Edits["applicationProperties"];
  /** For a message that asks for reports, if its row no longer says where to. */
  readonly replyTo?: Routing["replyTo"];
}

export type Planner = (message: Envelope) => Route | WaybillError;

interface LargeMessage {
  readonly producer: Producer;
  readonly head: Buffer;
  readonly routing: Routing;
  readonly rest: PieceReader;
}

const STEPS_BETWEEN_TURNS = 100;

const original = new Row();

export class Transfer implements ProducerListener {
  readonly staged: number[] = [];
  stagedBytes = 0;
  readonly #router: Router;
  readonly #client: Client;
  readonly #source: Queue;
  readonly #plan: Planner;
  readonly #transaction: Transaction;
  readonly #producers = new Map<Destination, Producer>();
  readonly #out = new Writer();
  readonly #copy = new Envelope();
  #refusal: WaybillError | undefined;
  #sinceTurn = { steps: 0, bytes: 0 };

  constructor(router: Router, client: Client, source: Queue, plan: Planner) {
    this.#router = router;
    this.#client = client;
    this.#source = source;
    this.#plan = plan;
    this.#transaction = new Transaction(router.transactions, client);
  }

  /** Resolves to why this message cannot go. One that has gone by itself is left for the commit to find. */
  async stage(sequence: number): Promise<WaybillError | undefined> {
    const transaction = this.#transaction;
    let size = 0;
    this.#refusal = undefined;
    const large = await readMessage(this.#router, this.#source.table, sequence, (row, message) => {
      size = row.size;
      return this.#begin(row, message);
    });
    if (large !== undefined) await this.#finish(large);
    // A send that is taken can still roll its transaction back, when its reports exceed a limit.
    const refusal = (this.#refusal as WaybillError | undefined) ?? transaction.failure;
    // A refusal spoils no other message, unless it has rolled them all back.
    if (transaction.work === undefined && this.stagedBytes > 0) throw transaction.failure;
    transaction.failure = undefined;
    if (refusal === undefined) {
      this.staged.push(sequence);
      this.stagedBytes += size;
    }
    await this.#pace(size);
    return refusal;
  }

  /** False, with nothing changed, if an original or a destination has gone meanwhile. */
  commit(remark: string): boolean {
    const transaction = this.#transaction;
    if (transaction.failure !== undefined) throw transaction.failure;
    const targets = [...(transaction.work?.parts() ?? [])];
    if (targets.some(({ queue }) => queue.table.dropped) || !areFree(this.#source, this.staged)) return false;
    removeAll(this.#router, this.#source, this.staged, Step.moved, remark);
    transaction.commit(() => {});
    return true;
  }

  /** Drops whatever has not been committed. */
  close(): void {
    this.#transaction.rollBack("mark");
    for (const producer of this.#producers.values()) producer.close();
  }

  onOutcome(_token: number, error: WaybillError | undefined): void {
    this.#refusal = error;
  }

  onRelief(): void {}

  onClosed(): void {}

  #begin(row: Row, message: Envelope): LargeMessage | undefined {
    const { clock, store } = this.#router;
    const route = this.#plan(message);
    this.#refusal = route instanceof WaybillError ? route : lackOfRoom(route.destination, row.size);
    if (route instanceof WaybillError || this.#refusal !== undefined) return undefined;
    const out = this.#out;
    out.release();
    writeEdited(out, message, {
      applicationProperties: route.applicationProperties,
      annotations: message.mayBeDelayed ? delayOf(row) : undefined,
      ttlLeft: row.expiresAt - clock.now(),
    });
    const copy = this.#copy.read(out.bytes, 0, out.length);
    const producer = this.#producerFor(route.destination);
    const routing = { to: route.to, replyTo: factsOf(row).wish?.replyTo ?? route.replyTo };
    if (!row.has(RowFlag.pieces)) {
      producer.send(copy, UNCONFIRMED, routing, this.#transaction);
      return undefined;
    }
    const head = Buffer.from(out.bytes.subarray(0, copy.bodyStart));
    producer.addFirstPiece(copy, routing);
    return { producer, head, routing, rest: new PieceReader(store, store.tables.piecesOf(row), 1) };
  }

  async #finish({ producer, head, routing, rest }: LargeMessage): Promise<void> {
    const { bodies } = this.#router.store;
    while (!rest.isDone) {
      const size = await new Promise<number>((resume) => {
        if (!rest.read(() => resume(0))) return;
        const { bytes, start, end } = bodies;
        producer.addPiece(bytes, start, end);
        resume(end - start);
      });
      await this.#pace(size);
    }
    rest.close();
    producer.send(this.#copy.read(head, 0, head.length), UNCONFIRMED, routing, this.#transaction);
  }

  /** Lets other clients have their turn, and the disk catch up. */
  async #pace(bytes: number): Promise<void> {
    const { store, clock } = this.#router;
    this.#sinceTurn.bytes += bytes;
    if (++this.#sinceTurn.steps < STEPS_BETWEEN_TURNS && this.#sinceTurn.bytes < MIB) return;
    this.#sinceTurn = { steps: 0, bytes: 0 };
    await new Promise<void>((resume) => (store.congested ? store.whenLessCongested(resume) : clock.nextTurn(resume)));
  }

  #producerFor(destination: Destination): Producer {
    const options = { client: this.#client, isMoving: true, destination, defaultUnit: undefined, series: undefined };
    const producer = this.#producers.get(destination) ?? new Producer(this.#router, { ...options, listener: this });
    this.#producers.set(destination, producer);
    return producer;
  }
}

/** Whether all of these are still in the queue, and nobody holds any. */
export function areFree({ table }: Queue, sequences: readonly number[]): boolean {
  return !table.dropped && sequences.every((sequence) => table.find(sequence, original) && !original.has(RowFlag.held));
}

/** They must be free. */
export function removeAll(router: Router, queue: Queue, sequences: readonly number[], step: number, remark: string) {
  for (const sequence of sequences) {
    queue.table.find(sequence, original);
    router.history.remark(step, queue.table, sequence, remark);
    if (step === Step.deleted) queue.removals.reportDeletion(original, "deleted");
    queue.backlog.remove(original);
  }
  queue.onRoom();
  queue.onOffer();
}

/** A delay must not start again. */
function delayOf({ dueAt, failures }: Row): Edits["annotations"] {
  const annotations = new Map<string, Value | undefined>().set(JmsAnnotation.deliveryDelay, undefined);
  const isScheduled = dueAt !== 0 && failures === 0;
  return isScheduled ? annotations.set(JmsAnnotation.deliveryTime, scalar("long", BigInt(dueAt))) : annotations;
}

/** A sender would be kept waiting for credit, which a move does not ask for. */
function lackOfRoom(destination: Destination, size: number): WaybillError | undefined {
  if (destination.roomFor(size) > 0) return undefined;
  const message = `${quote(destination.address)} is full. Consume from it, or raise its maxMessages or maxSize.`;
  return new WaybillError("LIMIT_EXCEEDED", message);
}

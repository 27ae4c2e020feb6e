// The link of a producer to a wildcard. Each message is copied to every topic that matches by then, or to none.
// Invariant: the connection is not read while a message is under way, so there is only one.

import { Writer } from "../../amqp/writer.ts";
import { ByteBuffer } from "../../base/byte-buffer.ts";
import type { Task } from "../../base/clock.ts";
import { WaybillError } from "../../base/errors.ts";
import { writeEdited } from "../../message/edit.ts";
import { Envelope, Property } from "../../message/envelope.ts";
import type { ProducerListener, Reply, Transaction } from "../../session/session.ts";
import type { OpenMqContext } from "./context.ts";
import { closed, type Link, writeInSlices } from "./link.ts";

interface Publication {
  readonly token: number;
  readonly transaction: Transaction;
  /** The transaction is not the client's, but only for these copies. */
  readonly isOwn: boolean;
  readonly readOn: Task;
  /** Those that have no copy yet. Undefined until they are known. */
  topics: string[] | undefined;
  unanswered: number;
}

const original = new Envelope();
const copy = new Writer();

export class FanOut implements Link, ProducerListener {
  readonly #context: OpenMqContext;
  readonly #pattern: string;
  readonly #listener: ProducerListener;
  readonly #message = new ByteBuffer();
  #link!: Link;
  #publication: Publication | undefined;
  /** The token of its copies. */
  #serial = 0;
  #isCopying = false;

  static open(context: OpenMqContext, pattern: string, scope: object, owner: ProducerListener, reply: Reply<Link>) {
    const { session } = context.seat;
    const fanOut = new FanOut(context, pattern, owner);
    session.findTopics(pattern, (topics) => {
      if (topics instanceof WaybillError) return reply(topics);
      if (context.isClosed) return reply(closed());
      session.openProducer({ address: undefined, kind: undefined }, scope, fanOut, (link) => {
        if (link instanceof WaybillError) return reply(link);
        fanOut.#link = link;
        reply(fanOut);
      });
    });
  }

  private constructor(context: OpenMqContext, pattern: string, listener: ProducerListener) {
    this.#context = context;
    this.#pattern = pattern;
    this.#listener = listener;
  }

  write(bytes: Buffer, start: number, end: number, more: boolean, token: number, given?: Transaction): void {
    this.#message.append(bytes, start, end);
    if (more) return;
    const { session } = this.#context.seat;
    const publication: Publication = {
      token,
      transaction: given ?? session.begin(),
      isOwn: given === undefined,
      readOn: this.#context.hold(),
      topics: undefined,
      unanswered: 0,
    };
    this.#publication = publication;
    session.findTopics(this.#pattern, (topics) => {
      if (this.#publication !== publication) return;
      if (topics instanceof WaybillError) return this.#conclude(topics);
      publication.topics = topics;
      this.#copy();
    });
  }

  creditLimit(): number {
    return this.#link.creditLimit();
  }

  mayContinue(): boolean {
    return this.#link.mayContinue();
  }

  close(): void {
    this.#conclude(closed());
    this.#link.close();
  }

  /** Copies of a publication that has failed may be answered during the next. */
  onOutcome(serial: number, error: WaybillError | undefined): void {
    if (this.#publication === undefined || serial !== this.#serial) return;
    this.#publication.unanswered--;
    if (error !== undefined) this.#conclude(error);
    else this.#copy();
  }

  onRelief(): void {
    this.#copy();
    this.#listener.onRelief();
  }

  onClosed(error: WaybillError): void {
    this.#conclude(error);
    this.#listener.onClosed(error);
  }

  #copy(): void {
    const publication = this.#publication;
    if (publication?.topics === undefined || this.#isCopying) return;
    const { topics, transaction } = publication;
    this.#isCopying = true;
    try {
      while (this.#publication === publication && topics.length > 0 && this.#link.mayContinue()) {
        const fields = new Map([[Property.to, topics.pop()!]]);
        writeEdited(copy, original.read(this.#message.bytes, 0, this.#message.length), { fields });
        publication.unanswered++;
        const at = writeInSlices(this.#link, copy, this.#serial, transaction);
        this.#link.write(copy.bytes, at, copy.length, false, this.#serial, transaction);
        copy.release();
      }
    } catch (error) {
      if (!(error instanceof WaybillError)) throw error;
      copy.release();
      this.#conclude(error);
    }
    this.#isCopying = false;
    if (topics.length + publication.unanswered === 0) this.#conclude(undefined);
  }

  #conclude(error: WaybillError | undefined): void {
    if (this.#publication === undefined) return;
    const { token, transaction, isOwn, readOn } = this.#publication;
    this.#publication = undefined;
    this.#serial++;
    this.#message.release();
    const answer = (outcome: WaybillError | undefined): void => {
      this.#listener.onOutcome(token, outcome);
      readOn();
    };
    if (isOwn && error === undefined) {
      transaction.commit(answer);
      return;
    }
    if (isOwn) transaction.rollBack("mark");
    else if (error !== undefined) transaction.fail(error);
    answer(error);
  }
}

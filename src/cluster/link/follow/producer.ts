// A producer that follows its shard. Every send is numbered and kept until it is answered, so that after a crash it
// is either confirmed or sent again, in order and once.

import { NUMBERS_REMEMBERED } from "../../../amqp/extensions.ts";
import type { Task } from "../../../base/clock.ts";
import { WaybillError } from "../../../base/errors.ts";
import { quote } from "../../../base/text.ts";
import { Envelope } from "../../../message/envelope.ts";
import {
  type DestinationKind,
  isRelaying,
  type ProducerListener,
  type ProducerRequest,
  type Reply,
  type Routing,
  type ShardProducer,
  UNCONFIRMED,
} from "../../../router/shard.ts";
import type { FollowingContext, Guard, Sent } from "./context.ts";
import type { FollowingSeries } from "./series.ts";
import type { FollowingTransaction } from "./transaction.ts";

/** Fewer than the shard remembers the fate of. */
const MOST_UNANSWERED = 0.8 * NUMBERS_REMEMBERED;

const envelope = new Envelope();

export class FollowingProducer implements ShardProducer, ProducerListener {
  kind: DestinationKind | undefined;
  wantsReplyTo: boolean | undefined;
  /** The shard has some pieces of a message. */
  isMidMessage = false;
  readonly #context: FollowingContext;
  readonly #all: Set<FollowingProducer>;
  readonly #request: ProducerRequest;
  readonly #series: FollowingSeries;
  /** Whoever gave it the series advances that too. */
  readonly #countsItself: boolean;
  readonly #listener: ProducerListener;
  #inner: ShardProducer | undefined;
  /** Why the present owner would not have it. */
  #refusal: WaybillError | undefined;
  #halt: WaybillError | undefined;
  #hasRefused = false;
  #unanswered = 0;
  #isClosed = false;

  constructor(
    context: FollowingContext,
    all: Set<FollowingProducer>,
    request: ProducerRequest,
    series: FollowingSeries,
    listener: ProducerListener,
  ) {
    this.#context = context;
    this.#all = all;
    // The series that it adds says nothing of how the messages came this far.
    this.#request = { ...request, isRelaying: isRelaying(request) };
    this.#series = series;
    this.#countsItself = request.series === undefined;
    this.#listener = listener;
  }

  open(reply: Reply<ShardProducer>): void {
    this.#context.course.call<ShardProducer>({ ask: (answer) => this.#attach(answer) }, (inner) => {
      if (inner instanceof WaybillError) return reply(inner);
      this.#inner = inner;
      this.kind = inner.kind;
      this.wantsReplyTo = inner.wantsReplyTo;
      this.#all.add(this);
      reply(this);
    });
  }

  reopen(guard: Guard, done: Task): void {
    this.#context.starved.add(this);
    const reopened: Reply<ShardProducer> = (inner) => {
      if (inner instanceof WaybillError) this.#refusal = inner;
      else this.#inner = inner;
      if (inner instanceof WaybillError) this.onClosed(inner);
      done();
    };
    this.#attach(guard(reopened));
  }

  onLost(): void {
    const context = this.#context;
    this.#inner = undefined;
    if (this.isMidMessage) context.doom(`A large message was on its way to ${quote(context.shardName)} as that moved.`);
    // The next owner would take what follows the refusal, and so let it overtake.
    if (this.#hasRefused && this.#request.forwarded) context.doom("A message was refused just before its shard moved.");
  }

  addFirstPiece(message: Envelope, routing: Routing | undefined): void {
    if (!this.#context.course.isOpen) {
      this.#wait(message, (copy) => this.#addFirstPiece(envelope.read(copy.bytes, copy.start, copy.end), routing));
    } else this.#addFirstPiece(message, routing);
  }

  addPiece(bytes: Buffer, start: number, end: number): void {
    if (this.#context.course.isOpen) this.#inner?.addPiece(bytes, start, end);
    else this.#wait({ bytes, start, end }, (copy) => this.#inner?.addPiece(copy.bytes, copy.start, copy.end));
  }

  discardPieces(): void {
    this.#context.course.inTurn(() => {
      this.#inner?.discardPieces();
      this.#endPieces();
    });
  }

  send(message: Envelope, token: number, routing: Routing | undefined, work: FollowingTransaction | undefined): void {
    const series = this.#series;
    const number = work !== undefined ? 0 : this.#countsItself ? series.number++ : series.number;
    if (this.#context.course.isOpen) this.#pass(message, token, number, routing, work);
    else this.#sendInTurn(message, token, number, routing, work);
  }

  creditLimit(): number {
    const { course, starved } = this.#context;
    if (course.isOpen) return this.#inner === undefined ? 0 : this.#inner.creditLimit();
    starved.add(this);
    course.noteWaiting();
    return 0;
  }

  mayContinue(): boolean {
    const { retention, unanswered, waitingSends } = this.#context;
    if (retention.hasRoom() && unanswered.size + waitingSends < MOST_UNANSWERED)
      return this.#inner === undefined || this.#inner.mayContinue();
    retention.waiting.add(this);
    return false;
  }

  mayYetRefuse(): boolean {
    const { course, starved, waitingSends } = this.#context;
    if (course.isOpen) return this.#inner?.mayYetRefuse?.(false) ?? false;
    if (this.#unanswered + waitingSends === 0) return false;
    starved.add(this);
    return true;
  }

  close(): void {
    const { course, retention, starved } = this.#context;
    retention.waiting.delete(this);
    starved.delete(this);
    course.inTurn(() => {
      this.#isClosed = true;
      if (this.#unanswered === 0) this.end();
    });
  }

  end(): void {
    if (this.#all.delete(this)) this.#inner?.close();
    this.#inner = undefined;
  }

  onOutcome(ticket: number, error: WaybillError | undefined): void {
    const sent = this.#take(ticket);
    if (sent === undefined) return;
    if (error !== undefined) this.#hasRefused = true;
    // The next owner would not know.
    if (error !== undefined && this.#request.haltsAtRefusal) this.#halt ??= error;
    if (error !== undefined || sent.token !== UNCONFIRMED) this.#listener.onOutcome(sent.token, error);
    this.#afterAnswer(sent);
  }

  onRelief(): void {
    if (!this.#isClosed) this.#listener.onRelief();
  }

  onClosed(error: WaybillError): void {
    if (!this.#isClosed) this.#listener.onClosed(error);
  }

  /** Answers a send that the last owner did not, unless it is to be sent again. */
  judge(ticket: number, { number, slab }: Sent<object>): void {
    const { shardName } = this.#context;
    // Its transaction will be refused, or has been settled by its own number.
    const fate = number === 0 ? "took effect" : this.#series.fateOf(number);
    if (fate === "took effect") {
      this.onOutcome(ticket, undefined);
    } else if (fate === "refused") {
      const message = `The shard ${quote(shardName)} refused the message, and failed before it said why. Send it again.`;
      this.onOutcome(ticket, new WaybillError("REFUSED", message));
      if (this.#request.forwarded) this.#context.doom("A message was refused just before its shard moved.");
    } else if (slab === undefined) {
      this.#context.doom(`A large message was on its way to ${quote(shardName)} as that moved.`);
    }
  }

  sendAgain(ticket: number): void {
    const sent = this.#context.unanswered.take(ticket)!;
    const { slab, start, end, token, number, routing } = sent;
    this.#pass(envelope.read(slab!.bytes, start, end), token, number, routing, undefined);
    this.#context.retention.letGo(slab);
    this.#afterAnswer(sent);
  }

  /** Nobody will hear of its outcome. */
  abandon(ticket: number): void {
    this.#afterAnswer(this.#take(ticket)!);
  }

  #attach(reply: Reply<ShardProducer>): void {
    this.#context.inner!.openProducer({ ...this.#request, series: this.#series.inner }, this, reply);
  }

  #addFirstPiece(message: Envelope, routing: Routing | undefined): void {
    this.isMidMessage = true;
    this.#inner?.addFirstPiece(message, routing);
  }

  #endPieces(): void {
    if (!this.isMidMessage) return;
    this.isMidMessage = false;
    this.#context.onLull();
  }

  #pass(
    message: Envelope,
    token: number,
    number: number,
    routing: Routing | undefined,
    work: FollowingTransaction | undefined,
  ): void {
    const context = this.#context;
    const { bytes, start, end } = message;
    const ticket = context.nextTicket;
    const sent: Sent<object> = { producer: this, token, number, routing, slab: undefined, start: 0, end: 0 };
    const isLarge = this.isMidMessage;
    context.nextTicket = (ticket + 1) >>> 0;
    context.unanswered.add(ticket, sent, 0);
    this.#unanswered++;
    if (number !== 0) this.#series.use(number);
    if (this.#inner === undefined || this.#halt !== undefined || context.isOver || work?.isLost)
      this.#withhold(ticket, work);
    else this.#inner.send(message, ticket, routing, work?.bind());
    if (isLarge) this.#endPieces();
    else if (number !== 0 && context.unanswered.get(ticket) !== undefined) {
      sent.slab = context.retention.keep(bytes, start, end);
      sent.end = sent.slab.length;
      sent.start = sent.end - (end - start);
    }
  }

  #withhold(ticket: number, work: FollowingTransaction | undefined): void {
    this.#inner?.discardPieces();
    if (this.#context.isOver) {
      this.abandon(ticket);
    } else if (work?.isLost) {
      this.onOutcome(ticket, undefined);
    } else {
      const refusal =
        this.#halt ?? this.#refusal ?? new WaybillError("CLOSED", "The producer has been closed. Open another.");
      work?.bind().fail(refusal);
      this.onOutcome(ticket, refusal);
    }
  }

  #sendInTurn(
    message: Envelope,
    token: number,
    number: number,
    routing: Routing | undefined,
    work: FollowingTransaction | undefined,
  ): void {
    this.#wait(message, ({ bytes, start, end }) =>
      this.#pass(envelope.read(bytes, start, end), token, number, routing, work),
    );
  }

  #wait({ bytes, start, end }: Span, use: (copy: Span) => void): void {
    const context = this.#context;
    const slab = context.retention.keep(bytes, start, end);
    const copyEnd = slab.length;
    context.waitingSends++;
    context.course.noteWaiting();
    context.course.inTurn(() => {
      context.waitingSends--;
      if (!context.isOver) use({ bytes: slab.bytes, start: copyEnd - (end - start), end: copyEnd });
      context.retention.letGo(slab);
    });
  }

  #take(ticket: number): Sent<object> | undefined {
    const sent = this.#context.unanswered.take(ticket);
    if (sent !== undefined) this.#context.retention.letGo(sent.slab);
    return sent;
  }

  #afterAnswer({ number }: Sent<object>): void {
    const context = this.#context;
    if (--this.#unanswered === 0 && this.#isClosed) context.course.inTurn(() => this.end());
    if (number !== 0) this.#series.onAnswered();
    if (!context.isTaking && context.unanswered.size === 0) context.onLull();
  }
}

interface Span {
  readonly bytes: Buffer;
  readonly start: number;
  readonly end: number;
}

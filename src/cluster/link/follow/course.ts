// The order of one client's requests to a shard that may be away: those that wait their turn, and those that await
// an answer. Nothing waits for longer than PATIENCE_MS.

import type { Clock, Task, Timer } from "../../../base/clock.ts";
import type { WaybillError } from "../../../base/errors.ts";
import { Fifo } from "../../../base/fifo.ts";
import type { Reply } from "../../../router/shard.ts";

export const PATIENCE_MS = 30_000;

export interface Call<Answer> {
  ask(reply: Reply<Answer>): void;
  /** In place of `ask`, when the tenure has ended without an answer. */
  askAgain?(reply: Reply<Answer>): void;
  /** It may have taken effect unanswered, so no error may be made up for it. */
  readonly isBinding?: boolean;
}

interface Pending {
  readonly call: Call<unknown>;
  readonly reply: Reply<unknown>;
  /** Tells the answer that is awaited from one of an earlier tenure. 0 until it has been asked. */
  attempt: number;
}

export class Course {
  /** Whether a request can go straight to the shard. */
  isOpen = false;
  /** How many have been given a turn. */
  requests = 0;
  /** Called whenever the last answer that was awaited has come. */
  onAnswered: Task | undefined;
  readonly #clock: Clock;
  readonly #onImpatient: Task;
  readonly #onOpened: Task;
  readonly #waiting = new Fifo<Task>();
  readonly #pending = new Set<Pending>();
  #asked = 0;
  /** It starts closed. */
  #closures = 1;
  #isRunning = false;
  #patience: Timer | undefined;

  constructor(clock: Clock, onOpened: Task, onImpatient: Task) {
    this.#clock = clock;
    this.#onOpened = onOpened;
    this.#onImpatient = onImpatient;
  }

  get awaitsAnswers(): boolean {
    return this.#asked > 0;
  }

  get hasCalls(): boolean {
    return this.#pending.size > 0;
  }

  inTurn(request: Task): void {
    this.requests++;
    if (this.isOpen) request();
    else this.#waiting.push(request);
  }

  call<Answer>(call: Call<Answer>, reply: Reply<Answer>): void {
    const pending = { call, reply, attempt: 0 } as Pending;
    this.#pending.add(pending);
    if (!this.isOpen) this.noteWaiting();
    this.inTurn(() => {
      if (!this.#pending.has(pending)) return;
      this.#asked++;
      call.ask(this.#answerTo(pending));
    });
  }

  /** Requests wait until `open` has been called as often. */
  close(): void {
    this.#closures++;
    this.isOpen = false;
  }

  open(): void {
    if (--this.#closures > 0 || this.#isRunning) return;
    this.#isRunning = true;
    while (this.#closures === 0 && this.#waiting.size > 0) this.#waiting.shift()!();
    this.#isRunning = false;
    if (this.#closures > 0) return;
    this.isOpen = true;
    this.stopWaiting();
    this.#onOpened();
  }

  /** For a client that has ended, whose requests now only let go of what they hold. */
  runAll(): void {
    while (this.#waiting.size > 0) this.#waiting.shift()!();
  }

  /** Somebody is waiting for the shard. */
  noteWaiting(): void {
    this.#patience ??= this.#clock.after(PATIENCE_MS, () => {
      this.#patience = undefined;
      this.#onImpatient();
    });
  }

  stopWaiting(): void {
    this.#patience?.cancel();
    this.#patience = undefined;
  }

  /** The tenure has ended, and no answer of its counts any longer. */
  onLost(): void {
    for (const pending of this.#pending) if (pending.attempt > 0) pending.attempt++;
    if (this.hasCalls) this.noteWaiting();
  }

  askAgain(): void {
    for (const pending of [...this.#pending]) {
      const { call } = pending;
      if (pending.attempt > 0 && this.#pending.has(pending)) (call.askAgain ?? call.ask)(this.#answerTo(pending));
    }
  }

  /** Answers every call with the error, unless one of them is binding. Returns whether it could. */
  refuseAll(error: WaybillError): boolean {
    const all = [...this.#pending];
    if (all.some(({ call }) => call.isBinding)) return false;
    this.forgetCalls();
    for (const { reply } of all) reply(error);
    return true;
  }

  forgetCalls(): void {
    this.#pending.clear();
    this.#asked = 0;
  }

  #answerTo(pending: Pending): Reply<unknown> {
    const attempt = ++pending.attempt;
    return (answer) => {
      if (pending.attempt !== attempt || !this.#pending.delete(pending)) return;
      this.#asked--;
      pending.reply(answer);
      if (this.#asked === 0) this.onAnswered?.();
    };
  }
}

/** For a request that ends something: if its first try did that, the second finds nothing. */
export function endingAgain(ask: Call<undefined>["ask"]): Call<undefined> {
  const isDone = (answer: WaybillError | undefined): boolean => answer?.code === "NOT_FOUND";
  return { ask, askAgain: (reply) => ask((answer) => reply(isDone(answer) ? undefined : answer)) };
}

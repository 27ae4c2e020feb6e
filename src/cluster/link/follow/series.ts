// A series that follows its shard, and so tells what became of the sends and commits that an owner left unanswered.

import type { Task } from "../../../base/clock.ts";
import { WaybillError } from "../../../base/errors.ts";
import type { HeldSeriesRequest } from "../../../router/series.ts";
import type { History, Reply } from "../../../router/shard.ts";
import type { TenureSeries } from "../tenure.ts";
import type { FollowingContext, Guard } from "./context.ts";

export type Fate = "took effect" | "refused" | "not reached";

export class FollowingSeries implements TenureSeries {
  history: History | undefined;
  number: number;
  inner: TenureSeries | undefined;
  readonly #context: FollowingContext;
  readonly #all: Set<FollowingSeries>;
  readonly #request: HeldSeriesRequest;
  /** As the present owner told it. */
  #known: History | undefined;
  #unanswered = 0;
  #lastOffered = 0;
  /** Set once it is closed. The shard is told only after the last answer, which a crash could make it ask for. */
  #forgets: boolean | undefined;

  constructor(context: FollowingContext, all: Set<FollowingSeries>, request: HeldSeriesRequest) {
    this.#context = context;
    this.#all = all;
    this.number = request.next;
    const onReplaced = (error: WaybillError): void => {
      if (this.#forgets === undefined) request.onReplaced(error);
    };
    this.#request = { ...request, onReplaced };
  }

  /** A request that has waited for its shard may be stale by its turn, and would displace the sender's newer link. */
  open(reply: Reply<FollowingSeries | undefined>, isStale = (): boolean => false): void {
    const context = this.#context;
    context.course.call<TenureSeries | undefined>(
      {
        ask: (answer) =>
          isStale()
            ? answer(new WaybillError("CLOSED", "The sender's connection has ended."))
            : context.inner!.openSeries(this.#request, answer),
      },
      (inner) => {
        if (inner === undefined || inner instanceof WaybillError) return reply(inner);
        this.inner = inner;
        this.history = inner.history;
        this.#all.add(this);
        reply(this);
      },
    );
  }

  reopen(guard: Guard, done: Task): void {
    const context = this.#context;
    const reopened: Reply<TenureSeries | undefined> = (inner) => {
      this.inner = inner instanceof WaybillError ? undefined : inner;
      this.#known = this.inner?.history;
      if (this.inner === undefined) context.doom("Another connection has gone on with this one's numbered work.");
      done();
    };
    context.inner!.openSeries({ ...this.#request, continues: true, lastOffered: this.#lastOffered }, guard(reopened));
  }

  /** Undefined if the shard could not say. */
  fateOf(number: number): Fate | undefined {
    if (this.#known === undefined) return undefined;
    const { last, gaps } = this.#known;
    if (number > last) return "not reached";
    for (let i = 0; i < gaps.length; i += 2) if (gaps[i]! <= number && number <= gaps[i + 1]!) return "refused";
    return "took effect";
  }

  /** For the send or commit that the shard is given next. `onAnswered` follows. */
  use(number: number): TenureSeries | undefined {
    this.#unanswered++;
    if (number > this.#lastOffered) this.#lastOffered = number;
    if (this.inner !== undefined) this.inner.number = number;
    return this.inner;
  }

  onAnswered(): void {
    if (--this.#unanswered === 0 && this.#forgets !== undefined) this.#context.course.inTurn(() => this.end());
  }

  advance(): void {
    this.number++;
  }

  close(forget: boolean): void {
    this.#context.course.inTurn(() => {
      this.#forgets ??= forget;
      if (this.#unanswered === 0) this.end();
    });
  }

  end(forget = this.#forgets ?? false): void {
    if (this.#all.delete(this)) this.inner?.close(forget);
    this.inner = undefined;
  }
}

// A transaction on a shard that may move. Its work follows a planned move. After a crash it cannot commit.

import type { Task } from "../../../base/clock.ts";
import { WaybillError } from "../../../base/errors.ts";
import type { TransactionHold } from "../../../router/holds.ts";
import type { Reply, ShardTransaction, User } from "../../../router/shard.ts";
import type { FollowingContext, Guard } from "./context.ts";
import type { FollowingSeries } from "./series.ts";

export interface TransactionHost extends FollowingContext {
  /** Those that have work at the present owner, or on hold for the next. */
  readonly transactions: Set<FollowingTransaction>;
  readonly user: User;
  /** Opened, if need be, before whatever is asked next. */
  ownSeries(): FollowingSeries;
}

export class FollowingTransaction implements ShardTransaction {
  /** Some of its work has ended with an owner. */
  isLost = false;
  readonly #host: TransactionHost;
  #inner: ShardTransaction | undefined;
  #hold: TransactionHold | undefined;
  #failure: WaybillError | undefined;

  constructor(host: TransactionHost) {
    this.#host = host;
  }

  /** For a request that has its turn. */
  bind(): ShardTransaction {
    if (this.#inner === undefined) {
      this.#inner = this.#host.inner!.begin();
      this.#host.transactions.add(this);
      if (this.#failure !== undefined) this.#inner.fail(this.#failure);
    }
    return this.#inner;
  }

  fail(error: WaybillError): void {
    this.#host.course.inTurn(() => {
      this.#failure ??= error;
      this.#inner?.fail(error);
    });
  }

  commit(reply: Reply<undefined>, given?: FollowingSeries): void {
    const host = this.#host;
    const series = given ?? host.ownSeries();
    const number = given === undefined ? series.number++ : given.number;
    this.#end(series, number, reply, {
      ask: (inner, numbered, answer) => inner.commit(answer, numbered),
      askAgain: (answer) => answer(series.fateOf(number) === "took effect" ? undefined : host.rolledBack()),
    });
  }

  prepare(xid: string, reply: Reply<undefined>, series?: FollowingSeries): void {
    const host = this.#host;
    this.#end(series, series?.number ?? 0, reply, {
      ask: (inner, numbered, answer) => inner.prepare(xid, answer, numbered),
      askAgain: (answer) => {
        // If it had failed, what is prepared under the xid is another transaction.
        const found: Reply<string[]> = (xids) =>
          answer(
            xids instanceof WaybillError ? xids : (this.#failure ?? (xids.length > 0 ? undefined : host.rolledBack())),
          );
        host.tenure!.recover(host.user, found, xid);
      },
    });
  }

  rollBack(claimed: "fail" | "mark"): void {
    this.#host.course.inTurn(() => this.#unbind()?.rollBack(this.isLost ? "mark" : claimed));
  }

  putOnHold(guard: Guard, done: Task): void {
    const inner = this.#inner!;
    const held: Reply<TransactionHold | undefined> = (hold) => {
      this.#hold = hold instanceof WaybillError ? undefined : hold;
      done();
    };
    this.#inner = undefined;
    this.#host.inner!.putWorkOnHold(inner, guard(held));
  }

  reopen(guard: Guard, done: Task): void {
    const reopened: Reply<ShardTransaction | undefined> = (inner) => {
      this.#hold = undefined;
      if (inner === undefined || inner instanceof WaybillError) this.lose(false);
      else this.#inner = inner;
      done();
    };
    this.#host.inner!.takeWorkOffHold(this.#hold!, guard(reopened));
  }

  onLost(): void {
    if (this.#hold === undefined) this.lose(false);
  }

  /** `isReachable` says that the owner is still there, and is to be told. */
  lose(isReachable: boolean): void {
    const inner = this.#unbind();
    this.isLost = true;
    if (isReachable) inner?.rollBack("mark");
  }

  #end(series: FollowingSeries | undefined, number: number, reply: Reply<undefined>, how: Ending): void {
    const host = this.#host;
    let isCounted = false;
    const ask = (answer: Reply<undefined>): void => {
      if (this.isLost || host.isOver) {
        this.lose(true);
        answer(host.rolledBack());
      } else {
        isCounted = true;
        this.bind();
        how.ask(this.#unbind()!, series?.use(number), answer);
      }
    };
    host.course.call({ ask, askAgain: how.askAgain, isBinding: true }, (error) => {
      if (isCounted) series?.onAnswered();
      reply(error);
    });
  }

  #unbind(): ShardTransaction | undefined {
    const inner = this.#inner;
    this.#inner = undefined;
    this.#host.transactions.delete(this);
    return inner;
  }
}

interface Ending {
  ask(inner: ShardTransaction, series: FollowingSeries["inner"], answer: Reply<undefined>): void;
  askAgain(answer: Reply<undefined>): void;
}

// One user of the HTTP interface. All that user's requests and leases share one session, on whichever connection.

import type { Clock, Task, Timer } from "../../base/clock.ts";
import type { WaybillError } from "../../base/errors.ts";
import type { Logger } from "../../base/logger.ts";
import { InDoubt, type Session } from "../../session/session.ts";
import type { ServiceContext } from "../service.ts";
import { MessageIds } from "../text/message-ids.ts";
import { answerEmpty, answerError } from "./answers.ts";
import type { Exchange } from "./exchange.ts";

const IDLE_MS = 60_000;

/** Work in progress, which keeps the session open. */
export interface Work {
  /** The session is ending. */
  cancel(error: WaybillError): void;
}

export class Caller {
  readonly session: Session;
  readonly clock: Clock;
  readonly ids: MessageIds;
  readonly work = new Set<Work>();
  isClosed = false;
  /** Set by each request. */
  wasUsed = true;
  readonly #logger: Logger;
  readonly #onClosed: Task;
  #timer: Timer;

  constructor(context: ServiceContext, session: Session, onClosed: Task) {
    this.session = session;
    this.clock = context.clock;
    this.ids = new MessageIds(context.uniqueName());
    this.#logger = context.logger;
    this.#onClosed = onClosed;
    this.#timer = this.clock.after(IDLE_MS, this.#closeIfIdle);
  }

  /** A missing right is for the operator to mend, so it is logged too. */
  refuse(exchange: Exchange, error: WaybillError): void {
    if (error.code === "NOT_ALLOWED") {
      this.#logger.warn(
        { event: "client.refused", user: this.session.user.name, reason: error.message },
        "A request was refused.",
      );
    }
    answerError(exchange, error);
  }

  /** Answers once all that has been asked is durable. */
  confirm(exchange: Exchange): void {
    const waiting: Work = { cancel: (error) => error instanceof InDoubt && exchange.abort() };
    this.work.add(waiting);
    this.session.flush(() => {
      this.work.delete(waiting);
      answerEmpty(exchange);
    });
  }

  cancel(error: WaybillError): void {
    for (const work of this.work) work.cancel(error);
    this.#close();
  }

  #close(): void {
    if (this.isClosed) return;
    this.isClosed = true;
    this.#timer.cancel();
    this.session.close();
    this.#onClosed();
  }

  readonly #closeIfIdle = (): void => {
    if (this.wasUsed || this.work.size > 0) this.#timer = this.clock.after(IDLE_MS, this.#closeIfIdle);
    else this.#close();
    this.wasUsed = false;
  };
}

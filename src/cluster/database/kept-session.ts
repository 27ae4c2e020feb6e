// A session with the database that is opened again whenever it breaks, fails a call or goes silent.

import type { Clock, Task, Timer } from "../../base/clock.ts";
import { messageOf, WaybillError } from "../../base/errors.ts";
import type { ClusterDatabase, DatabaseSession, SessionListener } from "./cluster-database.ts";

const RETRY_MS = 200;
const CONNECT_WITHIN_MS = 3000;

export interface KeptSessionOptions extends SessionListener {
  readonly database: ClusterDatabase;
  readonly clock: Clock;
  readonly answerWithinMs: number;
  onOpened(): void;
}

export function unavailable(what: string, cause?: unknown): WaybillError {
  const because = cause === undefined ? "" : ` (${messageOf(cause)})`;
  const message = `${what}${because}. Check the cluster's database and \`waybill cluster status\`, and try again.`;
  return new WaybillError("CLUSTER_UNAVAILABLE", message, { cause });
}

export class KeptSession {
  /** Why it is not open. */
  lastFailure: unknown;
  readonly #options: KeptSessionOptions;
  readonly #calls = new Set<(cause: unknown) => void>();
  #session: DatabaseSession | undefined;
  /** Whatever an earlier attempt still has to say is ignored. */
  #attempt = 0;
  #timer: Timer | undefined;

  constructor(options: KeptSessionOptions) {
    this.#options = options;
  }

  get isOpen(): boolean {
    return this.#session !== undefined;
  }

  open(): void {
    const { database, clock, topic, onNotice, onOpened } = this.#options;
    const attempt = ++this.#attempt;
    const onBroken = (cause: unknown): void => {
      if (attempt === this.#attempt) this.#break(cause);
    };
    this.#timer = clock.after(CONNECT_WITHIN_MS, () => onBroken(silence(CONNECT_WITHIN_MS)));
    database.connect({ topic, onNotice, onBroken }).then((session) => {
      if (attempt !== this.#attempt) return session.close();
      this.#timer?.cancel();
      this.#session = session;
      onOpened();
    }, onBroken);
  }

  call<Answer>(ask: (session: DatabaseSession) => Promise<Answer>): Promise<Answer> {
    const { clock, answerWithinMs } = this.#options;
    return new Promise((resolve, reject) => {
      if (this.#session === undefined) throw unavailable("The database is out of reach", this.lastFailure);
      const timer = clock.after(answerWithinMs, () => this.#break(silence(answerWithinMs)));
      const fail = (cause: unknown): void => {
        timer.cancel();
        reject(unavailable("The database did not answer", cause));
      };
      this.#calls.add(fail);
      const ifAwaited = (task: Task): void => {
        if (this.#calls.has(fail)) task();
      };
      ask(this.#session).then(
        (answer) =>
          ifAwaited(() => {
            this.#calls.delete(fail);
            timer.cancel();
            resolve(answer);
          }),
        (cause) => ifAwaited(() => this.#break(cause)),
      );
    });
  }

  close(cause: unknown = new Error("this node is stopping")): void {
    this.#attempt++;
    this.#timer?.cancel();
    this.#session?.close();
    this.#session = undefined;
    this.lastFailure = cause;
    for (const fail of this.#calls) fail(cause);
    this.#calls.clear();
  }

  #break(cause: unknown): void {
    this.close(cause);
    this.#timer = this.#options.clock.after(RETRY_MS, () => this.open());
    this.#options.onBroken(cause);
  }
}

function silence(ms: number): Error {
  return new Error(`it was silent for ${ms / 1000} s`);
}

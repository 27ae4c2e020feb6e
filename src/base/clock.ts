// Time and scheduling. The logic is handed a clock, so that a test can own both.

export type Task = () => void;

export interface Timer {
  cancel(): void;
}

export interface Clock {
  /** How far a test has moved it ahead of the clocks of clients. */
  readonly aheadMs?: number | undefined;
  /** Milliseconds since the epoch. May jump. */
  now(): number;
  /** Milliseconds from an arbitrary start. Never jumps, so time-outs use it. */
  elapsed(): number;
  after(delayMs: number, task: Task): Timer;
  /** Runs the task once this turn's input has been handled, so that one write serves all of it. */
  defer(task: Task): void;
  /** Runs the task after waiting input has had its turn. Long work calls this between slices. */
  nextTurn(task: Task): void;
}

const LONGEST_TIMEOUT_MS = 2 ** 31 - 1;

export class SystemClock implements Clock {
  #deferred: Task[] = [];

  now(): number {
    return Date.now();
  }

  elapsed(): number {
    return performance.now();
  }

  after(delayMs: number, task: Task): Timer {
    let timeout: NodeJS.Timeout;
    const wait = (leftMs: number): void => {
      timeout =
        leftMs > LONGEST_TIMEOUT_MS
          ? setTimeout(wait, LONGEST_TIMEOUT_MS, leftMs - LONGEST_TIMEOUT_MS)
          : setTimeout(task, leftMs);
    };
    wait(delayMs);
    return { cancel: () => clearTimeout(timeout) };
  }

  defer(task: Task): void {
    if (this.#deferred.push(task) === 1) setImmediate(this.#runDeferred);
  }

  nextTurn(task: Task): void {
    setImmediate(task);
  }

  readonly #runDeferred = (): void => {
    const tasks = this.#deferred;
    try {
      // The list grows as it runs: a delivery defers its socket write, which still belongs to this turn.
      for (let i = 0; i < tasks.length; i++) tasks[i]!();
    } finally {
      this.#deferred = [];
    }
  };
}

/** Returns a function that defers the task, at most once until it has run. */
export function coalesce(clock: Clock, task: Task): Task {
  let pending = false;
  const run = (): void => {
    pending = false;
    task();
  };
  return () => {
    if (pending) return;
    pending = true;
    clock.defer(run);
  };
}

// Waits that end by themselves, and leave no timer or listener behind.

import { SystemClock, type Task } from "../base/clock.ts";
import { aborted, unanswered } from "./failures.ts";

export const clock = new SystemClock();

export function ignore(): void {}

export class Deferred<T = void> {
  resolve!: (value: T) => void;
  reject!: (error: Error) => void;
  readonly promise = new Promise<T>((resolve, reject) => {
    this.resolve = resolve;
    this.reject = reject;
  });
}

/** A signal has one listener for all the calls that share it: Node warns at eleven, and searches them one by one. */
const watchers = new WeakMap<AbortSignal, Set<Task>>();

function tellWatchers(this: AbortSignal): void {
  for (const onAbort of watchers.get(this) ?? []) onAbort();
}

function watchSignal(signal: AbortSignal, onAbort: Task): Task {
  const tasks = watchers.get(signal) ?? new Set();
  if (tasks.size === 0) {
    watchers.set(signal, tasks);
    signal.addEventListener("abort", tellWatchers);
  }
  tasks.add(onAbort);
  return () => {
    if (tasks.delete(onAbort) && tasks.size === 0) signal.removeEventListener("abort", tellWatchers);
  };
}

/** Calls back if the time runs out or the signal aborts, until the returned function is called. 0 is endless. */
export function watch(timeoutMs: number, onTimeout: Task, signal?: AbortSignal, onAbort: Task = onTimeout): Task {
  const timer = timeoutMs === 0 ? undefined : clock.after(timeoutMs, onTimeout);
  const stopWatching = signal && watchSignal(signal, onAbort);
  return () => {
    timer?.cancel();
    stopWatching?.();
  };
}

/** Rejects with TIMEOUT or ABORTED unless the promise settles first. */
export function within<T>(timeoutMs: number, promise: Promise<T>, signal?: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    const onAbort = (): void => giveUp(aborted(signal!));
    const stop = watch(timeoutMs, () => giveUp(unanswered(timeoutMs)), signal, onAbort);
    const giveUp = (error: Error): void => {
      stop();
      reject(error);
    };
    promise.finally(stop).then(resolve, reject);
    if (signal?.aborted) onAbort();
  });
}

/** Resolves after the delay, or as soon as the signal aborts. */
export function pause(delayMs: number, signal: AbortSignal): Promise<void> {
  return delayMs === 0 ? Promise.resolve() : within(delayMs, new Promise<void>(ignore), signal).catch(ignore);
}

const LONGEST_TURN_MS = 5;
let turnEndsAt = 0;

function endTurn(): void {
  turnEndsAt = 0;
}

/**
 * Whether handing over messages has kept the event loop for long enough. A run of prefetched messages would
 * otherwise hold back its own acknowledgements, the heartbeats and the rest of the program.
 */
export function isTurnSpent(): boolean {
  const now = clock.elapsed();
  if (turnEndsAt !== 0) return now > turnEndsAt;
  turnEndsAt = now + LONGEST_TURN_MS;
  clock.defer(endTurn);
  return false;
}

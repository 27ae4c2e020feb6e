// Slows the guessing of passwords without locking an account.
// Failures count against the host that they come from, never against a user, so other hosts are not touched.
// The wait comes before the check, so that hanging up early tells a guesser nothing.

import type { Clock, Task, Timer } from "../base/clock.ts";
import { digest } from "../base/scram.ts";
import { tooManyLogins } from "./work-queue.ts";

const FREE_FAILURES = 5;
const FORGET_AFTER_MS = 10 * 60_000;
const FIRST_PAUSE_MS = 50;
const LONGEST_PAUSE_MS = 1000;
const LONGEST_WAIT_MS = 5000;
const MOST_FAMILIAR_FAILURES_PER_SECOND = 50;
const MOST_REMEMBERED = 100_000;

interface Waiter {
  readonly login: string;
  readonly start: Task;
  readonly timer: Timer;
}

class Lane {
  failures = 0;
  failedAt = 0;
  failedLogin = "";
  /** Those in the same second as the last. */
  latestFailures = 0;
  isBusy = false;
  /** The newest comes last. */
  readonly waiters: Waiter[] = [];

  get pauseMs(): number {
    return Math.min(LONGEST_PAUSE_MS, FIRST_PAUSE_MS * 2 ** (this.failures - FREE_FAILURES));
  }

  failuresInSecondOf(time: number): number {
    return Math.floor(time / 1000) === Math.floor(this.failedAt / 1000) ? this.latestFailures : 0;
  }
}

export class GuessBrake {
  readonly #clock: Clock;
  /** One for each familiar login that has failed, and one for all the other names that a host has tried. */
  readonly #lanes = new Map<string, Lane>();
  /** Each pair of host and name that has logged in. */
  readonly #familiar = new Map<string, true>();

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /** Runs the check when it is due. Undefined from it is a failure. */
  async attempt<Result>(host: string, name: string, check: () => Promise<Result>): Promise<Result> {
    const network = networkOf(host);
    const login = digest(`${network} ${name}`).toString("base64");
    const isFamiliar = this.#familiar.has(login);
    const key = isFamiliar ? login : network;
    const lane = this.#recentLane(key);
    const isSuspect = lane !== undefined && lane.failures >= FREE_FAILURES;
    if (isSuspect) await (isFamiliar ? this.#delay(lane) : this.#takeTurn(lane, login));

    let hasFailed = false;
    try {
      const result = await check();
      hasFailed = result === undefined;
      if (hasFailed) this.#countFailure(key, login);
      else remember(this.#familiar, login, true);
      return result;
    } finally {
      if (isSuspect && !isFamiliar) this.#clock.after(hasFailed ? lane.pauseMs : 0, () => this.#passTurn(lane));
    }
  }

  #recentLane(key: string): Lane | undefined {
    const lane = this.#lanes.get(key);
    return lane && this.#clock.elapsed() - lane.failedAt < FORGET_AFTER_MS ? lane : undefined;
  }

  #countFailure(key: string, login: string): void {
    const lane = this.#recentLane(key) ?? new Lane();
    lane.failures++;
    lane.latestFailures = lane.failuresInSecondOf(this.#clock.elapsed()) + 1;
    lane.failedAt = this.#clock.elapsed();
    lane.failedLogin = login;
    remember(this.#lanes, key, lane);
  }

  /** Nothing tells a real user from a guesser at the same address with the same name, so these do not take turns. */
  async #delay(lane: Lane): Promise<void> {
    await new Promise<void>((resolve) => this.#clock.after(lane.pauseMs, resolve));
    if (lane.failuresInSecondOf(this.#clock.elapsed()) >= MOST_FAMILIAR_FAILURES_PER_SECOND) throw tooManyLogins();
  }

  async #takeTurn(lane: Lane, login: string): Promise<void> {
    if (lane.isBusy) {
      await new Promise<void>((start, refuse) => {
        const timer = this.#clock.after(LONGEST_WAIT_MS, () => {
          lane.waiters.shift();
          refuse(tooManyLogins());
        });
        lane.waiters.push({ login, start, timer });
      });
    }
    lane.isBusy = true;
  }

  /** The newest goes first, and before that any other name, so that a real user does not wait behind a heap of guesses. */
  #passTurn(lane: Lane): void {
    const other = lane.waiters.findLastIndex(({ login }) => login !== lane.failedLogin);
    const [next] = lane.waiters.splice(other, 1);
    lane.isBusy = next !== undefined;
    next?.timer.cancel();
    next?.start();
  }
}

/** Whoever has one IPv6 address usually has all that share its first 64 bits. */
function networkOf(host: string): string {
  if (!host.includes(":") || host.includes(".")) return host;
  const [head = [], tail = []] = host.split("::").map((half) => half.split(":").filter(Boolean));
  return [...head, ...Array(8 - head.length - tail.length).fill("0"), ...tail].slice(0, 4).join(":");
}

function remember<Value>(map: Map<string, Value>, key: string, value: Value): void {
  map.delete(key);
  map.set(key, value);
  if (map.size > MOST_REMEMBERED) map.delete(map.keys().next().value!);
}

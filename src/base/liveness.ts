// Heartbeats in both directions. Traffic only sets flags; timers look at them a few times per time-out.

import type { Clock, Task, Timer } from "./clock.ts";

const CHECKS_PER_TIMEOUT = 4;
const SHORTEST_CHECK_MS = 10;
const [WATCH, BEAT] = [0, 1];

interface BeatingOutput {
  active: boolean;
  readonly blocked: boolean;
  heartbeat(): void;
}

export class Liveness {
  /** Set whenever bytes arrive. */
  heard = false;
  readonly #clock: Clock;
  readonly #timers: (Timer | undefined)[] = [undefined, undefined];
  #stopped = false;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /** `isListening` is false while this end is not reading, when silence is not the peer's fault. */
  watch(timeoutMs: number, isListening: () => boolean, onSilence: Task): void {
    let silentChecks = 0;
    this.#repeat(WATCH, timeoutMs, () => {
      silentChecks = this.heard || !isListening() ? 0 : silentChecks + 1;
      this.heard = false;
      if (silentChecks === CHECKS_PER_TIMEOUT) onSilence();
    });
  }

  /** No gap in the output is longer than two checks, which is half of the peer's time-out. */
  beat(peerTimeoutMs: number, output: BeatingOutput): void {
    this.#repeat(BEAT, peerTimeoutMs, () => {
      if (!output.active && !output.blocked) output.heartbeat();
      output.active = false;
    });
  }

  stop(): void {
    this.#stopped = true;
    for (const timer of this.#timers) timer?.cancel();
  }

  /** In place of what the slot had. */
  #repeat(slot: number, timeoutMs: number, check: Task): void {
    this.#timers[slot]?.cancel();
    if (timeoutMs === 0) return;
    const schedule = (): void => {
      if (this.#stopped) return;
      this.#timers[slot] = this.#clock.after(Math.max(SHORTEST_CHECK_MS, timeoutMs / CHECKS_PER_TIMEOUT), tick);
    };
    const tick = (): void => {
      check();
      schedule();
    };
    schedule();
  }
}

// Keeps a process that was frozen from telling its clients what was true before. By then its peers may have given
// its messages to other consumers, so a delivery that it had ready would arrive as an unmarked repeat (F17).
// Nor does it act on what they sent meanwhile, which it would route by members that may have changed.

import type { Clock, Task, Timer } from "../../base/clock.ts";
import type { Endpoint, Transport } from "../../base/transport.ts";

const BEAT_MS = 250;
/** Less than the silence after which a peer ends its link, counted from the last heartbeat. */
const STALL_MS = 2000;

export interface StallGuardOptions {
  readonly clock: Clock;
  /** Whether any other node could have acted meanwhile. */
  hasPeers(): boolean;
  onStall(forMs: number): void;
}

export class StallGuard {
  readonly #options: StallGuardOptions;
  #stalls = 0;
  #beatAt: number;
  #timer!: Timer;

  constructor(options: StallGuardOptions) {
    this.#options = options;
    this.#beatAt = options.clock.elapsed();
    this.#beat();
  }

  /** What it returns tells whether there has been a stall since. */
  watch(): () => boolean {
    const born = this.#count();
    return () => this.#count() !== born;
  }

  /** After a stall, the transport ends in place of writing, and its input is dropped. */
  guard(transport: Transport, open: (guarded: Transport) => Endpoint): Endpoint {
    const hasStalled = this.watch();
    const endpoint = open({
      write: (bytes) => {
        if (!hasStalled()) return transport.write(bytes);
        transport.end();
        return true;
      },
      end: () => transport.end(),
      pause: () => transport.pause(),
      resume: () => transport.resume(),
    });
    return {
      receive: (bytes, length) => {
        if (!hasStalled()) endpoint.receive(bytes, length);
      },
      drained: () => endpoint.drained(),
      inputEnded: () => endpoint.inputEnded(),
    };
  }

  stop(): void {
    this.#timer.cancel();
  }

  readonly #beat: Task = () => {
    const { clock } = this.#options;
    this.#count();
    this.#beatAt = clock.elapsed();
    this.#timer = clock.after(BEAT_MS, this.#beat);
  };

  #count(): number {
    const { clock, hasPeers, onStall } = this.#options;
    const silentMs = clock.elapsed() - this.#beatAt;
    if (silentMs < STALL_MS) return this.#stalls;
    this.#beatAt += silentMs;
    if (!hasPeers()) return this.#stalls;
    clock.defer(() => onStall(silentMs));
    return ++this.#stalls;
  }
}

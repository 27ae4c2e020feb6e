// What a broker's logic is handed, by a real process or by the simulation.

import type { Clock } from "../base/clock.ts";
import type { Logger } from "../base/logger.ts";
import type { Dial } from "../forwarding/dialler.ts";

export interface World {
  readonly clock: Clock;
  /** Times messages and transactions, where that is not to move heartbeats and other time-outs too. */
  readonly routerClock?: Clock;
  readonly logger: Logger;
  /** Reaches other brokers. By default, through sockets. */
  readonly dial?: Dial;
  /** Where the relative paths of the settings start. */
  readonly directory?: string | undefined;
  readonly version: string;
  readonly hostName: string;
  /** How much of its memory the process is using, from 0 to 1. */
  memoryShare(): number;
  randomBytes(count: number): Buffer;
  /** It cannot go on, and every client has been sent away. Call `stop`. */
  onFailure(error: Error): void;
}

/** Gives text that nobody can guess, different each time. */
export function uniqueNames({ randomBytes }: World): () => string {
  return () => randomBytes(16).toString("hex");
}

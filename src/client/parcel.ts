// One encoded message in an outbox. Each kind says for itself what an answer, or a lost answer, means.

import type { DeliveryState } from "../amqp/performatives.ts";
import { EMPTY } from "../base/bytes.ts";
import type { Task } from "../base/clock.ts";
import type { WaybillError } from "../base/errors.ts";
import { writeForDelivery } from "../message/edit.ts";
import { Envelope } from "../message/envelope.ts";
import type { Fate } from "./numbering.ts";
import type { Reel } from "./spool.ts";
import { clock } from "./waiting.ts";

export abstract class Parcel {
  reel: Reel;
  start: number;
  end: number;
  readonly postedAt = clock.elapsed();
  takesNumber = true;
  /** Its number on a numbered link when it was last sent, or 0. */
  number = 0;
  /** Whether its caller has been answered. If so, it is not sent again. */
  isDone = false;

  /** It is what the reel holds from `start` on. */
  constructor(reel: Reel, start: number) {
    this.reel = reel;
    this.start = start;
    this.end = reel.length;
  }

  get size(): number {
    return this.end - this.start;
  }

  get holdsUpClose(): boolean {
    return !this.isDone;
  }

  /** Moves it to `reel`, with a header which says that it may have been delivered. */
  markAsRepeat(reel: Reel): void {
    const message = new Envelope().read(Buffer.from(this.reel.bytes.subarray(this.start, this.end)), 0, this.size);
    this.reel.letGo();
    this.reel = reel;
    this.start = reel.length;
    writeForDelivery(reel, message, 1, message.ttl);
    this.end = reel.length;
  }

  /** The state for its transfers, or undefined if it must wait for `wake`. It may also decide here that it is done. */
  stateToSend(_wake: Task): Uint8Array | undefined {
    return EMPTY;
  }

  abstract onAnswer(state: DeliveryState | undefined): void;
  abstract fail(error: WaybillError): void;
  /** Its link has ended. Returns whether it waits for the next, having answered its caller if not. */
  abstract outlastsLink(wasSent: boolean): boolean;
  /** Its answer was lost. Returns whether it is to be sent again, having answered its caller if not. */
  abstract mustGoAgain(fate: Fate): boolean;
}

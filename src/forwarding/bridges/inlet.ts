// The end of a bridge whose source is on another broker: keeps a puller going, over one connection after another.

import type { Task } from "../../base/clock.ts";
import type { Wire } from "../../client/wire.ts";
import type { Router } from "../../router/router.ts";
import { waitBriefly } from "../finishing.ts";
import type { Quality } from "../quality.ts";
import type { Surroundings } from "../remote.ts";
import { FarSide } from "./far-side.ts";
import type { FarAddress, Terms } from "./peers.ts";
import { Puller, type PullerOptions } from "./puller.ts";

export type InletOptions = Pick<PullerOptions, "definition" | "memory" | "client" | "relay" | "isWanted"> & {
  readonly world: Surroundings;
};

export class Inlet {
  readonly far: FarSide;
  puller: Puller | undefined;
  /** Dropped, since they had come before. */
  repeats = 0;
  readonly #router: Router;
  #isFinishing = false;

  constructor(router: Router, options: InletOptions) {
    const { definition, memory, world } = options;
    const onConnected = (wire: Wire, from: FarAddress, terms: Terms): void => {
      this.puller = new Puller(router, {
        ...{ ...options, wire, from, terms },
        isWanted: () => !this.#isFinishing && options.isWanted(),
        onRepeat: () => {
          this.repeats++;
          router.countDiscards("duplicate", 1);
        },
        onLeftBehind: (reason) => {
          const { backoff } = this.far.dialler;
          if (reason !== backoff.lastError?.message)
            router.logger.warn({ event: "bridge.failed", bridge: definition.name }, reason);
          backoff.note(reason);
        },
        onUnfit: (reason) => this.far.refuse(reason),
        onFailed: (reason) => this.far.dialler.drop(reason),
      });
    };
    const onDisconnected = (): void => {
      this.puller?.stop();
      this.puller = undefined;
    };
    this.#router = router;
    this.far = new FarSide(router, {
      side: "source",
      id: memory.stored.id,
      definition,
      world,
      onConnected,
      onDisconnected,
    });
  }

  get quality(): Quality | undefined {
    return (this.puller ?? this.far).terms?.quality;
  }

  /** Asks for no more, and calls back once the source has been told of all that came, or that has taken too long. */
  finish(done: Task): void {
    this.#isFinishing = true;
    this.#until(this.puller?.wind() ?? (() => true), done);
  }

  /** Calls back with whether the source has said that its link, and so any subscription, has ended. */
  unsubscribe(done: (hasEnded: boolean) => void): void {
    let hasEnded = false;
    if (this.puller?.isAttached) this.puller.unsubscribe(() => (hasEnded = true));
    this.#until(
      () => hasEnded,
      () => done(hasEnded),
    );
  }

  #until(isOver: () => boolean, done: Task): void {
    waitBriefly(this.#router.clock, () => this.puller === undefined || isOver(), done);
  }
}

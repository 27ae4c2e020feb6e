// The end of a bridge at its target: a forwarder if that is on another broker, and otherwise a mover.

import type { Task } from "../../base/clock.ts";
import { WaybillError } from "../../base/errors.ts";
import type { Client } from "../../router/client.ts";
import type { Destination } from "../../router/destination.ts";
import type { Router } from "../../router/router.ts";
import type { Address } from "../../router/shard.ts";
import type { Backoff } from "../backoff.ts";
import { Forwarder } from "../forwarder.ts";
import type { Surroundings } from "../remote.ts";
import type { Status } from "../status.ts";
import { type BridgeDefinition, endOf } from "./definition.ts";
import { FarSide } from "./far-side.ts";
import { Mover } from "./mover.ts";
import { countCrossing, stampingAs } from "./passage.ts";
import { RELAY_PREFIX, type Source } from "./source.ts";

export interface Outlet {
  readonly far?: FarSide;
  readonly destination?: Destination;
  readonly backoffs: readonly Backoff[];
  /** Whether the target is ready for messages, even if it has no room just now. */
  readonly isOpen: boolean;
  readonly lacksRoom: boolean;
  readonly counts: Pick<Status, "inFlight" | "forwarded" | "undeliverable">;
  setPaused(paused: boolean): void;
  finish(done: Task): void;
  /** Unless it is for good, what is in doubt stays held for the next outlet to settle. */
  stop(forGood: boolean): void;
}

export interface OutletOptions extends Source {
  readonly definition: BridgeDefinition;
  readonly id: string;
  readonly client: Client;
  readonly world: Surroundings;
  /** Its source or its local target has gone. */
  onClosed(error: WaybillError): void;
}

export function farOutlet(router: Router, options: OutletOptions): Outlet {
  const { definition, id, world } = options;
  const peer = endOf(definition, "target").label;
  const forwarder = new Forwarder(router, { ...options, id: RELAY_PREFIX + definition.name, peer, retry: definition });
  const stamp = stampingAs(id, router.uniqueName());
  const far = new FarSide(router, {
    ...{ side: "target", definition, id, world },
    onConnected({ session, remote }, address, { quality, method }) {
      // With ids it is the target that drops the repeats.
      const how =
        method === "ids" ? ({ quality: "at-least-once", adapt: stamp } as const) : { quality, adapt: countCrossing };
      forwarder.connect({ session, remote: remote!, ...address, ...how });
    },
    onDisconnected: () => forwarder.disconnect(),
  });
  return {
    far,
    backoffs: [far.dialler.backoff, forwarder.backoff],
    get isOpen() {
      return forwarder.isForwarding;
    },
    get lacksRoom() {
      return forwarder.lacksCredit;
    },
    get counts() {
      const { inFlight, fates } = forwarder;
      return { inFlight, forwarded: fates.forwarded, undeliverable: fates.undeliverable };
    },
    setPaused: (paused) => forwarder.setPaused(paused),
    finish: (done) => forwarder.finish(done),
    stop(forGood) {
      if (forGood) forwarder.abandon();
      else forwarder.stop();
      far.dialler.stop();
    },
  };
}

/** Throws if there can be no such target. */
export function localOutlet(router: Router, address: Address, isForeign: boolean, options: OutletOptions): Outlet {
  const destination = router.catalogue.resolve(address);
  if (destination instanceof WaybillError) throw destination;
  const mayRepeat = isForeign && options.definition.quality !== "exactly-once";
  const mover = new Mover(router, { ...options, destination, isForeign, mayRepeat, retry: options.definition });
  return {
    destination,
    backoffs: [mover.backoff],
    get isOpen() {
      return mover.backoff.nextRetryAt === undefined;
    },
    get lacksRoom() {
      return mover.lacksRoom;
    },
    get counts() {
      return { inFlight: 0, forwarded: mover.moved, undeliverable: mover.undeliverable };
    },
    setPaused: (paused) => mover.setPaused(paused),
    finish: (done) => done(),
    stop: () => mover.close(),
  };
}

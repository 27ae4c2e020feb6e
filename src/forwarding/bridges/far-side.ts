// A bridge's connection to the other broker at one of its ends: where that is, and on what terms it is used.

import { REPLACE_RIVAL, SOLE_CONNECTION } from "../../amqp/conventions.ts";
import type { Task } from "../../base/clock.ts";
import { messageOf } from "../../base/errors.ts";
import type { Wire } from "../../client/wire.ts";
import type { Router } from "../../router/router.ts";
import { Dialler } from "../dialler.ts";
import type { Surroundings } from "../remote.ts";
import { type BridgeDefinition, endOf, type Side } from "./definition.ts";
import { addressOfEnd, whereaboutsOf } from "./ends.ts";
import { addressAt, type FarAddress, type Terms, termsWith } from "./peers.ts";

/** A connection that the peer has not yet seen end would go on holding messages, and might still act. */
const REPLACES_ITS_PREDECESSOR = {
  desiredCapabilities: [SOLE_CONNECTION],
  properties: REPLACE_RIVAL,
};

export interface FarSideOptions {
  readonly side: Side;
  readonly definition: BridgeDefinition;
  /** Of the bridge. At the source it is the client id, which owns a durable subscription. */
  readonly id: string;
  readonly world: Surroundings;
  onConnected(wire: Wire, address: FarAddress, terms: Terms): void;
  onDisconnected: Task;
}

export class FarSide {
  readonly dialler: Dialler;
  /** As the latest connection was found to be. */
  terms: Terms | undefined;
  /** That broker answered, but the bridge as it is defined cannot work with it. */
  isRefused = false;

  constructor(router: Router, { side, definition, id, world, onConnected, onDisconnected }: FarSideOptions) {
    const end = endOf(definition, side);
    const about = { bridge: definition.name, side };
    let wanted: FarAddress;
    const agree = (wire: Wire): [FarAddress, Terms] | undefined => {
      try {
        return [addressAt(wire, wanted, side), termsWith(wire, definition, side)];
      } catch (error) {
        this.refuse(messageOf(error));
        return undefined;
      }
    };
    this.dialler = new Dialler({
      ...{ ...world, about, logger: router.logger, retry: definition, onDisconnected },
      greeting: { containerId: side === "source" ? id : `${id}-out`, ...REPLACES_ITS_PREDECESSOR },
      async locate() {
        wanted = await addressOfEnd(end, world.directory);
        return whereaboutsOf(end, definition, world.directory);
      },
      onConnected: (wire) => {
        const [address, terms] = agree(wire) ?? [];
        if (address === undefined || terms === undefined) return;
        if (terms.quality !== (this.terms ?? definition).quality && terms.quality !== definition.quality) {
          router.logger.warn(
            { event: "bridge.degraded", ...about, quality: terms.quality },
            "A bridge gives less than its quality.",
          );
        }
        this.terms = terms;
        this.isRefused = false;
        onConnected(wire, address, terms);
      },
    });
  }

  /** It is still tried again, since the other broker or the directory may change. */
  refuse(reason: string): void {
    this.isRefused = true;
    this.terms = undefined;
    this.dialler.drop(reason);
  }
}

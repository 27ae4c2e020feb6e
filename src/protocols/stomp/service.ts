// The STOMP clients of one listener.

import type { Endpoint, Transport } from "../../base/transport.ts";
import type { Peer } from "../../security/authenticator.ts";
import { ConnectionSet } from "../connection-set.ts";
import type { ServiceContext, StreamService } from "../service.ts";
import { StompConnection } from "./connection.ts";
import { Waits } from "./waits.ts";

/** Clients of different listeners can wait for each other too. */
const waitsByBroker = new WeakMap<ServiceContext["shard"], Waits>();

export class StompService extends ConnectionSet implements StreamService {
  readonly #options: ServiceContext;
  readonly #waits: Waits;

  constructor(options: ServiceContext) {
    super();
    this.#options = options;
    this.#waits = waitsByBroker.get(options.shard) ?? new Waits();
    waitsByBroker.set(options.shard, this.#waits);
  }

  accept(transport: Transport, peer: Peer): Endpoint {
    const open = (stream: Transport): Endpoint =>
      this.admit((onEnded) => new StompConnection(this.#options, this.#waits, stream, peer, onEnded));
    return this.#options.stallGuard?.guard(transport, open) ?? open(transport);
  }
}

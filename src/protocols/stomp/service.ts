// The STOMP clients of one listener.

import type { Endpoint, Transport } from "../../base/transport.ts";
import type { Peer } from "../../security/authenticator.ts";
import { ConnectionSet } from "../connection-set.ts";
import type { ServiceContext, StreamService } from "../service.ts";
import { StompConnection } from "./connection.ts";

export class StompService extends ConnectionSet implements StreamService {
  readonly #options: ServiceContext;

  constructor(options: ServiceContext) {
    super();
    this.#options = options;
  }

  accept(transport: Transport, peer: Peer): Endpoint {
    const open = (stream: Transport): Endpoint =>
      this.admit((onEnded) => new StompConnection(this.#options, stream, peer, onEnded));
    return this.#options.guard?.(transport, open) ?? open(transport);
  }
}

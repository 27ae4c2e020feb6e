// The AMQP clients of one listener.

import type { Endpoint, Transport } from "../../base/transport.ts";
import type { Peer } from "../../security/authenticator.ts";
import { ConnectionSet } from "../connection-set.ts";
import type { StreamService } from "../service.ts";
import { type AmqpServiceOptions, ServerConnection } from "./server-connection.ts";

export class AmqpService extends ConnectionSet implements StreamService {
  readonly #options: AmqpServiceOptions;

  constructor(options: AmqpServiceOptions) {
    super();
    this.#options = options;
  }

  accept(transport: Transport, peer: Peer): Endpoint {
    const open = (stream: Transport): Endpoint =>
      this.admit((onEnded) => new ServerConnection(this.#options, stream, peer, onEnded)).endpoint;
    return this.#options.stallGuard?.guard(transport, open) ?? open(transport);
  }
}

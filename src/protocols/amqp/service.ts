// The AMQP clients of one listener.

import type { Task } from "../../base/clock.ts";
import type { Endpoint, Transport } from "../../base/transport.ts";
import type { Peer } from "../../security/authenticator.ts";
import type { StreamService } from "../service.ts";
import { type AmqpServiceOptions, ServerConnection } from "./server-connection.ts";

export class AmqpService implements StreamService {
  readonly #options: AmqpServiceOptions;
  readonly #connections = new Set<ServerConnection>();
  #onAllGone: Task | undefined;

  constructor(options: AmqpServiceOptions) {
    this.#options = options;
  }

  accept(transport: Transport, peer: Peer): Endpoint {
    const connection = new ServerConnection(this.#options, transport, peer, () => {
      this.#connections.delete(connection);
      if (this.#connections.size === 0) this.#onAllGone?.();
    });
    this.#connections.add(connection);
    return connection.endpoint;
  }

  shutDown(done: Task): void {
    this.#onAllGone = done;
    if (this.#connections.size === 0) done();
    for (const connection of this.#connections) connection.shutDown();
  }

  cutOff(): void {
    for (const connection of this.#connections) connection.cutOff();
  }
}

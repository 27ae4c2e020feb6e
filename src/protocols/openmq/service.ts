// The Open MQ clients of one listener.

import type { Task } from "../../base/clock.ts";
import type { Endpoint, Transport } from "../../base/transport.ts";
import type { Peer } from "../../security/authenticator.ts";
import { ConnectionSet } from "../connection-set.ts";
import type { StreamService } from "../service.ts";
import { OpenMqConnection } from "./connection.ts";
import type { OpenMqOptions } from "./handshake.ts";
import type { Seat } from "./seat.ts";

export class OpenMqService extends ConnectionSet implements StreamService {
  readonly #options: OpenMqOptions;
  /** Those that have outlasted their connections. */
  readonly #lingering = new Set<Seat>();

  constructor(options: OpenMqOptions) {
    super();
    this.#options = options;
  }

  accept(transport: Transport, peer: Peer): Endpoint {
    const open = (stream: Transport): Endpoint =>
      this.admit((onEnded) => new OpenMqConnection(this.#options, stream, peer, this.#lingering, onEnded));
    return this.#options.stallGuard?.guard(transport, open) ?? open(transport);
  }

  override shutDown(done: Task): void {
    super.shutDown(done);
    for (const seat of this.#lingering) seat.close();
  }

  override cutOff(): void {
    super.cutOff();
    for (const seat of this.#lingering) seat.close();
  }
}

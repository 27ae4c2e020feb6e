// Turns HTTP requests into WebSockets that carry AMQP, STOMP or Open MQ's packets.

import type { IncomingMessage } from "node:http";
import type { Duplex } from "node:stream";
import { WebSocketServer } from "ws";
import { KIB, MIB } from "../base/bytes.ts";
import { WaybillError } from "../base/errors.ts";
import type { Transport } from "../base/transport.ts";
import { WebSocketTransport } from "../base/websocket-transport.ts";
import { MAX_HEAD_BYTES } from "../message/assembler.ts";
import { AmqpService } from "../protocols/amqp/service.ts";
import type { ServiceContext, StreamService } from "../protocols/service.ts";
import { StompService } from "../protocols/stomp/service.ts";
import type { Peer } from "../security/authenticator.ts";

const AMQP_PROTOCOLS = ["amqp", "AMQPWSB10"];
const STOMP_PROTOCOLS = ["v12.stomp", "v11.stomp", "v10.stomp"];
/** The first part is the name of the service in the client's address, such as `wsjms`. */
const OPEN_MQ_PATH = /^\/[^/]+\/mqjms$/;
/** Java's WebSocket library refuses a message of over 4 MiB. */
const LARGEST_OPEN_MQ_MESSAGE = MIB;
/** `ws` gathers each message whole, so a stranger may send only this much. A few reads may come before a pause. */
const MOST_BYTES_BEFORE_LOGIN = 256 * KIB;
/** A client may put many small frames in one message. */
const LEAST_MAX_PAYLOAD = 16 * MIB;

export class WebSocketUpgrades {
  readonly services: readonly [amqp: StreamService, stomp: StreamService, openMq: StreamService];
  readonly #server: WebSocketServer;
  /** An operator can change them at any time. */
  readonly #limits: ServiceContext["limits"];

  constructor(context: ServiceContext, idleTimeoutMs: number, openMq: StreamService) {
    this.services = [new AmqpService({ ...context, idleTimeoutMs }), new StompService(context), openMq];
    this.#limits = context.limits;
    this.#server = new WebSocketServer({
      noServer: true,
      clientTracking: false,
      perMessageDeflate: false,
      handleProtocols: (offered) => chooseProtocol([...offered]) ?? false,
    });
  }

  /** Returns why not, if the request is for neither protocol. */
  upgrade(request: IncomingMessage, socket: Duplex, head: Buffer, peer: Peer): WaybillError | undefined {
    const offered = request.headers["sec-websocket-protocol"]?.split(",").map((name) => name.trim());
    const protocol = chooseProtocol(offered ?? []);
    if (offered !== undefined && protocol === undefined) {
      const known = [AMQP_PROTOCOLS[0], ...STOMP_PROTOCOLS].join(", ");
      return new WaybillError(
        "USAGE",
        `The WebSocket asks for no subprotocol that is spoken here. Offer one of ${known}.`,
      );
    }
    // Many STOMP clients name no subprotocol, whereas AMQP requires its own.
    const isOpenMq = OPEN_MQ_PATH.test(request.url!);
    const isStomp = !isOpenMq && !AMQP_PROTOCOLS.includes(protocol ?? "");
    this.#server.options.maxPayload = Math.max(this.#limits.maxMessageSize + MAX_HEAD_BYTES, LEAST_MAX_PAYLOAD);
    this.#server.handleUpgrade(request, socket, head, (webSocket) => {
      const transport = new WebSocketTransport(webSocket, socket, isStomp);
      const service = this.services[isOpenMq ? 2 : isStomp ? 1 : 0];
      transport.start(service.accept(isOpenMq ? asByteStream(transport) : transport, limitedUntilLogin(peer, socket)));
    });
    return undefined;
  }
}

/** Open MQ's client joins the messages again, so they need not end where packets do. */
function asByteStream(transport: WebSocketTransport): Transport {
  const endsOf = ({ length }: Buffer): number[] =>
    Array.from({ length: Math.ceil(length / LARGEST_OPEN_MQ_MESSAGE) }, (_, i) =>
      Math.min(length, (i + 1) * LARGEST_OPEN_MQ_MESSAGE),
    );
  return {
    write: (bytes) => transport.writeMessages(bytes, endsOf(bytes)),
    end: () => transport.end(),
    pause: () => transport.pause(),
    resume: () => transport.resume(),
  };
}

function chooseProtocol(offered: readonly string[]): string | undefined {
  return [...AMQP_PROTOCOLS, ...STOMP_PROTOCOLS].find((name) => offered.includes(name));
}

function limitedUntilLogin(peer: Peer, socket: Duplex): Peer {
  let received = 0;
  const count = (bytes: Buffer): void => {
    received += bytes.length;
    if (received > MOST_BYTES_BEFORE_LOGIN) socket.destroy();
  };
  socket.on("data", count);
  const onLoggedIn = (): void => {
    socket.off("data", count);
    peer.onLoggedIn();
  };
  return { ...peer, onLoggedIn };
}

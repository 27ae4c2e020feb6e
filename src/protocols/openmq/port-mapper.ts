// Tells Open MQ's client on which ports its services listen. It needs no login, and says nothing else.

import type { Task } from "../../base/clock.ts";
import type { Endpoint, Transport } from "../../base/transport.ts";
import { ConnectionSet } from "../connection-set.ts";
import type { ListeningService, ServiceContext, StreamService } from "../service.ts";
import { toOpenMqServiceName } from "./service-names.ts";
import { PACKET_VERSION } from "./wire/constants.ts";

const MAPPER_VERSION = 101;
const TYPES = new Map(Object.entries({ jms: "NORMAL", imqcmd: "ADMIN", portmapper: "PORTMAPPER" }));
/** Old clients send no version line, and only wait. */
const PATIENCE_MS = 500;

export class PortMapper extends ConnectionSet implements StreamService {
  readonly #context: ServiceContext;

  constructor(context: ServiceContext) {
    super();
    this.#context = context;
  }

  accept(transport: Transport): Endpoint {
    return this.admit((onEnded) => this.#enquiry(transport, onEnded));
  }

  #enquiry(transport: Transport, onEnded: Task) {
    let isOver = false;
    const end = (answers: boolean) => (): void => {
      if (isOver) return;
      isOver = true;
      timer.cancel();
      if (answers) transport.write(Buffer.from(this.#table()));
      transport.end();
      onEnded();
    };
    const timer = this.#context.clock.after(PATIENCE_MS, end(true));
    return { receive: end(true), inputEnded: end(true), drained() {}, shutDown: end(false), cutOff: end(false) };
  }

  #table(): string {
    const rows = this.#context.listening.flatMap(rowsOf);
    return [`${MAPPER_VERSION} waybill ${PACKET_VERSION}`, ...rows, ".", ""].join("\n");
  }
}

function rowsOf({ name, protocol, tls, port }: ListeningService): string[] {
  const type = TYPES.get(protocol);
  return type === undefined ? [] : [`${toOpenMqServiceName(name)} ${tls ? "tls" : "tcp"} ${type} ${port}`];
}

// The protocols that a service can speak. Each entry yields two standard services, such as `amqp` and `amqps`.

import { AmqpService } from "../protocols/amqp/service.ts";
import { protocol } from "./protocol.ts";
import { duration, setting } from "./value-types.ts";

const idleTimeout = setting(
  duration({ zero: true }),
  "60s",
  "A connection that is silent for this long ends. 0 is never.",
);

export const protocols = {
  amqp: protocol({
    title: "AMQP 1.0",
    scheme: "amqp",
    port: 5672,
    tlsPort: 5671,
    keys: { idleTimeout },
    create: (context, settings) => new AmqpService({ ...context, idleTimeoutMs: settings.idleTimeout }),
  }),
};

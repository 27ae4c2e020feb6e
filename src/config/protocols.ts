// The protocols that a service can speak. Each entry yields two standard services, such as `amqp` and `amqps`.

import { AmqpService } from "../protocols/amqp/service.ts";
import { PortMapper } from "../protocols/openmq/port-mapper.ts";
import { StompService } from "../protocols/stomp/service.ts";
import { protocol } from "./protocol.ts";
import { duration, integer, list, oneOf, setting, type ValueType } from "./value-types.ts";

const idleTimeout = setting(
  duration({ zero: true }),
  "60s",
  "A connection that is silent for this long ends. 0 is never.",
);

const origin: ValueType<string> = {
  form: "an origin such as https://shop.example.com, with no path and no wildcard",
  jsonSchema: { type: "string" },
  fromText(text) {
    const url = URL.canParse(text) ? new URL(text) : undefined;
    // As a browser writes it: in lower case, and without a default port.
    return url !== undefined && url.pathname.length <= 1 ? `${url.protocol}//${url.host}` : undefined;
  },
  accepts: (value): value is string => typeof value === "string" && /^[^*]+:\/\/[^*]+$/.test(value),
};

const allowedOrigins = list(origin, "The sites whose pages may connect from a browser.").orEmpty();

const authentication = setting(
  oneOf("basic", "digest"),
  "basic",
  "How Open MQ clients log in. Digest admits only users who were imported with their hashes.",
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
  stomp: protocol({
    title: "STOMP",
    scheme: "stomp",
    port: 61613,
    tlsPort: 61614,
    keys: {},
    create: (context) => new StompService(context),
  }),
  jms: protocol({
    title: "Open MQ",
    scheme: "mqtcp",
    tlsScheme: "mqssl",
    port: 7677,
    tlsPort: 7678,
    keys: { idleTimeout, authentication },
    async create(context, { idleTimeout: idleTimeoutMs, authentication }) {
      const { OpenMqService } = await import("../protocols/openmq/service.ts");
      return new OpenMqService({ ...context, idleTimeoutMs, authentication });
    },
  }),
  portmapper: protocol({
    title: "Open MQ port mapper",
    scheme: "mq",
    tlsScheme: "mq+ssl",
    port: 7676,
    tlsPort: 7679,
    leadsToAdmin: true,
    keys: {},
    create: (context) => new PortMapper(context),
  }),
  web: protocol({
    title: "HTTP and WebSocket",
    scheme: "http",
    port: 7675,
    tlsPort: 7674,
    keys: {
      idleTimeout,
      allowedOrigins,
      authentication,
      maxLeases: setting(integer(1), 10_000, "The most messages that one user may hold or wait for over HTTP."),
    },
    async create(context, settings) {
      const { WebService } = await import("../network/web-service.ts");
      return new WebService(context, settings);
    },
  }),
  admin: protocol({
    title: "management",
    scheme: "http",
    port: 8672,
    tlsPort: 8671,
    isAdmin: true,
    keys: { allowedOrigins },
    async create(context, settings, backstage) {
      const [{ AdminService }, { createAdminApp }] = await Promise.all([
        import("../network/admin-service.ts"),
        import("../management/http/app.ts"),
      ]);
      return new AdminService(createAdminApp(context, settings, await backstage.management()));
    },
  }),
  imqcmd: protocol({
    title: "Open MQ's imqcmd",
    scheme: "mqtcp",
    tlsScheme: "mqssl",
    port: 7680,
    tlsPort: 7681,
    isAdmin: true,
    keys: { idleTimeout, authentication },
    async create(context, { idleTimeout: idleTimeoutMs, authentication }, backstage) {
      const { ImqcmdService } = await import("../protocols/openmq/admin/service.ts");
      return new ImqcmdService({
        ...context,
        idleTimeoutMs,
        authentication,
        async answer(request, caller) {
          const { answerImqcmd } = await import("../management/imqcmd/answer.ts");
          return answerImqcmd(request, (await backstage.management()).as(caller));
        },
      });
    },
  }),
};

// What the JMS providers' own objects mean here. Any provider's destination is a name, but only some factories lead to AMQP.

import { WaybillError } from "../base/errors.ts";
import { hostAndPort } from "../base/host-and-port.ts";
import { quote } from "../base/text.ts";
import { parseBoolean } from "../base/units.ts";
import type { Entry } from "./place.ts";

/** A Java object as JNDI stores it. */
export interface Reference {
  readonly name: string;
  readonly origin: string;
  readonly className: string;
  /** By their types, in lower case. */
  readonly values: ReadonlyMap<string, string>;
}

type Texts = Readonly<Record<string, string | undefined>>;
type Get = (type: string) => string | undefined;

interface Provider {
  readonly title: string;
  readonly classes: RegExp;
  /** Its name in the broker. */
  destination(get: Get, kind: "queue" | "topic"): string | undefined;
  /** Its attributes or, where it has none that are of use, why not. */
  factory(get: Get): Texts | string;
}

const PROVIDERS: readonly Provider[] = [
  {
    title: "Qpid JMS",
    classes: /^org\.apache\.qpid\.jms\./,
    destination: (get) => get("address"),
    factory: (get) => ({
      url: amqpUrlsIn(
        get("remoteURI") ?? "",
        (url) => `${url.protocol.replace("amqpws", "ws")}//${url.host}${url.pathname}`,
      ),
      user: get("username"),
      password: get("password"),
      clientId: get("clientID"),
    }),
  },
  {
    title: "ActiveMQ Artemis",
    classes: /^org\.apache\.activemq\.artemis\./,
    destination: (get) => get("address"),
    // Its usual acceptor takes every protocol on the one port.
    factory: (get) => ({
      url: amqpUrlsIn(get("brokerURL") ?? "", (url) => amqpUrl(url.host, url.searchParams.get("sslEnabled"))),
      user: get("user"),
      password: get("password"),
      clientId: get("clientID"),
    }),
  },
  {
    title: "RabbitMQ",
    classes: /^com\.rabbitmq\./,
    destination(get, kind) {
      const name = encodeURIComponent(get("destinationName") ?? "");
      const exchange = encodeURIComponent(get("amqpExchangeName") ?? "jms.durable.topic");
      return name && (kind === "queue" ? `/queues/${name}` : `/exchanges/${exchange}/${name}`);
    },
    factory(get) {
      const host = get("virtualHost") ?? "/";
      if (host !== "/") return `is for its virtual host ${quote(host)}, and only the default one can be reached`;
      const isSecure = parseBoolean(get("ssl") ?? "");
      const port = Number(get("port") ?? (isSecure ? 5671 : 5672));
      const url = amqpUrl(hostAndPort(get("host") ?? "localhost", port), get("ssl"));
      return { url, user: get("username"), password: get("password") };
    },
  },
  {
    title: "IBM MQ",
    classes: /^com\.ibm\.(mq|msg)\./,
    destination: (get, kind) => get(kind === "queue" ? "QU" : "TOP"),
    factory: () => "connects by an MQI channel, not by AMQP",
  },
  {
    title: "Open MQ",
    classes: /^com\.sun\.messaging\./,
    destination: (get) => get("imqDestinationName"),
    factory: () => "connects by Open MQ's own protocol, not by AMQP",
  },
  {
    title: "ActiveMQ Classic",
    classes: /^org\.apache\.activemq\./,
    destination: (get) => get("physicalName"),
    factory: () => "connects by OpenWire, not by AMQP",
  },
];

const NAMING_SERVICES: readonly (readonly [RegExp, string])[] = [
  [/^t3s?\b|weblogic/, "WebLogic Server"],
  [/^tibjmsnaming\b|tibco/, "TIBCO EMS"],
  [/^(jnp|remote|remote\+https?|https?-remoting)\b|jboss|wildfly/, "JBoss or WildFly"],
  [/^smfs?\b|solace/, "Solace"],
  [/websphere/, "WebSphere"],
  [/artemis/, "ActiveMQ Artemis"],
  [/activemq/, "ActiveMQ Classic"],
];

/** For an error. */
export function namingServiceOf(scheme: string, contextFactory = ""): string {
  const known = NAMING_SERVICES.find(([signs]) => signs.test(`${scheme} ${contextFactory}`))?.[1];
  return known ?? (contextFactory ? `the provider of ${quote(contextFactory)}` : "another provider's naming service");
}

export function entryOfReference({ name, origin, className, values }: Reference): Entry {
  const get: Get = (type) => values.get(type.toLowerCase()) || undefined;
  const type = typeOf(className, get);
  const entry = (texts: Texts, problem?: string): Entry => ({
    name,
    origin,
    fields: Object.entries({ type, ...texts }).flatMap(([key, text]) => (text ? [{ key, text, origin }] : [])),
    problem: problem === undefined ? undefined : new WaybillError("NOT_SUPPORTED", `${quote(name)} ${problem}.`),
  });
  if (type === undefined) return entry({}, `is a ${quote(className)}, not a factory, queue or topic. Check the name`);
  // RabbitMQ's users write its objects by hand, with the JMS interface as their class.
  const ownClass = /^(javax|jakarta)\.jms\./.test(className) ? (get("factory") ?? className) : className;
  const provider = PROVIDERS.find(({ classes }) => classes.test(ownClass));
  const what = `is a ${type} of ${provider?.title ?? `the provider of ${quote(className)}`}`;
  if (type !== "factory") {
    const inBroker = provider?.destination(get, type);
    return entry(
      { name: inBroker },
      inBroker ? undefined : `${what}, whose name cannot be read. Add a ${type} in its place`,
    );
  }
  const attributes = provider?.factory(get) ?? "is not known to connect by AMQP";
  if (typeof attributes !== "string" && attributes.url) return entry(attributes);
  const reason = typeof attributes === "string" ? attributes : "names no host that AMQP could reach";
  return entry({}, `${what}, which ${reason}. If that broker also serves AMQP 1.0, add a factory with that URL`);
}

function typeOf(className: string, get: Get): "factory" | "queue" | "topic" | undefined {
  if (/ConnectionFactory(Impl)?$/.test(className)) return "factory";
  if (/Queue(Impl)?$/.test(className)) return "queue";
  if (/Topic(Impl)?$/.test(className)) return "topic";
  const isQueue = parseBoolean(get("isQueue") ?? "");
  return isQueue === undefined ? undefined : isQueue ? "queue" : "topic";
}

/** A list may be wrapped, as in `failover:(amqp://a,amqp://b)?options`. Options after it are for each of them. */
function amqpUrlsIn(text: string, convert: (url: URL) => string): string {
  const [, list = text, options = ""] = /\((.*)\)\??(.*)$/.exec(text) ?? [];
  const urls = list.match(/\b(amqp(ws)?s?|tcp):\/\/[^,]+/g)?.filter((url) => URL.canParse(url)) ?? [];
  return urls.map((url) => convert(new URL(`${url}${url.includes("?") ? "&" : "?"}${options}`))).join();
}

function amqpUrl(hostAndPort: string, isSecure: string | null | undefined): string {
  return `${parseBoolean(isSecure ?? "") ? "amqps" : "amqp"}://${hostAndPort}`;
}

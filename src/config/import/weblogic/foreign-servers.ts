// Foreign servers, as administered objects. Most name a directory. Those of Qpid JMS and ActiveMQ have none: their
// properties are the directory, so what those define is imported in place of a link to it.

import { entryOfReference } from "../../../directory/providers.ts";
import type { Plan, Values } from "../plan.ts";
import type { Module } from "./domain.ts";
import type { Element } from "./xml.ts";

/** As in ActiveMQ's `?jms.password=`. Providers differ in where a value ends, so all that follows goes too. */
const PASSWORD_OPTION = /[?&;][\w.-]{0,64}(password|passwd|pwd|credential|secret)[\w.-]{0,64}=.*/is;
const DEFINED_BY_PROPERTIES = /^org\.apache\.(qpid\.jms|activemq)\./;
const DYNAMIC_NAME = /^dynamic(Queue|Topic)s\/(.+)$/;
const DEFAULT_FACTORY = /^(XA|Queue|Topic)?ConnectionFactory$/;

type Attributes = Values & { readonly type: string };

export function importForeignServer(plan: Plan, module: Module, foreign: Element): void {
  const subject = `${module.name}: ${foreign.label}`;
  const properties = new Properties(foreign);
  const written = foreign.get("connection-url") ?? properties.take("java.naming.provider.url");
  const url = withoutPassword(plan, `${subject}/connection-url`, written);
  const contextFactory = foreign.get("initial-context-factory") ?? properties.take("java.naming.factory.initial");
  const user = properties.take("java.naming.security.principal");
  const server = `${module.name}!${foreign.name}`;
  const links = foreign.all("foreign-destination", "foreign-connection-factory").map((link) => ({
    subject: `${subject}/${link.label}`,
    name: link.get("local-jndi-name") ?? link.name,
    attributes: { type: "foreign", server, remoteName: link.get("remote-jndi-name"), user: link.get("username") },
  }));
  const unresolved = links.filter(({ subject, name, attributes: { remoteName = name, user } }) => {
    if (!DEFINED_BY_PROPERTIES.test(contextFactory ?? "")) return true;
    const destination = destinationIn(properties, remoteName);
    const stated = properties.take(`connectionfactory.${remoteName}`, `connectionFactory.${remoteName}`);
    const brokerUrl = withoutPassword(plan, subject, stated) ?? (DEFAULT_FACTORY.test(remoteName) ? url : undefined);
    const defined = destination ?? (brokerUrl && factoryAt(brokerUrl, contextFactory!, remoteName));
    if (typeof defined === "string") plan.add("left", subject, defined);
    else if (defined) plan.addObject(subject, name, destination ?? { ...defined, user });
    return !defined;
  });
  for (const key of properties.unused) plan.add("left", `${subject}/${key}`, "No Java naming provider is loaded here.");
  if (links.length > 0 && unresolved.length === 0) return;
  if (url === undefined) {
    plan.add("left", subject, "It has no connection-url, so only its Java provider could reach it.");
  } else if (plan.addObject(subject, server, { type: "server", url, contextFactory, user })) {
    for (const link of unresolved) plan.addObject(link.subject, link.name, link.attributes);
    if (/^(file|ldaps?|amqps?):/i.test(url)) return;
    plan.add("warnings", subject, "Look-ups fail until its url names a file, an LDAP server or a Waybill.");
  }
}

class Properties {
  readonly unused: Set<string>;
  readonly #values: ReadonlyMap<string, string | undefined>;

  constructor(foreign: Element) {
    this.#values = new Map(foreign.all("jndi-property").map((one) => [one.get("key") ?? "", one.get("value")]));
    this.unused = new Set(this.#values.keys());
  }

  /** The value of the first of these that is there. */
  take(...keys: string[]): string | undefined {
    const key = keys.find((one) => this.#values.has(one)) ?? keys[0]!;
    this.unused.delete(key);
    return this.#values.get(key);
  }
}

function withoutPassword(plan: Plan, subject: string, written: string | undefined): string | undefined {
  const url = written?.replace(PASSWORD_OPTION, "");
  if (url !== written) plan.add("left", subject, "Its password is not imported. Supply it anew.");
  return url;
}

function destinationIn(properties: Properties, remoteName: string): Attributes | undefined {
  const [, kind, dynamic] = DYNAMIC_NAME.exec(remoteName) ?? [];
  if (kind !== undefined) return { type: kind.toLowerCase(), name: dynamic };
  const defined = ["queue", "topic"].map((type) => ({ type, name: properties.take(`${type}.${remoteName}`) }));
  return defined.find(({ name }) => name !== undefined);
}

/** Its attributes, or why it has none that are of use. */
function factoryAt(url: string, contextFactory: string, name: string): Attributes | string {
  const values = new Map(["remoteuri", "brokerurl"].map((type) => [type, url]));
  const className = `${contextFactory}.ConnectionFactory`;
  const { fields, problem } = entryOfReference({ name, origin: name, className, values });
  return problem?.message ?? { ...Object.fromEntries(fields.map(({ key, text }) => [key, text])), type: "factory" };
}

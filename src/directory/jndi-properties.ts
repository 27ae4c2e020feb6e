// Objects as the `jndi.properties` that Qpid JMS reads.

import { stringify } from "dot-properties";
import { quote, unicodeEscape } from "../base/text.ts";
import { parseBrokerUrl } from "../client/broker-url.ts";
import type { AttributeValue } from "./attributes.ts";
import type { Definition } from "./definition.ts";

export interface JndiProperties {
  /** ASCII alone. */
  readonly text: string;
  /** What Java will not get. */
  readonly notes: readonly string[];
}

type Translation = readonly [option: string, convert?: (value: AttributeValue) => AttributeValue];

const endless = (value: AttributeValue) => value || -1;
const OPTIONS: Readonly<Record<string, Translation>> = {
  user: ["jms.username"],
  password: ["jms.password"],
  clientId: ["jms.clientID"],
  connectTimeoutMs: ["jms.connectTimeout", endless],
  timeoutMs: ["jms.requestTimeout", endless],
  sendTimeoutMs: ["jms.sendTimeout", endless],
  closeTimeoutMs: ["jms.closeTimeout", endless],
  prefetch: ["jms.prefetchPolicy.all"],
  setUserId: ["jms.populateJMSXUserID"],
  idleTimeoutMs: ["failover.nested.amqp.idleTimeout"],
  order: ["failover.randomize", (order) => order === "random"],
  connectAttempts: ["failover.startupMaxReconnectAttempts"],
  reconnectAttempts: ["failover.maxReconnectAttempts"],
  reconnectDelayMs: ["failover.reconnectDelay"],
  maxReconnectDelayMs: ["failover.maxReconnectDelay"],
};

export function toJndiProperties(definitions: readonly Definition[]): JndiProperties {
  const lines = [["java.naming.factory.initial", "org.apache.qpid.jms.jndi.JmsInitialContextFactory"]];
  const notes: string[] = [];
  for (const definition of definitions) {
    const { name, type, attributes } = definition;
    // Qpid JMS would take `${...}` for a variable.
    if (type !== "factory") lines.push([`${type}.${name}`, String(attributes.name).replace(/\$\{[^}]*\}/g, "$$$&")]);
    else lines.push([`connectionfactory.${name}`, uriOf(definition, (note) => notes.push(`${quote(name)}: ${note}`))]);
  }
  // Java reads the file as Latin-1, and an editor would save it as UTF-8.
  const text = stringify(lines, { lineWidth: null }).replace(/[\x80-\uffff]/g, unicodeEscape);
  return { text: `${text}\n`, notes };
}

function uriOf({ attributes, passwordHidden }: Definition, note: (text: string) => void): string {
  const { urls, description, passwordGroups, ...rest } = attributes;
  const options: string[] = [];
  const lost: string[] = [];
  // Left to itself, Qpid JMS would try for ever to make its first connection.
  for (const [key, value] of Object.entries<AttributeValue>({ connectAttempts: 1, ...rest })) {
    const [option, convert] = OPTIONS[key] ?? [];
    const dependsOnUser = key === "clientId" && /^\$\{u\}/.test(String(value));
    if (option === undefined || dependsOnUser) lost.push(key);
    else options.push(`${option}=${encoded(String(convert?.(value) ?? value))}`);
  }
  if (lost.length > 0) note(`Qpid JMS has no option for ${lost.join(", ")}. Set that in the Java program.`);
  if (passwordHidden) note("its password is left out. Give it in the Java program, or export with --show-passwords.");
  const brokers = (urls as string[]).map((url) => parseBrokerUrl(url).href.replace(/^ws/, "amqpws"));
  return `failover:(${brokers.join(",")})?${options.join("&")}`;
}

/** Qpid JMS counts parentheses to find the end of the list of brokers. */
function encoded(text: string): string {
  return encodeURIComponent(text).replaceAll("(", "%28").replaceAll(")", "%29");
}

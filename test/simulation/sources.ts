// The sources with which JMS clients ask for selectors, browsers and subscriptions.

import { scalar, type Value } from "../../src/amqp/values.ts";
import type { ScriptedLink, ScriptedSession } from "./scripted-peer.ts";

const SELECTOR = scalar("ulong", 0x468c_0000_0004n);
const NO_LOCAL = scalar("ulong", 0x468c_0000_0003n);

export interface SourceOptions {
  selector?: string;
  noLocal?: boolean;
  browse?: boolean;
  durable?: boolean;
  shared?: boolean;
  global?: boolean;
}

export function described(descriptor: Value, value: Value): Value {
  return { type: "described", descriptor, value };
}

export function source(address: string, { selector, noLocal, browse, durable, shared, global }: SourceOptions = {}) {
  const filter = new Map<string, Value>();
  if (selector !== undefined) filter.set("jms-selector", described(SELECTOR, selector));
  if (noLocal) filter.set("no-local", described(NO_LOCAL, "NoLocalFilter{}"));
  return {
    address,
    ...(filter.size > 0 && { filter }),
    ...((browse || durable) && { distributionMode: "copy" }),
    ...(durable && { durable: 2, expiryPolicy: "never" }),
    ...(shared && { capabilities: global ? ["shared", "global"] : ["shared"] }),
  };
}

/** Attaches with a name and no source. Closing the link then unsubscribes. */
export function lookUpSubscription(session: ScriptedSession, name: string, global = false): ScriptedLink {
  const scope = global ? { name: `${name}|global`, desiredCapabilities: ["shared", "global"] } : { name };
  return session.receiver({}, 0, { source: undefined, ...scope });
}

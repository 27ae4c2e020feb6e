// WebLogic's queues and topics, standalone and distributed, as entries of `destinations`.

import { formatDuration, formatSize } from "../../../base/units.ts";
import type { Plan, Values } from "../plan.ts";
import type { Domain, Module } from "./domain.ts";
import type { Element } from "./xml.ts";

const MOST_ATTEMPTS = 2000;
const PAUSES = ["production", "insertion", "consumption"];
const [OVERRIDES, FAILURE] = ["delivery-params-overrides", "delivery-failure-params"];
export const DESTINATION_TAGS = ["", "uniform-distributed-", "distributed-"].flatMap((form) => [
  `${form}queue`,
  `${form}topic`,
]);

/** A queue or topic of a module, with its name in Waybill. */
export interface Declared {
  readonly module: Module;
  readonly element: Element;
  readonly kind: "queue" | "topic";
  readonly name: string;
  readonly address: string;
  readonly subject: string;
}

/** Names need be unique only within a module, so those that several modules use take WebLogic's long form. */
export function declaredIn({ modules }: Domain): Declared[] {
  const all = modules.flatMap((module) => module.root.all(...DESTINATION_TAGS).map((element) => ({ module, element })));
  const shortName = (element: Element) => element.get("jms-create-destination-identifier") ?? element.name;
  const users = new Map<string, Set<Module>>();
  for (const { module, element } of all) {
    const modulesOfName = users.get(shortName(element)) ?? new Set<Module>();
    if (modulesOfName.has(module)) throw element.error(`${element.label} has the name of another. Rename one of them.`);
    users.set(shortName(element), modulesOfName.add(module));
  }
  return all.map(({ module, element }) => {
    const kind = element.tag.endsWith("queue") ? "queue" : "topic";
    const name = users.get(shortName(element))!.size > 1 ? `${module.name}!${element.name}` : shortName(element);
    return { module, element, kind, name, address: `/${kind}/${name}`, subject: `${module.name}: ${element.label}` };
  });
}

/** A destination's own settings beat its template's. */
export function settingOf({ module, element }: Declared) {
  const template = module.referred(element, "template", "template");
  return <Value>(read: (from: Element) => Value | undefined): Value | undefined => {
    const inherited = template && read(template);
    return read(element) ?? inherited;
  };
}

export function importDestination(plan: Plan, domain: Domain, declared: Declared): void {
  const { module, element, subject, name, kind, address } = declared;
  if (/[*>]/.test(name)) {
    plan.add("left", subject, "A name with * or > would be a pattern here. Rename it.");
    return;
  }
  const hosts = element.tag.startsWith("distributed-") ? [] : domain.hostsOf(module, element, "jms-server");
  const values = {
    ...limitsOf(plan, declared),
    ...deliveryOf(plan, declared),
    ...pausesOf(declared, hosts),
    acceptForwarded:
      settingOf(declared)((from) => from.choice("saf-export-policy", { All: true, None: false })) === false
        ? false
        : undefined,
    ...(element.tag !== kind && spreadOf(plan, domain, declared, hosts)),
  };
  if (!plan.setEntry(subject, "destinations", { name: address, ...values })) return;
  for (const jndiName of jndiNamesOf(element)) plan.addObject(subject, jndiName, { type: kind, name });
}

export function jndiNamesOf(element: Element): string[] {
  return [...new Set([element.get("jndi-name"), element.get("local-jndi-name")])].flatMap((name) => name ?? []);
}

/** A setting as text, so that the file shows its unit. */
export function duration(ms: number | undefined): string | undefined {
  return ms === undefined ? undefined : formatDuration(ms);
}

function limitsOf(plan: Plan, declared: Declared): Values {
  const { module, kind, subject } = declared;
  const setting = settingOf(declared);
  const size = (bytes: number | undefined) => (bytes === undefined ? undefined : formatSize(bytes));
  const quota = setting((from) => module.referred(from, "quota", "quota"));
  const limits = { maxMessages: quota?.number("messages-maximum"), maxSize: size(quota?.number("bytes-maximum")) };
  const isShared = quota && quota.flag("shared") !== false && (limits.maxMessages ?? limits.maxSize) !== undefined;
  if (isShared && kind === "topic") {
    plan.add("warnings", subject, `Only queues share a quota, so each subscription has all of ${quota.label}.`);
  }
  const threshold = (name: string) => setting((from) => from.number(`thresholds/${name}`));
  return {
    ...limits,
    quota: isShared && kind === "queue" ? `${module.name}!${quota.name}` : undefined,
    warnAtMessages: threshold("messages-high") || undefined,
    clearAtMessages: threshold("messages-low"),
    warnAtSize: size(threshold("bytes-high") || undefined),
    clearAtSize: size(threshold("bytes-low")),
    maxMessageSize: size(setting((from) => from.number("maximum-message-size"))),
  };
}

function deliveryOf(plan: Plan, declared: Declared): Values {
  const { subject, name } = declared;
  const setting = settingOf(declared);
  // An own -1 switches off what the template sets.
  const number = (at: string) => setting((from) => (from.get(at) === undefined ? undefined : from))?.number(at);
  const limit = number(`${FAILURE}/redelivery-limit`);
  if (limit === undefined || limit >= MOST_ATTEMPTS) {
    const after = limit === undefined ? "delivery.maxAttempts (10)" : MOST_ATTEMPTS;
    plan.add("changed", subject, `Redelivery now ends after ${after} failures, and the message is kept in mq.sys.dmq.`);
  } else if (setting((from) => from.get(`${FAILURE}/error-destination`)) === undefined) {
    plan.add("changed", subject, "A message that is out of attempts is kept in mq.sys.dmq, and not deleted.");
  }
  const isSchedule = /[*\s]/.test(setting((from) => from.get(`${OVERRIDES}/time-to-deliver`)) ?? "");
  if (isSchedule) plan.add("left", `${subject}/time-to-deliver`, "A delay can be a length of time, but no schedule.");
  const redeliveryDelay = number(`${OVERRIDES}/redelivery-delay`) || undefined;
  const modes = { Persistent: true, "Non-Persistent": false, "No-Delivery": null };
  const fates = { Discard: false, Log: false, Redirect: true };
  return {
    maxAttempts: limit === undefined ? undefined : Math.min(limit + 1, MOST_ATTEMPTS),
    redeliveryDelay: duration(redeliveryDelay),
    // WebLogic's delay does not grow.
    maxRedeliveryDelay: duration(redeliveryDelay),
    keepExpired: setting((from) => from.choice(`${FAILURE}/expiration-policy`, fates)) || undefined,
    overridePersistent: setting((from) => {
      const mode = from.choice(`${OVERRIDES}/delivery-mode`, modes);
      return mode === undefined ? undefined : { mode: mode ?? undefined };
    })?.mode,
    overridePriority: number(`${OVERRIDES}/priority`),
    overrideTimeToLive: duration(number(`${OVERRIDES}/time-to-live`)),
    overrideDelay: isSchedule ? undefined : duration(number(`${OVERRIDES}/time-to-deliver`)),
    unitOfOrder: setting((from) => from.flag("default-unit-of-order")) ? name : undefined,
  };
}

/** What a JMS server says outranks its destinations. */
function pausesOf(declared: Declared, hosts: readonly Element[]): Values {
  const paused = PAUSES.filter((what) => {
    const read = (from: Element) => from.flag(`${what}-paused-at-startup`);
    const own = settingOf(declared)(read);
    return hosts.length === 0 ? own : hosts.map((host) => read(host) ?? own).includes(true);
  });
  return paused.length === 0 ? {} : { paused };
}

function spreadOf(plan: Plan, domain: Domain, declared: Declared, hosts: readonly Element[]): Values {
  const { module, element, kind, subject } = declared;
  const weighted = element.all(`distributed-${kind}-member`).map((member) => {
    const physical = module.find(member.get("physical-destination-name") ?? member.name, kind);
    return {
      host: physical && domain.hostsOf(module, physical, "jms-server")[0],
      weight: member.number("weight") ?? 1,
    };
  });
  const members = [...weighted, ...hosts.map((host) => ({ host, weight: 1 }))];
  const weights = new Map<string | undefined, number>();
  for (const { host, weight } of members) {
    const server = host && domain.serverOf(host);
    weights.set(server, (weights.get(server) ?? 0) + weight);
  }
  const isKnown = weights.size > 0 && !weights.has(undefined);
  const isEven = new Set(isKnown ? weights.values() : members.map(({ weight }) => weight)).size <= 1;
  const isListed = isKnown && !(isEven && domain.isWholeCluster([...weights.keys()] as string[]));
  if (isListed)
    plan.add("warnings", subject, "Its members are on shards named as WebLogic's servers were. Check them.");
  if (!isKnown && !isEven) plan.add("left", `${subject}/weight`, "Import config.xml too, to say where each member is.");
  if (weighted.length > 0) {
    plan.add("warnings", subject, `The ${kind}s that were its members are now apart from it. Use its own name.`);
  }
  if (element.choice("unit-of-order-routing", { Hash: true, PathService: false }) !== false) {
    plan.add(
      "changed",
      subject,
      "The member of a unit of order is stored and not hashed, so a resize keeps its order.",
    );
  }
  return {
    distributed: true,
    members: isListed ? Array.from(weights, ([server, weight]) => `${server}${isEven ? "" : `=${weight}`}`) : undefined,
    balancing: element.choice("load-balancing-policy", { "Round-Robin": undefined, Random: "random" }),
    topicPolicy: element.choice("forwarding-policy", { Replicated: undefined, Partitioned: "partitioned" }),
  };
}

// Store-and-forward destinations as `remotes`, and messaging bridges as `bridges`.
// Both start paused: their far ends are WebLogic's addresses, and their passwords are not imported.

import type { Plan } from "../plan.ts";
import { type Declared, duration, settingOf } from "./destinations.ts";
import type { Domain, Module } from "./domain.ts";
import type { Element } from "./xml.ts";

const QUALITIES = { "Exactly-Once": "exactly-once", "At-Least-Once": "at-least-once", "At-Most-Once": "at-most-once" };
const BRIDGE_QUALITIES = {
  "Exactly-once": "exactly-once",
  "Duplicate-okay": "at-least-once",
  "Atmost-once": "at-most-once",
};
const FATES = { Discard: "discard", Log: "log", Redirect: "redirect", "Always-Forward": "always-forward" };
const SAF_TIME_TO_LIVE_MS = 3_600_000;

export function importRemotes(plan: Plan, domain: Domain, module: Module, group: Element): void {
  const [agent] = domain.hostsOf(module, group, "saf-agent");
  const login = module.referred(group, "saf-remote-context", "saf-remote-context");
  const far = farEnd(login?.get("saf-login-context/loginurl"), login?.get("saf-login-context/username"));
  const prefix = group.get("jndi-prefix") ?? "";
  const retries = {
    retryDelay: duration(agent?.number("default-retry-delay-base")),
    maxRetryDelay: duration(agent?.number("default-retry-delay-maximum")),
    retryMultiplier: agent?.get("default-retry-delay-multiplier"),
  };
  for (const element of group.all("saf-queue", "saf-topic")) {
    const subject = `${module.name}: ${group.label}/${element.label}`;
    const setting = <Value>(read: (from: Element) => Value | undefined) => {
      const inherited = read(group);
      return read(element) ?? inherited;
    };
    const remoteName = element.get("remote-jndi-name");
    if (far === undefined || remoteName === undefined) {
      plan.add("left", subject, "It needs a remote-jndi-name, and a remote context with a loginURL.");
      continue;
    }
    const name = `${group.name}!${element.name}`;
    const handling = setting((from) => module.referred(from, "saf-error-handling", "saf-error-handling"));
    const whenExpired = handling?.choice("policy", FATES);
    const errorQueue = handling?.get("saf-error-destination");
    const timeToLive = setting((from) => from.number("time-to-live-default")) ?? SAF_TIME_TO_LIVE_MS;
    const quality = element.choice("persistent-qos", QUALITIES);
    const isAdded = plan.setEntry(subject, "remotes", {
      name,
      url: `${far}/${element.tag === "saf-topic" ? "topic" : "queue"}/${encodeURIComponent(remoteName)}`,
      quality,
      // WebLogic's default is at least once, which either of the other qualities gives too.
      nonPersistentQuality:
        element.choice("non-persistent-qos", QUALITIES) ?? (quality === "at-most-once" ? "at-least-once" : undefined),
      whenExpired,
      errorQueue: whenExpired === "redirect" && errorQueue ? `${group.name}!${errorQueue}` : undefined,
      timeToLive: setting((from) => from.flag("use-saf-time-to-live-default"))
        ? duration(timeToLive || undefined)
        : undefined,
      ...retries,
    });
    if (!isAdded) continue;
    plan.setEntry(subject, "destinations", { name: `/queue/${name}`, paused: ["consumption"] });
    plan.addObject(subject, prefix + (element.get("local-jndi-name") ?? remoteName), { type: "queue", name });
    plan.add(
      "warnings",
      subject,
      "It stores, but is paused. Check its url, give it a password, and take away its pause.",
    );
  }
}

/** The first host of a URL such as `t3s://a:7002,b:7002`, on AMQP's own port. */
function farEnd(url: string | undefined, user: string | undefined): string | undefined {
  const [, scheme, host] = /^([a-z\d]+):\/\/(?:[^/]*@)?(\[[\da-f:]+\]|[\w.-]+)/i.exec(url ?? "") ?? [];
  return host && `amqp${/s$/i.test(scheme!) ? "s" : ""}://${user ? `${encodeURIComponent(user)}@` : ""}${host}`;
}

export function importBridges(plan: Plan, { config }: Domain, declared: readonly Declared[]): void {
  const bridges = config?.all("messaging-bridge") ?? [];
  if (bridges.length === 0) return;
  const ends = new Map(config!.all("jms-bridge-destination").map((end) => [end.name, end]));
  const local = new Map(declared.map(({ element, address }) => [element.get("jndi-name"), address]));
  const addressOf = (end: Element | undefined): string | undefined => {
    const name = end?.get("destination-jndi-name");
    if (end === undefined || name === undefined) return undefined;
    const kind = end.choice("destination-type", { Queue: "queue", Topic: "topic" }) ?? "queue";
    const far = farEnd(end.get("connection-url"), end.get("user-name"));
    return local.get(name) ?? (far ? `${far}/${kind}/${encodeURIComponent(name)}` : `object:${name}`);
  };
  for (const bridge of bridges) {
    const [source, target] = ["source", "target"].map((side) => {
      const end = ends.get(bridge.get(`${side}-destination`) ?? "");
      const address = addressOf(end);
      return {
        address,
        factory: address?.startsWith("object:") ? end!.get("connection-factory-jndi-name") : undefined,
      };
    });
    const isAdded = plan.setEntry(bridge.label, "bridges", {
      name: bridge.name,
      source: source!.address,
      sourceFactory: source!.factory,
      target: target!.address,
      targetFactory: target!.factory,
      selector: bridge.get("selector"),
      quality: bridge.choice("quality-of-service", BRIDGE_QUALITIES),
      allowDegrade: bridge.flag("qos-degradation-allowed"),
      paused: true,
    });
    if (isAdded) plan.add("warnings", bridge.label, "It is paused. Check its two ends, and take away its pause.");
  }
}

/** Waybill has one dead message queue, so a bridge takes each destination's dead messages on to where they went. */
export function importErrorDestinations(plan: Plan, declared: readonly Declared[]): void {
  const byName = new Map(declared.map((one) => [`${one.module.name}!${one.element.name}`, one]));
  for (const one of declared) {
    const name = settingOf(one)((from) => from.get("delivery-failure-params/error-destination"));
    if (name === undefined) continue;
    const target = byName.get(`${one.module.name}!${name}`);
    const subject = `${one.subject}/error-destination`;
    if (target === undefined || target === one) {
      plan.add("left", subject, `${name} is no other destination of the module, so dead messages stay in mq.sys.dmq.`);
      continue;
    }
    const selector = `JMS_WAYBILL_DMQ_DESTINATION = '${one.address.replaceAll("'", "''")}'`;
    plan.setEntry(subject, "bridges", {
      name: `${one.name}-errors`,
      source: "mq.sys.dmq",
      selector,
      target: target.address,
    });
  }
}

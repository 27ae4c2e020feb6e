// Connection factories and foreign servers, as administered objects. What only a broker can enforce becomes a profile.

import type { Plan } from "../plan.ts";
import { duration, jndiNamesOf } from "./destinations.ts";
import type { Module } from "./domain.ts";
import type { Element } from "./xml.ts";

const [DEFAULTS, CLIENT, BALANCING] = ["default-delivery-params", "client-params", "load-balancing-params"];
/** As in ActiveMQ's `?jms.password=`. Providers differ in where a value ends, so all that follows goes too. */
const PASSWORD_OPTION = /[?&;][\w.-]{0,64}(password|passwd|pwd|credential|secret)[\w.-]{0,64}=.*/is;
const UNIT_PER_SESSION = ".System";

export function importFactory(plan: Plan, module: Module, factory: Element, url: string): void {
  const subject = `${module.name}: ${factory.label}`;
  const time = (at: string) => duration(factory.number(`${DEFAULTS}/${at}`) || undefined);
  const unit = factory.get(`${DEFAULTS}/default-unit-of-order`);
  const isSchedule = /[*\s]/.test(factory.get(`${DEFAULTS}/default-time-to-deliver`) ?? "");
  if (isSchedule)
    plan.add("left", `${subject}/default-time-to-deliver`, "A delay can be a length of time, but no schedule.");
  const attributes = {
    type: "factory",
    url,
    clientId: factory.get(`${CLIENT}/client-id`),
    prefetch: factory.number(`${CLIENT}/messages-maximum`),
    setUserId: factory.flag("security-params/attach-jmsx-user-id") || undefined,
    redeliveryDelay: time("default-redelivery-delay"),
    "defaults.persistent": factory.choice(`${DEFAULTS}/default-delivery-mode`, {
      Persistent: undefined,
      "Non-Persistent": false,
    }),
    "defaults.priority": factory.number(`${DEFAULTS}/default-priority`),
    "defaults.timeToLive": time("default-time-to-live"),
    "defaults.delay": isSchedule ? undefined : time("default-time-to-deliver"),
    "defaults.unitOfOrder": unit === UNIT_PER_SESSION ? undefined : unit,
  };
  const names = jndiNamesOf(factory);
  for (const name of names.length > 0 ? names : [factory.name]) plan.addObject(subject, name, attributes);

  const off = (at: string) => (factory.flag(`${BALANCING}/${at}`) === false ? false : undefined);
  const profile = {
    clientIdPolicy: factory.choice(`${CLIENT}/client-id-policy`, {
      Restricted: undefined,
      Unrestricted: "unrestricted",
    }),
    subscriptionSharing: factory.choice(`${CLIENT}/subscription-sharing-policy`, {
      Exclusive: undefined,
      Sharable: "sharable",
    }),
    unitOfOrder: unit,
    serverAffinity: off("server-affinity-enabled"),
    loadBalancing: off("load-balancing-enabled"),
    producerBalancing: factory.choice(`${BALANCING}/producer-load-balancing-policy`, {
      "Per-Member": undefined,
      "Per-JVM": "per-node",
    }),
  };
  if (Object.values(profile).every((value) => value === undefined)) return;
  const name = `${module.name}-${factory.name}`;
  const host = name
    .toLowerCase()
    .replace(/[^a-z\d]+/g, "-")
    .slice(-63)
    .replace(/^-|-$/g, "");
  if (!plan.setEntry(subject, "profiles", { name, hosts: [host], ...profile })) return;
  const how = `or that name the host ${host} (Qpid JMS: amqp.vhost)`;
  plan.add("warnings", subject, `Its profile holds only for clients whose users you list in it, ${how}.`);
}

export function importForeignServer(plan: Plan, module: Module, foreign: Element): void {
  const subject = `${module.name}: ${foreign.label}`;
  const written = foreign.get("connection-url");
  const url = written?.replace(PASSWORD_OPTION, "");
  if (url !== written) plan.add("left", `${subject}/connection-url`, "Its password is not imported. Supply it anew.");
  const properties = new Map(foreign.all("jndi-property").map((one) => [one.get("key") ?? "", one.get("value")]));
  const user = properties.get("java.naming.security.principal");
  properties.delete("java.naming.security.principal");
  for (const key of properties.keys()) plan.add("left", `${subject}/${key}`, "No Java naming provider is loaded here.");
  const server = `${module.name}!${foreign.name}`;
  const contextFactory = foreign.get("initial-context-factory");
  const links = foreign.all("foreign-destination", "foreign-connection-factory").map((link) => ({
    subject: `${subject}/${link.label}`,
    name: link.get("local-jndi-name") ?? link.name,
    attributes: { type: "foreign", server, remoteName: link.get("remote-jndi-name"), user: link.get("username") },
  }));
  if (url === undefined) {
    plan.add("left", subject, "It has no connection-url, so only its Java provider could reach it.");
  } else if (plan.addObject(subject, server, { type: "server", url, contextFactory, user })) {
    for (const link of links) plan.addObject(link.subject, link.name, link.attributes);
    if (/^(file|ldaps?|amqps?):/i.test(url)) return;
    plan.add("warnings", subject, "Look-ups fail until its url names a file, an LDAP server or a Waybill.");
  }
}

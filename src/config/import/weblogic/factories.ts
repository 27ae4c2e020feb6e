// Connection factories, as administered objects. What only a broker can enforce becomes a profile.

import type { Plan } from "../plan.ts";
import { duration, jndiNamesOf } from "./destinations.ts";
import type { Module } from "./domain.ts";
import type { Element } from "./xml.ts";

const [DEFAULTS, CLIENT, BALANCING] = ["default-delivery-params", "client-params", "load-balancing-params"];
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

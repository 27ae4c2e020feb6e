// `waybill import weblogic FILE...`: plans the settings and objects that stand for a domain's JMS modules.

import { Plan } from "../plan.ts";
import { declaredIn, importDestination } from "./destinations.ts";
import { Domain } from "./domain.ts";
import { importFactory } from "./factories.ts";
import { importForeignServer } from "./foreign-servers.ts";
import { importBridges, importErrorDestinations, importRemotes } from "./forwarding.ts";
import { reportUnread } from "./unread.ts";

/** `factoryUrl` is where the imported connection factories are to lead. */
export function planWebLogicImport(paths: readonly string[], factoryUrl: string): Plan {
  const plan = new Plan();
  const domain = new Domain(paths, plan);
  const declared = declaredIn(domain);
  for (const one of declared) importDestination(plan, domain, one);
  importErrorDestinations(plan, declared);
  for (const module of domain.modules) {
    const { root } = module;
    for (const factory of root.all("connection-factory")) importFactory(plan, module, factory, factoryUrl);
    for (const foreign of root.all("foreign-server")) importForeignServer(plan, module, foreign);
    for (const group of root.all("saf-imported-destinations")) importRemotes(plan, domain, module, group);
    reportUnread(plan, root, `${module.name}: `);
  }
  importBridges(plan, domain, declared);
  if (plan.lists.has("bridges")) {
    plan.add("warnings", "bridges", "In a cluster, give each a shard. It takes only that shard's messages.");
  }
  if (domain.config) reportUnread(plan, domain.config, "");
  plan.add("refused", "Clients of t3://", "They need an AMQP client, such as Qpid JMS with `waybill object export`.");
  plan.add(
    "refused",
    "WebLogic's users",
    "They are not in these files. Add them with `waybill user add`, or use LDAP.",
  );
  plan.add("refused", "Clients on other hosts", "The broker listens on loopback until a service's host is set.");
  return plan;
}

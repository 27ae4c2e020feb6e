// `waybill import openmq INSTANCE-DIR`: plans the settings, users and rules that stand for those of an Open MQ instance.

import { ACCESS_FILE_NAME } from "../../../security/access-file.ts";
import { Plan } from "../plan.ts";
import { importAccess, managers } from "./access.ts";
import { Instance } from "./instance.ts";
import { guardLetterCase } from "./letter-case.ts";
import { importProperties, reportUnread } from "./properties.ts";
import { importKeystore, importLdap } from "./secrets.ts";
import { activeServices, importServices } from "./services.ts";
import { importUsers } from "./users.ts";

const REPOSITORY = "imq.authentication.basic.user_repository";

export function planOpenMqImport(directory: string, keepAccess: boolean): Plan {
  const plan = new Plan();
  const instance = new Instance(directory);
  const services = activeServices(plan, instance);
  const hasCertificate = services.some(({ isTls }) => isTls) && importKeystore(plan, instance);
  importServices(plan, instance, services, { keepAccess, hasCertificate });
  importProperties(plan, instance);

  // A digest login is always checked against the file.
  const basic = services.filter(({ login }) => login === "basic");
  const repository = (basic.length > 0 && instance.choice(REPOSITORY, "file", "ldap", "jaas")) || "file";
  const hasFileUsers = repository === "file" || basic.length < services.length;
  const accessFiles = importAccess(plan, instance, services, { keepAccess, hasLdap: repository === "ldap" });
  const rules = accessFiles.get(ACCESS_FILE_NAME)!;
  if (repository === "jaas") plan.add("refused", "The users of JAAS", "Add them with `waybill user add`, or use LDAP.");
  if (repository === "ldap") {
    importLdap(
      plan,
      instance,
      managers(rules, "group").filter((name) => name !== "*"),
      keepAccess,
    );
    for (const { key, login } of hasFileUsers ? services : []) {
      plan.set(REPOSITORY, { [`${key}.users`]: login === "basic" ? "ldap" : "file" });
    }
  }
  if (hasFileUsers) {
    const isNamed = (about: "user" | "group", names: readonly string[]) =>
      managers(rules, about).some((name) => name === "*" || names.includes(name));
    const isDenied = (about: "user" | "group", names: readonly string[]) =>
      names.some((name) => rules.get(`connection.ADMIN.deny.${about}`)?.includes(name));
    const mayManage = (name: string, groups: readonly string[]) =>
      !isDenied("user", [name]) &&
      (managers(rules, "user").includes(name) ||
        (!isDenied("group", groups) && (isNamed("user", [name]) || isNamed("group", groups))));
    importUsers(plan, instance, { keepAccess, mayManage });
    guardLetterCase(plan, accessFiles);
  }
  reportUnread(plan, instance);
  plan.add(
    "left",
    "Destinations, subscriptions and messages",
    "They are in the store. Bring them with --from mq://HOST.",
  );
  return plan;
}

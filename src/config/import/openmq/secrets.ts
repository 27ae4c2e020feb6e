// The keystore and the LDAP directory, with their passwords. A password goes into a file of its own, and is never shown.

import { formatDuration } from "../../../base/units.ts";
import { pairsOf } from "../../../security/access-file.ts";
import type { Plan, Values } from "../plan.ts";
import { checkDecoded, readSourceBytes, readSourceText } from "../source-file.ts";
import type { Instance } from "./instance.ts";

const JAVA_KEYSTORES = ["feedfeed", "cececece"];
const LDAP = "imq.user_repository.ldap.";
const LDAP_KEYS = { base: "userBase", uidattr: "userAttribute", usrfilter: "userFilter", principal: "bindDn" };
const LDAP_GROUP_KEYS = {
  grpbase: "groupBase",
  gidattr: "groupAttribute",
  memattr: "memberAttribute",
  grpfilter: "groupFilter",
};

/** Returns whether the broker will have a certificate. */
export function importKeystore(plan: Plan, instance: Instance): boolean {
  const subject = "imq.keystore.file.name";
  const { name, path } = instance.fileNamedBy("imq.keystore.file.dirpath", subject, "keystore");
  const password = passwordOf(instance, "imq.keystore.password");
  const keystore = path === undefined ? undefined : readSourceBytes(path);
  const remedy = "set tls.pkcs12 and tls.passphraseFile";
  if (keystore === undefined) {
    plan.add("left", subject, `The keystore ${name} was not found. Run \`waybill cert create\`, or ${remedy}.`);
  } else if (JAVA_KEYSTORES.includes(keystore.toString("hex", 0, 4))) {
    const convert = "keytool -importkeystore -srckeystore OLD -destkeystore NEW -deststoretype pkcs12";
    plan.add("left", subject, `${path} is in Java's own format. Run \`${convert}\`, and ${remedy}.`);
  } else if (password === undefined) {
    plan.add("left", subject, `No passfile has the password of ${path}. To use it, ${remedy}.`);
  } else {
    plan.files.set("tls/keystore.p12", keystore).set("tls/keystore-password", Buffer.from(`${password}\n`));
    return plan.set(subject, { "tls.pkcs12": "tls/keystore.p12", "tls.passphraseFile": "tls/keystore-password" });
  }
  return false;
}

export function importLdap(plan: Plan, instance: Instance, adminGroups: readonly string[], keepAccess: boolean): void {
  const read = (keys: Record<string, string>): Values =>
    Object.fromEntries(Object.entries(keys).map(([old, key]) => [`ldap.${key}`, instance.get(LDAP + old)]));
  const isTls = instance.flag(`${LDAP}ssl.enabled`) === true;
  const servers = instance.get(`${LDAP}server`)?.split(/\s+/) ?? [];
  const urls = servers.map((server) => `${isTls ? "ldaps" : "ldap"}://${server.replace(/^ldaps?:\/\/|\/$/gi, "")}`);
  const groups = read(LDAP_GROUP_KEYS);
  const hasGroups = instance.flag(`${LDAP}grpsearch`) === true;
  const timeout = instance.number(`${LDAP}timeout`) ?? 0;
  const password = passwordOf(instance, `${LDAP}password`);
  const hasBind = instance.has(`${LDAP}principal`);
  const values = {
    "ldap.urls": urls,
    ...read(LDAP_KEYS),
    ...(hasGroups && { ...groups, "ldap.adminGroups": adminGroups }),
    "ldap.timeout": timeout > 0 ? formatDuration(1000 * Math.min(timeout, 5)) : undefined,
    "ldap.passwordFile": hasBind ? "ldap-password" : undefined,
    "ldap.startTls": isTls || !keepAccess ? undefined : false,
  };
  if (!plan.set(`${LDAP}*`, values)) {
    plan.add("refused", "LDAP's users", "The directory's settings were left behind. Set those under ldap.");
    return;
  }
  if (timeout > 5)
    plan.add("changed", `${LDAP}timeout`, "It is 5 s, so that a fallback is tried before a login times out.");
  if (hasBind && password !== undefined) plan.files.set("ldap-password", Buffer.from(`${password}\n`));
  else if (hasBind)
    plan.add("warnings", `${LDAP}password`, "Put it in the data directory's ldap-password before the start.");
  if (isTls)
    plan.add(
      "warnings",
      `${LDAP}ssl.enabled`,
      "Java's trust store is not read. For your own authority, set ldap.authority.",
    );
  else if (keepAccess) plan.add("warnings", "ldap.startTls", "Passwords go to the directory in the clear.");
  else {
    plan.add("changed", `${LDAP}ssl.enabled`, "It was off. The directory is now reached by StartTLS.");
    plan.add(
      "refused",
      "LDAP's users",
      "All of them, if the directory has no StartTLS; --keep-access does without it.",
    );
  }
}

function passwordOf(instance: Instance, wanted: string): string | undefined {
  const own = instance.get(wanted);
  const isEnabled = instance.flag("imq.passfile.enabled") === true;
  const { path } = instance.fileNamedBy("imq.passfile.dirpath", "imq.passfile.name", "passfile");
  return (isEnabled && path !== undefined ? passwordIn(path, wanted) : undefined) ?? own;
}

/** From a passfile, in which `imqusermgr encode` writes `key{salt}=hash:base64`. */
export function passwordIn(path: string, wanted: string): string | undefined {
  const found = [...pairsOf(readSourceText(path))].findLast(({ key }) => key.replace(/\{.*\}$/, "") === wanted);
  if (found === undefined) return undefined;
  const { key, value, line } = found;
  return key === wanted
    ? checkDecoded(value, path, line)
    : Buffer.from(value.slice(value.indexOf(":") + 1), "base64").toString();
}

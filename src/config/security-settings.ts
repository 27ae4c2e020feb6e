// The settings of `tls` and `ldap`, and where the files that security needs are found.

import { existsSync } from "node:fs";
import { join, resolve } from "node:path";
import { z } from "zod";
import { ACCESS_FILE_NAME } from "../security/access-file.ts";
import { boolean, duration, filePath, list, NONE, name, optional, setting, type ValueType } from "./value-types.ts";

/** Accepts anything that could be one, since a refusal would repeat it. */
export const secret: ValueType<string> = {
  form: "text",
  jsonSchema: { type: "string", writeOnly: true },
  fromText: (text) => text,
  accepts: (value): value is string => typeof value === "string",
};

const ldapUrl: ValueType<string> = {
  ...name,
  form: "ldaps://HOST:PORT or ldap://HOST:PORT",
  fromText: (text) => text.toLowerCase(),
  accepts: (value): value is string =>
    typeof value === "string" && /^ldaps?:\/\/[^\s/@?#]+\/?$/.test(value) && URL.canParse(value),
};

const attribute: ValueType<string> = {
  ...name,
  form: "the name of an LDAP attribute",
  accepts: (value): value is string => typeof value === "string" && /^[a-z\d][\w.:;-]*$/i.test(value),
};

const filter: ValueType<string> = {
  ...name,
  form: "an LDAP filter, such as (objectClass=person)",
  fromText: (text) => (text.startsWith("(") ? text : `(${text})`),
  accepts: (value): value is string =>
    name.accepts(value) && /^\(.+=.*\)$/.test(value) && value.split("(").length === value.split(")").length,
};

type Problem = [isWrong: unknown, key: string, message: string];

function refuseFirst(context: z.RefinementCtx, problems: Problem[]): void {
  const [, key, message] = problems.find(([isWrong]) => isWrong) ?? [];
  if (key) context.addIssue({ code: "custom", path: [key], message });
}

export const tls = z
  .strictObject({
    certificate: optional(
      filePath,
      { whenUnset: "that of `cert create`" },
      "The broker's certificate and its chain, in PEM.",
    ),
    key: optional(filePath, { whenUnset: "in the certificate's file" }, "The certificate's private key, in PEM."),
    pkcs12: optional(filePath, NONE, "A PKCS#12 file that holds both, in place of `certificate` and `key`."),
    passphrase: optional(secret, NONE, "Unlocks the key or the PKCS#12 file."),
    passphraseFile: optional(filePath, NONE, "A file that holds the passphrase."),
    clientAuthority: optional(filePath, NONE, "The authorities that sign clients' certificates, in PEM."),
  })
  .superRefine((given, context) =>
    refuseFirst(context, [
      [
        given.pkcs12 && (given.certificate || given.key),
        "pkcs12",
        "stands in for certificate and key. Remove it or them",
      ],
      [given.key && !given.certificate, "key", "has no certificate. Set tls.certificate too"],
      [given.passphrase && given.passphraseFile, "passphraseFile", "stands in for passphrase. Remove one of them"],
    ]),
  );

export const ldap = z
  .strictObject({
    urls: list(ldapUrl, "The directory's servers. Later ones are fallbacks.").orEmpty(),
    startTls: setting(boolean, true, "Whether `ldap://` is secured by StartTLS. If not, passwords cross in the clear."),
    authority: optional(
      filePath,
      { whenUnset: "Node's own" },
      "The authorities that sign the servers' certificates, in PEM.",
    ),
    bindDn: optional(name, { whenUnset: "anonymous" }, "Who the broker is when it searches."),
    password: optional(secret, NONE, "The password of `bindDn`."),
    passwordFile: optional(filePath, NONE, "A file that holds that password."),
    userBase: optional(name, NONE, "The entry under which users are found. Required with `urls`."),
    userAttribute: setting(attribute, "uid", "Holds a user's name."),
    userFilter: optional(filter, NONE, "What else a user's entry must match."),
    groupBase: optional(name, { whenUnset: "no groups" }, "The entry under which groups are found."),
    groupAttribute: setting(attribute, "cn", "Holds a group's name."),
    memberAttribute: setting(attribute, "member", "Lists a group's members by DN or, if it is `memberUid`, by name."),
    groupFilter: optional(filter, NONE, "What else a group's entry must match."),
    adminGroups: list(name, "The LDAP groups whose members are administrators.").orEmpty(),
    timeout: setting(duration({ zero: false }), "3s", "How long one server has to answer, before the next is tried."),
    recheckEvery: setting(duration({ zero: false }), "1min", "How often connected users are looked up again."),
  })
  .superRefine((given, context) => {
    const password = given.password || given.passwordFile;
    refuseFirst(context, [
      [
        given.urls.length > 0 && !given.userBase,
        "userBase",
        "is missing. Set it, such as to ou=people,dc=example,dc=org",
      ],
      [given.urls.length === 0 && given.userBase, "urls", "is missing. Set it, such as to ldaps://ldap.example.org"],
      [given.password && given.passwordFile, "passwordFile", "stands in for password. Remove one of them"],
      [given.bindDn && !password, "bindDn", "has no password. Set ldap.passwordFile or WAYBILL_LDAP_PASSWORD"],
      [password && !given.bindDn, "bindDn", "is missing, though it has a password. Set it"],
      [given.adminGroups.length > 0 && !given.groupBase, "adminGroups", "needs groups to be found. Set ldap.groupBase"],
    ]);
  });

/** Where `cert create` puts its pair. */
export function ownCertificateFiles(directory: string): { certificate: string; key: string } {
  return { certificate: join(directory, "tls", "certificate.pem"), key: join(directory, "tls", "key.pem") };
}

/** A relative path starts at the data directory, so that it means the same wherever a command is run. */
function located<Section extends object>(section: Section, keys: (keyof Section)[], directory = "."): Section {
  const paths = keys.filter((key) => section[key]).map((key) => [key, resolve(directory, section[key] as string)]);
  return { ...section, ...Object.fromEntries(paths) };
}

/** Undefined if the broker has no certificate. */
export function locateTls(given: z.output<typeof tls>, directory: string | undefined): typeof given | undefined {
  const files = located(given, ["certificate", "key", "pkcs12", "passphraseFile", "clientAuthority"], directory);
  if (files.certificate || files.pkcs12) return files;
  const own = directory === undefined ? undefined : ownCertificateFiles(directory);
  return own && existsSync(own.certificate) ? { ...files, ...own } : undefined;
}

export function locateLdap(given: z.output<typeof ldap>, directory: string | undefined): typeof given {
  return located(given, ["authority", "passwordFile"], directory);
}

export function locateAccessFile(named: string | undefined, directory: string | undefined) {
  if (named === undefined && directory === undefined) return undefined;
  return { path: resolve(directory ?? ".", named ?? ACCESS_FILE_NAME), isRequired: named !== undefined };
}

// Open MQ's access file as Waybill's. The syntax is the same, so rules are copied, less those that would stop a start.

import { relative } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { stringify } from "dot-properties";
import { WaybillError } from "../../../base/errors.ts";
import { isPattern } from "../../../base/name-pattern.ts";
import { quote } from "../../../base/text.ts";
import { fromOpenMqName } from "../../../protocols/openmq/conversion/names.ts";
import { ACCESS_FILE_NAME, pairsOf, parseAccessFile, VERSION } from "../../../security/access-file.ts";
import type { Plan } from "../plan.ts";
import { checkDecoded, readSourceText, sourceError } from "../source-file.ts";
import type { Instance } from "./instance.ts";
import type { Service } from "./services.ts";

/** Each rule's names, by its key. */
export type Rules = Map<string, string[]>;

const RULE =
  /^(connection\.(NORMAL|ADMIN|\*)|(queue|topic)\.(create|(.+)\.(produce|consume|browse)))\.(allow|deny)\.(user|group)$/;
const OWN_DESTINATIONS = [
  ...["consume", "browse"].map((action) => ["queue", "mq.sys.dmq", action]),
  ...["broker", "jvm", "destination_list"].map((name) => ["topic", `mq.metrics.${name}`, "consume"]),
];
const MESSAGING = ["amqp", "amqps", "stomp", "stomps", "web", "webs", "jms", "jmss"].map((name) => `services.${name}`);
/** What Open MQ ships, and what holds with access control off. */
const OPEN: readonly [string, string[]][] = [
  ["connection.ADMIN.allow.group", ["admin"]],
  ...["connection.NORMAL", "queue.create", "topic.create", "queue.*.browse"]
    .concat(["queue", "topic"].flatMap((kind) => [`${kind}.*.produce`, `${kind}.*.consume`]))
    .map((right): [string, string[]] => [`${right}.allow.user`, ["*"]]),
];

export interface AccessOptions {
  readonly keepAccess: boolean;
  /** Its users may have names that none in `passwd` can. */
  readonly hasLdap: boolean;
}

/** Returns the rules of each file that it plans, by its name. */
export function importAccess(
  plan: Plan,
  instance: Instance,
  services: readonly Service[],
  options: AccessOptions,
): ReadonlyMap<string, Rules> {
  const files = new Map<string, Rules>();
  const isOn = instance.flag("imq.accesscontrol.enabled") ?? instance.flag("imq.accesscontrol.file.enabled") ?? true;
  const usual = instance.fileNamedBy(
    "imq.accesscontrol.file.dirpath",
    "imq.accesscontrol.file.filename",
    ACCESS_FILE_NAME,
  );
  const write = (subject: string, target: string, source: typeof usual | undefined): Rules => {
    const rules = source?.path === undefined ? new Map(OPEN) : readRules(plan, source.path, options.hasLdap);
    if (source === undefined)
      plan.add("warnings", subject, "Access control was off, so every user may use every destination.");
    else if (source.path === undefined) missing(plan, instance, source.name);
    adjust(plan, rules, options.keepAccess);
    planRules(plan, target, rules);
    files.set(target, rules);
    const origin = source?.path ? ` of ${relative(instance.directory, source.path)}` : "";
    plan.add("carried", subject, `${rules.size} rules${origin} in ${target}`);
    return rules;
  };
  const rules = write(isOn ? usual.name : "imq.accesscontrol.enabled", ACCESS_FILE_NAME, isOn ? usual : undefined);
  const ownFiles = new Map<string, string>();
  const checkSharing = sharingCheck();
  for (const service of services) {
    const { name, key } = service;
    const prefix = `imq.${name}.accesscontrol`;
    const isOwnOn = instance.flag(`${prefix}.enabled`) ?? isOn;
    if (isOwnOn) for (const one of ["imq.accesscontrol", prefix]) refuseRulesElsewhere(instance, one);
    const own = instance.fileNamedBy(`${prefix}.file.dirpath`, `${prefix}.file.filename`, usual.name);
    const hasOwnFile = instance.has(`${prefix}.file.dirpath`) || instance.has(`${prefix}.file.filename`);
    if (isOwnOn === isOn && !(isOwnOn && hasOwnFile)) {
      checkSharing(service, rules);
      continue;
    }
    const target = `accesscontrol-${name}.properties`;
    checkSharing(service, write(`${prefix}.*`, target, isOwnOn ? (hasOwnFile ? own : usual) : undefined));
    plan.set(`${prefix}.*`, { [`${key}.accessFile`]: target });
    if (isOwnOn) ownFiles.set(key, target);
  }
  guardNewServices(plan, services, ownFiles);
  return files;
}

export function planRules(plan: Plan, file: string, rules: Rules): void {
  plan.files.set(file, Buffer.from(textOf(rules)));
}

/** Two of Open MQ's services may become one, and the rules of either could open what the other kept closed. */
function sharingCheck(): (service: Service, rules: Rules) => void {
  const earlier = new Map<string, { name: string; rules: Rules }>();
  return ({ name, key }, rules) => {
    const other = earlier.get(key);
    earlier.set(key, { name, rules });
    if (other === undefined || isDeepStrictEqual(other.rules, rules)) return;
    const problem = `${other.name} and ${name} have different access rules, but both become ${key}.`;
    const remedy = "In a copy of the instance, give them the same rules, or take one out of imq.service.activelist.";
    throw new WaybillError("INPUT_FAILED", `${problem} ${remedy}`);
  };
}

/** If no application was under the broker's own rules, a service that Open MQ lacked must not be a way to those. */
function guardNewServices(plan: Plan, services: readonly Service[], ownFiles: ReadonlyMap<string, string>): void {
  const old = services.filter(({ key }) => MESSAGING.includes(key));
  const [first] = old;
  if (first === undefined || !old.every(({ key }) => ownFiles.has(key))) return;
  const added = MESSAGING.filter((key) => !ownFiles.has(key));
  const values = Object.fromEntries(added.map((key) => [`${key}.accessFile`, ownFiles.get(first.key)]));
  plan.set(`imq.${first.name}.accesscontrol.*`, values, "changed", "Its rules hold for the other protocols too.");
}

/** The local file then never counted, and is most likely the one that allows everything. */
function refuseRulesElsewhere(instance: Instance, prefix: string): void {
  const [url, type] = [`${prefix}.file.url`, `${prefix}.type`];
  const key = instance.has(url) ? url : (instance.get(type) ?? "file").toLowerCase() !== "file" ? type : undefined;
  if (key === undefined) return;
  const remedy = `In a copy of the instance, put them in etc/${ACCESS_FILE_NAME} and remove that property.`;
  throw new WaybillError("INPUT_FAILED", `By ${key}, the access rules are not in a local file. ${remedy}`);
}

/** Those that the rules let use imqcmd, by `user` or by `group`. */
export function managers(rules: Rules, about: "user" | "group"): string[] {
  const named = (access: string) => rules.get(`connection.ADMIN.${access}.${about}`) ?? [];
  return named("allow").filter((name) => !named("deny").includes(name));
}

/** Open MQ writes its usual file at the first start. Any other would have had rules, and going on would drop them. */
function missing(plan: Plan, instance: Instance, name: string): void {
  const isMoved = instance.keys.some((key) => key.endsWith(".accesscontrol.file.dirpath") && instance.has(key));
  if (name !== ACCESS_FILE_NAME || isMoved) {
    throw new WaybillError(
      "INPUT_FAILED",
      `The access file ${quote(name)} was not found. Copy it to etc/ in ${quote(instance.directory)}.`,
    );
  }
  plan.add(
    "warnings",
    name,
    "It was not found, so the rules are Open MQ's usual ones: every user may use every destination.",
  );
}

function readRules(plan: Plan, path: string, hasLdap: boolean): Rules {
  const rules: Rules = new Map();
  const pairs = [...pairsOf(readSourceText(path))];
  const version = pairs.findLast(({ key }) => key === "version");
  if (version?.value !== VERSION) {
    const problem = version ? `the version is ${quote(version.value)}` : "the version is missing";
    throw sourceError(path, version?.line ?? 1, `${problem}, so Open MQ refuses everyone. Write version=${VERSION}.`);
  }
  for (const { key, value, line } of pairs) {
    if (key === "version") continue;
    checkDecoded(key + value, path, line);
    const resource = RULE.exec(key)?.[5];
    const renamed =
      resource === undefined ? key : `${key.slice(0, 6)}${fromOpenMqName(resource)}${key.slice(6 + resource.length)}`;
    const problem = RULE.test(key)
      ? problemOf(renamed, "*")
      : "Open MQ took it for no rule. Check its spelling and letter case.";
    if (problem !== undefined) {
      plan.add("left", key, problem);
      continue;
    }
    if (resource !== undefined && resource !== "*" && isPattern(resource) && /^queue\..*\.allow\.\w+$/.test(key)) {
      plan.add("left", key, "In Open MQ it matched no queue, and here it would open every one that fits the pattern.");
      continue;
    }
    if (rules.has(renamed)) plan.add("left", key, "Only the last line with this key counts, as in Open MQ.");
    const names = value.split(",").flatMap((name) => name.trim() || []);
    const sound = problemOf(renamed, value) === undefined ? names : names.filter((name) => !problemOf(renamed, name));
    const unnamable = names.find((name) => !sound.includes(name));
    if (unnamable !== undefined && hasLdap && /\.deny\.\w+$/.test(key)) {
      const remedy = "Deny a group of theirs instead, or remove the name if it is nobody's.";
      throw sourceError(path, line, `a rule cannot name ${quote(unnamable)}, who would be denied no more. ${remedy}`);
    }
    if (unnamable !== undefined)
      plan.add("left", key, "Some of its names can be nobody's, and were left out. Check the line.");
    rules.set(renamed, sound);
  }
  return rules;
}

function problemOf(key: string, names: string): string | undefined {
  try {
    parseAccessFile(textOf(new Map([[key, [names]]])), "");
    return undefined;
  } catch (error) {
    if (!(error instanceof WaybillError)) throw error;
    return error.message.replace(/^"" line \d+: /, "In Waybill, ");
  }
}

/** Deals with the two ways in which Waybill reads the same rules more strictly. */
function adjust(plan: Plan, rules: Rules, keepAccess: boolean): void {
  for (const [key, denied] of rules) {
    const allowKey = key.replace(/\.deny\.(user|group)$/, ".allow.$1");
    const allowed = new Set(allowKey === key ? [] : rules.get(allowKey));
    const both = new Set(denied.filter((name) => allowed.has(name)));
    if (both.size > 0 && keepAccess) {
      for (const one of [key, allowKey])
        rules.set(
          one,
          rules.get(one)!.filter((name) => !both.has(name)),
        );
      plan.add(
        "warnings",
        key,
        `It and its allow rule cancelled out for ${[...both].join(", ")}, so both leave that out.`,
      );
    } else if (both.size > 0) {
      plan.add(
        "refused",
        [...both].join(", "),
        `${key} now wins over its allow rule; --keep-access lets the two cancel out.`,
      );
    }
    if (key.endsWith(".group") && allowed.size > both.size && denied.length > both.size) {
      plan.add(
        "refused",
        `Users in groups of both ${key} and its allow rule`,
        "Deny now wins, where the two cancelled out.",
      );
    }
  }
  if (!keepAccess) {
    const remedy = "No * reaches those now. Name them in a rule, or use --keep-access.";
    plan.add("refused", "Readers of mq.sys.dmq and mq.metrics.* outside the group admin", remedy);
    return;
  }
  const ends = ["allow", "deny"].flatMap((access) => [`${access}.user`, `${access}.group`]);
  for (const [kind, name, action] of OWN_DESTINATIONS) {
    if (ends.some((end) => rules.has(`${kind}.${name}.${action}.${end}`))) continue;
    for (const end of ends.filter((one) => rules.has(`${kind}.*.${action}.${one}`))) {
      rules.set(`${kind}.${name}.${action}.${end}`, rules.get(`${kind}.*.${action}.${end}`)!);
      plan.add("warnings", name!, "Whoever may read every destination may read this too.");
    }
  }
  plan.add("refused", "Readers of mq.metrics.destination.* outside the group admin", "Name each such topic in a rule.");
}

function textOf(rules: Rules): string {
  const lines = [["version", VERSION], ...Array.from(rules, ([key, names]) => [key, names.join(",")])];
  return `${stringify(lines, { keySep: "=", latin1: false, lineWidth: null })}\n`;
}

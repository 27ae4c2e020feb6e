// Works out, from the broker's files, each right that an action needs and what the access file says of it.

import { WaybillError } from "../base/errors.ts";
import { silentLogger } from "../base/logger.ts";
import { isPattern } from "../base/name-pattern.ts";
import { quote } from "../base/text.ts";
import { Policies } from "../router/policy.ts";
import type { DestinationKind } from "../router/shard.ts";
import { ANONYMOUS, type Identity, identityOf } from "../security/authenticator.ts";
import { LdapUsers } from "../security/ldap-users.ts";
import { LiveAccess } from "../security/live-access.ts";
import { LOCAL_IDENTITY } from "../security/local-login.ts";
import { type Action, type Decision, Rights } from "../security/rights.ts";
import { readUsers } from "../security/users-file.ts";
import { parseAddress } from "../session/address.ts";
import { locateAccessFile, locateLdap } from "./security-settings.ts";
import { listServices, type ServiceSettings } from "./service-settings.ts";
import type { Settings } from "./settings.ts";

export interface Question {
  readonly user: string;
  readonly action: Action | "connect";
  readonly destination: string | undefined;
  readonly service: string;
  /** Only a running broker knows the destinations that operators and clients have made. */
  findExisting(kind: DestinationKind, name: string): Promise<{ origin: string } | undefined>;
}

type Step = [right: string, decision: Decision];

export async function checkAccess(settings: Settings, directory: string, question: Question) {
  const service = listServices(settings).find(({ name }) => name === question.service.toLowerCase());
  if (!service) throw new WaybillError("NOT_FOUND", `There is no service ${quote(question.service)}. Check its name.`);
  const { path, isRequired } = locateAccessFile(service.accessFile ?? settings.accessFile, directory)!;
  const { rules } = new LiveAccess(path, isRequired, silentLogger);
  const { user, obstacle } = await findUser(question.user, service, settings, directory);
  const rights = new Rights(user, rules);
  const barrier = obstacle ?? (service.adminOnly && !user.admin ? "the service is for administrators" : undefined);
  const connecting = barrier
    ? { allowed: false, by: barrier }
    : rights.toConnect(service.adminOnly ? "ADMIN" : "NORMAL");
  const all: Step[] = [
    ...(await destinationSteps(rights, question, settings)),
    [`connect to ${service.name}`, connecting],
  ];
  const steps = all.map(([right, { allowed, by }]) =>
    typeof by === "string"
      ? { right, allowed, reason: by }
      : { right, allowed, rule: { line: by.line, text: by.text } },
  );
  const allowed = steps.every((step) => step.allowed);
  return {
    allowed,
    user: user.name,
    groups: user.groups,
    file: path,
    steps,
    replacedLines: rules?.replacedLines ?? [],
  };
}

async function destinationSteps(rights: Rights, question: Question, settings: Settings): Promise<Step[]> {
  const { action, destination, findExisting } = question;
  if (action === "connect") return [];
  const address = parseAddress(destination!, undefined, action === "consume");
  if (address instanceof WaybillError) throw address;
  const { name } = address;
  const policies = new Policies(settings.destinations, settings.delivery);
  const isKnown = async (kind: DestinationKind) => policies.declares(kind, name) || !!(await findExisting(kind, name));
  const isTopic = async () =>
    !(await isKnown("queue")) &&
    ((await isKnown("topic")) || (policies.covers("topic", name) && !policies.covers("queue", name)));
  const kind = address.kind ?? ((await isTopic()) ? "topic" : "queue");
  const isAutomatic =
    !isPattern(name) &&
    !policies.declares(kind, name) &&
    (settings.autoCreate[`${kind}s`] || policies.covers(kind, name)) &&
    (await findExisting(kind, name))?.origin !== "managed";
  const needed = new Set<Action>([action === "browse" && kind === "topic" ? "consume" : action]);
  if (isAutomatic) needed.add("create");
  return [...needed].map((right) => [`${right} ${kind} ${name}`, rights.to(right, kind, name)]);
}

async function findUser(
  name: string,
  service: ServiceSettings,
  settings: Settings,
  directory: string,
): Promise<{ user: Identity; obstacle?: string | undefined }> {
  if (name === LOCAL_IDENTITY.name) return { user: LOCAL_IDENTITY };
  if (name === ANONYMOUS.name) {
    return { user: ANONYMOUS, obstacle: service.allowAnonymous ? undefined : "the service needs a login" };
  }
  const inFile = readUsers(directory).alike(name);
  if (inFile) {
    const refused = service.users === "ldap" ? "the service takes only LDAP's users" : undefined;
    return {
      user: identityOf(inFile.name, inFile.groups, "file"),
      obstacle: inFile.active ? refused : "the user is inactive",
    };
  }
  const user = service.users === "file" ? undefined : await findInLdap(name, settings, directory);
  if (user) return { user };
  throw new WaybillError("NOT_FOUND", `There is no user ${quote(name)}. See the names with \`user list\`.`);
}

async function findInLdap(name: string, { ldap }: Settings, directory: string): Promise<Identity | undefined> {
  if (ldap.urls.length === 0) return undefined;
  // An operator may see the causes that are kept from a client.
  const causes: string[] = [];
  const logger = { ...silentLogger, error: (_: object, cause: string) => causes.push(cause) };
  const users = new LdapUsers(locateLdap(ldap, directory), logger, () => {});
  try {
    return await users.find(name);
  } catch (cause) {
    throw new WaybillError("DIRECTORY_UNAVAILABLE", causes.join(" "), { cause });
  } finally {
    users.stop();
  }
}

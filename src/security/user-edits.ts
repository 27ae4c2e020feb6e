// Changes to the users file. They take turns under a lock of their own, so a broker may be running or not.

import { join } from "node:path";
import { WaybillError } from "../base/errors.ts";
import { saslPrep } from "../base/scram.ts";
import { quote } from "../base/text.ts";
import { brokerUserId, dataDirectoryError, prepareDataDirectory } from "../store/data-directory.ts";
import { lockFile } from "../store/file-lock.ts";
import { folded } from "./authenticator.ts";
import { groupNameProblem, readUsers, type User, type Users, userNameProblem, writeUsers } from "./users-file.ts";
import { createVerifier } from "./verifier.ts";

const LOCK_WAIT_MS = 30_000;
const LONGEST_PASSWORD_BYTES = 255;

export interface UserChange {
  readonly password?: string | undefined;
  /** Empty for none. */
  readonly certificate?: string | undefined;
  readonly active?: boolean | undefined;
  readonly join?: readonly string[] | undefined;
  readonly leave?: readonly string[] | undefined;
}

export function addUser(directory: string, name: string, details: UserChange): Promise<User> {
  return saveUser(directory, name, details, (users) => {
    checkNewName(users, name);
    return { name, groups: [], active: true };
  });
}

export function changeUser(directory: string, name: string, change: UserChange): Promise<User> {
  return saveUser(directory, name, change, (users) => existingUser(users, name));
}

export function removeUser(directory: string, name: string): Promise<void> {
  return editUsers(directory, (users) => void users.delete(existingUser(users, name).name));
}

export function checkNewName(users: Users, name: string): void {
  const problem = userNameProblem(name);
  if (problem) throw new WaybillError("USER_INVALID", `The user name ${quote(name)} ${problem}. Choose another.`);
  const alike = users.alike(name);
  if (alike) {
    const remedy = "Choose another name, or change its password with `user passwd`.";
    throw new WaybillError("USER_INVALID", `There is already a user ${quote(alike.name)}. ${remedy}`);
  }
}

export function existingUser(users: Users, name: string): User {
  const user = users.get(name);
  if (!user) throw new WaybillError("NOT_FOUND", `There is no user ${quote(name)}. See the names with \`user list\`.`);
  return user;
}

async function saveUser(
  directory: string,
  name: string,
  change: UserChange,
  find: (users: Users) => User,
): Promise<User> {
  const login = change.password === undefined ? {} : await passwordFields(name, change.password);
  return editUsers(directory, (users) => {
    const before = find(users);
    const { active = before.active, certificate: given = before.certificate } = change;
    const certificate = given?.trim() || undefined;
    const rival =
      certificate && [...users.values()].find((other) => other !== before && other.certificate === certificate);
    if (rival) {
      throw new WaybillError("USER_INVALID", `That certificate already stands for ${quote(rival.name)}. Use another.`);
    }
    const user = { ...before, groups: changedGroups(before, change), active, certificate, ...login };
    users.set(name, user);
    return user;
  });
}

function changedGroups({ name, groups }: User, { join = [], leave = [] }: UserChange): string[] {
  const byFolded = new Map(groups.map((group) => [folded(group), group]));
  for (const group of join) {
    const problem = groupNameProblem(group);
    if (problem) throw new WaybillError("USER_INVALID", `The group name ${quote(group)} ${problem}. Choose another.`);
    byFolded.set(folded(group), group);
  }
  for (const group of leave) {
    if (byFolded.delete(folded(group))) continue;
    throw new WaybillError("NOT_FOUND", `${quote(name)} is not in the group ${quote(group)}. See \`user list\`.`);
  }
  return [...byFolded.values()];
}

async function passwordFields(name: string, password: string): Promise<Partial<User>> {
  // The limit is what SASL PLAIN (RFC 4616) promises to carry.
  if (saslPrep(password) === "" || Buffer.byteLength(password) > LONGEST_PASSWORD_BYTES || /\p{Cc}/u.test(password)) {
    throw new WaybillError(
      "USER_INVALID",
      `A password must be one line of 1 to ${LONGEST_PASSWORD_BYTES} bytes, with no control characters. Choose another.`,
    );
  }
  const needsPlain = /[^ -~]/.test(name + password) || undefined;
  return { scramSha256: await createVerifier(password), needsPlain, openMqHash: undefined };
}

function editUsers<Result>(directory: string, edit: (users: Users) => Result): Promise<Result> {
  return withUsersLocked(directory, async () => {
    const users = readUsers(directory);
    const result = edit(users);
    await writeUsers(directory, users);
    return result;
  });
}

export async function withUsersLocked<Result>(directory: string, work: () => Promise<Result>): Promise<Result> {
  try {
    await prepareDataDirectory(directory);
    await checkSameUserAsBroker(directory);
    const lock = await lockFile(join(directory, "users.lock"), LOCK_WAIT_MS);
    if (!lock) {
      throw new WaybillError("DATA_DIRECTORY_LOCKED", "Another command is changing the users. Try again once it ends.");
    }
    try {
      return await work();
    } finally {
      await lock.close();
    }
  } catch (error) {
    throw dataDirectoryError(directory, error);
  }
}

/** The file is owner-only, so one that root wrote under `sudo` would lock every user out of the broker. */
export async function checkSameUserAsBroker(directory: string): Promise<void> {
  const broker = await brokerUserId(directory);
  const own = process.geteuid?.();
  if (broker === undefined || own === undefined || broker === own || broker === 0) return;
  throw new WaybillError(
    "DATA_DIRECTORY_UNUSABLE",
    `The broker of ${quote(directory)} runs as user id ${broker}, and could not read a file written by ` +
      `user id ${own}. Run this command as that user, for example with sudo -u '#${broker}'.`,
  );
}

// Changes to the users file. They take turns under a lock of their own, so a broker may be running or not.

import { join } from "node:path";
import { WaybillError } from "../base/errors.ts";
import { quote } from "../base/text.ts";
import { brokerUserId, dataDirectoryError, prepareDataDirectory } from "../store/data-directory.ts";
import { lockFile } from "../store/file-lock.ts";
import { createVerifier, normalize, type ScramVerifier } from "./scram.ts";
import { readUsers, type User, type Users, userNameProblem, writeUsers } from "./users-file.ts";

const LOCK_WAIT_MS = 30_000;
const LONGEST_PASSWORD_BYTES = 255;

export async function addUser(
  directory: string,
  name: string,
  password: string,
  groups: readonly string[] = [],
): Promise<void> {
  const scramSha256 = await verifierFor(password);
  await editUsers(directory, (users) => {
    checkNewName(users, name);
    users.set(name, { name, groups, scramSha256 });
  });
}

export async function changePassword(directory: string, name: string, password: string): Promise<void> {
  const scramSha256 = await verifierFor(password);
  await editUsers(directory, (users) => users.set(name, { ...existingUser(users, name), scramSha256 }));
}

export function removeUser(directory: string, name: string): Promise<void> {
  return editUsers(directory, (users) => users.delete(existingUser(users, name).name));
}

export function checkNewName(users: Users, name: string): void {
  const problem = userNameProblem(name);
  if (problem) throw new WaybillError("USER_INVALID", `The user name ${quote(name)} ${problem}. Choose another.`);
  if (users.has(name)) {
    const remedy = "Choose another name, or change its password with `user passwd`.";
    throw new WaybillError("USER_INVALID", `There is already a user ${quote(name)}. ${remedy}`);
  }
}

export function existingUser(users: Users, name: string): User {
  const user = users.get(name);
  if (!user) throw new WaybillError("NOT_FOUND", `There is no user ${quote(name)}. See the names with \`user list\`.`);
  return user;
}

function verifierFor(password: string): Promise<ScramVerifier> {
  // The limit is what SASL PLAIN (RFC 4616) promises to carry.
  if (normalize(password) === "" || Buffer.byteLength(password) > LONGEST_PASSWORD_BYTES || /\p{Cc}/u.test(password)) {
    throw new WaybillError(
      "USER_INVALID",
      `A password must be one line of 1 to ${LONGEST_PASSWORD_BYTES} bytes, with no control characters. Choose another.`,
    );
  }
  return createVerifier(password);
}

async function editUsers(directory: string, edit: (users: Users) => void): Promise<void> {
  try {
    await prepareDataDirectory(directory);
    await checkSameUserAsBroker(directory);
    const lock = await lockFile(join(directory, "users.lock"), LOCK_WAIT_MS);
    if (!lock) {
      throw new WaybillError("DATA_DIRECTORY_LOCKED", "Another command is changing the users. Try again once it ends.");
    }
    try {
      const users = await readUsers(directory);
      edit(users);
      await writeUsers(directory, users);
    } finally {
      await lock.close();
    }
  } catch (error) {
    throw dataDirectoryError(directory, error);
  }
}

/** The file is owner-only, so one that root wrote under `sudo` would lock every user out of the broker. */
async function checkSameUserAsBroker(directory: string): Promise<void> {
  const broker = await brokerUserId(directory);
  const own = process.geteuid?.();
  if (broker === undefined || own === undefined || broker === own || broker === 0) return;
  throw new WaybillError(
    "DATA_DIRECTORY_UNUSABLE",
    `The broker of ${quote(directory)} runs as user id ${broker}, and could not read a users file written by ` +
      `user id ${own}. Run this command as that user, for example with sudo -u '#${broker}'.`,
  );
}

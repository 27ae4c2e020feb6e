// The format of `users.json`. A file with any fault is refused whole, so that damage never changes who gets in.

import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { z } from "zod";
import { systemCode, WaybillError } from "../base/errors.ts";
import { describeFileFailure, writeFileAtomically } from "../base/files.ts";
import { printable, quote } from "../base/text.ts";
import { KEY_BYTES, type ScramVerifier } from "./scram.ts";

export interface User {
  readonly name: string;
  readonly groups: readonly string[];
  readonly scramSha256: ScramVerifier;
}

export type Users = Map<string, User>;

/** Membership makes a user an administrator. */
export const ADMIN_GROUP = "admin";
const FORMAT_VERSION = 1;
const MOST_ITERATIONS = 10_000_000;
const LONGEST_NAME = 128;

/** Why no user may have this name, or undefined when one may. */
export function userNameProblem(name: string): string | undefined {
  if (name.length === 0 || name.length > LONGEST_NAME) return `must have 1 to ${LONGEST_NAME} characters`;
  if (!/^[\p{L}\p{N}_][\p{L}\p{M}\p{N}_.@+-]*$/u.test(name)) {
    return "may hold only letters, digits and _ . @ + -, and must start with a letter, a digit or _";
  }
  if (/^(mq\.|anonymous$)/i.test(name)) return "is kept for the broker's own use";
  return undefined;
}

const key = z.base64().refine((text) => Buffer.byteLength(text, "base64") === KEY_BYTES, `must be ${KEY_BYTES} bytes`);

const fileSchema = z.strictObject({
  version: z.literal(FORMAT_VERSION, `this Waybill reads only format ${FORMAT_VERSION}`),
  users: z.array(
    z.strictObject({
      name: z.string().refine((name) => !userNameProblem(name), {
        error: ({ input }) => `${quote(String(input))} ${userNameProblem(String(input))}`,
      }),
      groups: z.array(z.string()),
      scramSha256: z.strictObject({
        iterations: z.int().min(4096).max(MOST_ITERATIONS),
        salt: z.base64().min(1),
        storedKey: key,
        serverKey: key,
      }),
    }),
  ),
});

export function usersFilePath(directory: string): string {
  return join(directory, "users.json");
}

/** Undefined when there is no file, which means that there are no users. */
export async function readUsersText(path: string): Promise<string | undefined> {
  try {
    return new TextDecoder("utf-8").decode(await readFile(path));
  } catch (cause) {
    if (systemCode(cause) === "ENOENT") return undefined;
    const message = `Cannot read the users file ${quote(path)}: ${describeFileFailure(cause)}.`;
    throw new WaybillError("USERS_FILE_INVALID", `${message} Check its path, owner and permissions.`, { cause });
  }
}

export function parseUsers(text: string | undefined, path: string): Users {
  const users: Users = new Map();
  if (text === undefined) return users;
  let json: unknown;
  try {
    json = JSON.parse(text);
  } catch (error) {
    // Only the position is passed on, since the parser's own words may quote a key.
    const position = /at position (\d+)/.exec((error as Error).message)?.[1];
    const line = position ? ` at line ${text.slice(0, Number(position)).split("\n").length}` : "";
    throw brokenFile(path, `it is not valid JSON in UTF-8${line}`);
  }
  const result = fileSchema.safeParse(json);
  if (!result.success) {
    const issue = result.error.issues[0]!;
    throw brokenFile(path, printable(`${z.core.toDotPath(issue.path) || "top level"}: ${issue.message}`));
  }
  for (const user of result.data.users) {
    if (users.has(user.name)) throw brokenFile(path, `the user ${quote(user.name)} appears twice`);
    users.set(user.name, user);
  }
  return users;
}

export async function readUsers(directory: string): Promise<Users> {
  const path = usersFilePath(directory);
  return parseUsers(await readUsersText(path), path);
}

export function writeUsers(directory: string, users: Users): Promise<void> {
  const text = JSON.stringify({ version: FORMAT_VERSION, users: [...users.values()] }, undefined, 2);
  return writeFileAtomically(usersFilePath(directory), `${text}\n`);
}

function brokenFile(path: string, problem: string): WaybillError {
  return new WaybillError(
    "USERS_FILE_INVALID",
    `The users file ${quote(path)} is broken (${problem}). Mend it, or remove it and add the users again.`,
  );
}

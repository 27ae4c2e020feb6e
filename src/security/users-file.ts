// The format of `users.json`. A file with any fault is refused whole, so that damage never changes who gets in.

import { randomBytes } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { z } from "zod";
import { systemCode, WaybillError } from "../base/errors.ts";
import { describeFileFailure, writeFileAtomically } from "../base/files.ts";
import { FEWEST_ITERATIONS, KEY_BYTES, MOST_ITERATIONS } from "../base/scram.ts";
import { printable, quote } from "../base/text.ts";
import { folded } from "./authenticator.ts";
import { OPEN_MQ_HASH } from "./openmq-digest.ts";
import type { ScramVerifier } from "./verifier.ts";

export interface User {
  readonly name: string;
  readonly groups: readonly string[];
  readonly active: boolean;
  /** The common name of the client certificate that stands for this user. */
  readonly certificate?: string | undefined;
  readonly scramSha256?: ScramVerifier | undefined;
  /** The hash from Open MQ's `passwd` file, for an imported user until the password is changed. */
  readonly openMqHash?: string | undefined;
  /** The name or the password is one that Qpid JMS cannot put through SCRAM. */
  readonly needsPlain?: boolean | undefined;
}

/** By name, in its own letter case. */
export class Users extends Map<string, User> {
  /** Gives unknown names their salts. It is stored, since salts that changed at a restart would give those away. */
  secret = randomBytes(KEY_BYTES).toString("base64");
  readonly #names = new Map<string, string>();

  override set(name: string, user: User): this {
    this.#names.set(folded(name), name);
    return super.set(name, user);
  }

  alike(name: string): User | undefined {
    return this.get(this.#names.get(folded(name)) ?? name);
  }
}

const FORMAT_VERSION = 1;
const LONGEST_NAME = 128;

export function isReservedName(name: string): boolean {
  return /^(mq\.|anonymous$|\*$)/i.test(name);
}

/** Why no user may have this name, or undefined when one may. */
export function userNameProblem(name: string): string | undefined {
  return groupNameProblem(name) ?? (isReservedName(name) ? "is kept for the broker's own use" : undefined);
}

export function groupNameProblem(name: string): string | undefined {
  if (name.length === 0 || name.length > LONGEST_NAME) return `must have 1 to ${LONGEST_NAME} characters`;
  if (!/^[\p{L}\p{N}_][\p{L}\p{M}\p{N}_.@+-]*$/u.test(name)) {
    return "may hold only letters, digits and _ . @ + -, and must start with a letter, a digit or _";
  }
  return undefined;
}

const key = z.base64().refine((text) => Buffer.byteLength(text, "base64") === KEY_BYTES, `must be ${KEY_BYTES} bytes`);

const nameCheckedBy = (problemOf: typeof userNameProblem) =>
  z
    .string()
    .trim()
    .refine((name) => !problemOf(name), {
      error: ({ input }) => `${quote(String(input))} ${problemOf(String(input))}`,
    });

const fileSchema = z.strictObject({
  version: z.literal(FORMAT_VERSION, `this Waybill reads only format ${FORMAT_VERSION}`),
  secret: key.optional(),
  users: z.array(
    z.strictObject({
      name: nameCheckedBy(userNameProblem),
      groups: z.array(nameCheckedBy(groupNameProblem)),
      active: z.boolean().default(true),
      certificate: z.string().trim().min(1).optional(),
      scramSha256: z
        .strictObject({
          iterations: z.int().min(FEWEST_ITERATIONS).max(MOST_ITERATIONS),
          salt: z.base64().min(1),
          storedKey: key,
          serverKey: key,
        })
        .optional(),
      openMqHash: z.string().regex(OPEN_MQ_HASH, "must be a hash from Open MQ's passwd file").optional(),
      needsPlain: z.boolean().optional(),
    }),
  ),
});

export function usersFilePath(directory: string): string {
  return join(directory, "users.json");
}

/** Undefined when there is no file, which means that there are no users. */
export function readUsersText(path: string): string | undefined {
  try {
    return new TextDecoder("utf-8").decode(readFileSync(path));
  } catch (cause) {
    if (systemCode(cause) === "ENOENT") return undefined;
    const message = `Cannot read the users file ${quote(path)}: ${describeFileFailure(cause)}.`;
    throw new WaybillError("USERS_FILE_INVALID", `${message} Check its path, owner and permissions.`, { cause });
  }
}

export function parseUsers(text: string | undefined, path: string): Users {
  const users = new Users();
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
  users.secret = result.data.secret ?? users.secret;
  const certificates = new Set<string>();
  for (const user of result.data.users) {
    const { name, certificate } = user;
    if (users.alike(name)) throw brokenFile(path, `the user ${quote(name)} appears twice`);
    if (certificate && certificates.has(certificate))
      throw brokenFile(path, `the certificate ${quote(certificate)} appears twice`);
    if (certificate) certificates.add(certificate);
    users.set(user.name, user);
  }
  return users;
}

export function readUsers(directory: string): Users {
  const path = usersFilePath(directory);
  return parseUsers(readUsersText(path), path);
}

export function usersText(users: Users): string {
  return `${JSON.stringify({ version: FORMAT_VERSION, secret: users.secret, users: [...users.values()] }, undefined, 2)}\n`;
}

export function writeUsers(directory: string, users: Users): Promise<void> {
  return writeFileAtomically(usersFilePath(directory), usersText(users));
}

function brokenFile(path: string, problem: string): WaybillError {
  return new WaybillError(
    "USERS_FILE_INVALID",
    `The users file ${quote(path)} is broken (${problem}). Mend it, or remove it and add the users again.`,
  );
}

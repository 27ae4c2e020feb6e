// What differs between the shared files: how each is checked, locked, and merged when two nodes have changed it.

import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { WaybillError } from "../../base/errors.ts";
import { nameKey } from "../../directory/place.ts";
import { parseAccessFile } from "../../security/access-file.ts";
import { folded } from "../../security/authenticator.ts";
import { withUsersLocked } from "../../security/user-edits.ts";
import { parseUsers, Users, usersText } from "../../security/users-file.ts";
import { lockFile } from "../../store/file-lock.ts";
import type { SHARED_FILES } from "./names.ts";

const LOCK_WAIT_MS = 30_000;

export interface Versions {
  /** What both had before. Undefined if there was no file. */
  readonly base: string | undefined;
  readonly ours: string;
  readonly theirs: string;
}

export interface FileKind {
  /** Throws what is wrong with it. */
  check(text: string, path: string): unknown;
  /** Undefined if both have changed the same thing. */
  merge(versions: Versions, path: string): string | undefined | Promise<string | undefined>;
  /** Keeps out the commands that edit it. */
  locked<Result>(directory: string, work: () => Promise<Result>): Promise<Result>;
}

export const KINDS: Record<(typeof SHARED_FILES)[number], FileKind> = {
  "users.json": { check: parseUsers, merge: mergeUsers, locked: withUsersLocked },
  // A rule means something only among the others, so two sets of them are never mixed.
  "accesscontrol.properties": { check: parseAccessFile, merge: () => undefined, locked: (_, work) => work() },
  "objects.yaml": { check: parseObjects, merge: mergeObjects, locked: withObjectsLocked },
};

function mergeUsers({ base, ours, theirs }: Versions, path: string): string | undefined {
  const byName = (users: Users) => new Map(Array.from(users.values(), (user) => [folded(user.name), user]));
  const standing = parseUsers(theirs, path);
  const all = byName(standing);
  const changes = changesOf(byName(parseUsers(base, path)), byName(parseUsers(ours, path)), all);
  if (changes === undefined) return undefined;
  const merged = new Users();
  merged.secret = standing.secret;
  for (const user of new Map([...all, ...changes]).values()) if (user !== undefined) merged.set(user.name, user);
  return usersText(merged);
}

async function parseObjects(text: string, path: string) {
  const { ObjectsFile } = await import("../../directory/objects-file.ts");
  const file = new ObjectsFile(text, path);
  const objects = file
    .entries()
    .map(({ name, fields }) => ({ name, attributes: new Map(fields.map(({ key, text }) => [key, text])) }));
  return { file, byName: new Map(objects.map((object) => [nameKey(object.name), object])) };
}

async function mergeObjects({ base = "", ours, theirs }: Versions, path: string): Promise<string | undefined> {
  const [before, here, there] = await Promise.all([
    parseObjects(base, path),
    parseObjects(ours, path),
    parseObjects(theirs, path),
  ]);
  const changes = changesOf(before.byName, here.byName, there.byName);
  if (changes === undefined) return undefined;
  return there.file.textWith(
    new Map(Array.from(changes, ([key, object]) => [object?.name ?? key, object?.attributes])),
  );
}

async function withObjectsLocked<Result>(directory: string, work: () => Promise<Result>): Promise<Result> {
  const lock = await lockFile(join(directory, "objects.yaml.lock"), LOCK_WAIT_MS);
  if (!lock) throw new WaybillError("DATA_DIRECTORY_LOCKED", "Another command is changing the objects. Try again.");
  return work().finally(() => lock.close());
}

/** What we have changed and they lack, with undefined for a removal. Undefined if they changed any of it otherwise. */
function changesOf<Entry>(base: Map<string, Entry>, ours: Map<string, Entry>, theirs: Map<string, Entry>) {
  const changes = new Map<string, Entry | undefined>();
  for (const key of new Set([...base.keys(), ...ours.keys()])) {
    const [before, here, there] = [base.get(key), ours.get(key), theirs.get(key)];
    if (isDeepStrictEqual(here, before) || isDeepStrictEqual(here, there)) continue;
    if (!isDeepStrictEqual(there, before)) return undefined;
    changes.set(key, here);
  }
  return changes;
}

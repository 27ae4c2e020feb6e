// Foreign objects: a local name that stands for an object in another directory, which a local `server` entry describes.

import { WaybillError } from "../base/errors.ts";
import { quote } from "../base/text.ts";
import { keyMeantBy } from "./attributes.ts";
import { define, withChanges } from "./definition.ts";
import { readPem } from "./objects.ts";
import { placeAt } from "./open-place.ts";
import { type Entry, type Field, invalidObject, MOST_HOPS, type Place, required } from "./place.ts";

/** Applies the start-up overrides that are meant for an entry. */
export type Adjust = (entry: Entry) => Entry;

/** The factory or destination that a name stands for, under that name. `hops` counts the directories before this one. */
export async function resolveName(place: Place, name: string, hops: number, adjust?: Adjust): Promise<Entry> {
  const entry = required(place, name, await place.read(name, hops));
  const { type, attributes } = define(entry);
  if (type === "server") {
    throw invalidObject(entry.origin, `${quote(name)} is a foreign server. Look up one of its foreign objects.`);
  }
  if (type !== "foreign") return entry;
  if (hops >= MOST_HOPS) {
    const problem = `${quote(name)} is reached through over ${MOST_HOPS} foreign servers, which probably form a circle.`;
    throw new WaybillError("LIMIT_EXCEEDED", `${problem} Check their URLs.`);
  }
  const { server, remoteName = entry.name } = attributes as Record<string, string>;
  try {
    const remote = await resolveName(await placeOfServer(place, server!, adjust), remoteName, hops + 1);
    return underLocalName(entry, remote);
  } catch (cause) {
    if (!(cause instanceof WaybillError) || cause.code === "LIMIT_EXCEEDED") throw cause;
    const way = `${quote(entry.name)} stands for ${quote(remoteName)} on the foreign server ${quote(server!)}.`;
    throw new WaybillError(cause.code, `${way} ${cause.message}`, { cause });
  }
}

async function placeOfServer(place: Place, name: string, adjust: Adjust = (entry) => entry): Promise<Place> {
  const entry = required(place, name, await place.read(name));
  const { type, attributes } = define(adjust(entry));
  if (type !== "server") throw invalidObject(entry.origin, `${quote(name)} is a ${type}, not a server. Name a server.`);
  const { url, contextFactory, user, password } = attributes as Record<string, string>;
  const [ca, cert, key] = await Promise.all(
    ["ca", "cert", "key"].map((which) => readPem(name, attributes, which, place.folder)),
  );
  return placeAt(url!, {
    folder: place.folder,
    contextFactory,
    ldap: { bindDn: user, password, ca },
    broker: { user, password, ca, cert, key },
  });
}

function underLocalName(local: Entry, remote: Entry): Entry {
  const isAmong = (keys: string[]) => (field: Field) => keys.includes(keyMeantBy(field.key));
  const { type, readOnly } = define(remote);
  const own = local.fields.filter((field) => !isAmong(["type", "server", "remotename"])(field));
  const login = own.find(isAmong(["user", "password", "passwordgroups"]));
  if (login && type !== "factory") {
    throw invalidObject(login.origin, `it is a ${type}, so it takes no ${login.key}. Remove that.`);
  }
  // Whom to give a password is decided here, and one user's password is of no use with another's name.
  const dropped = ["passwordgroups", ...(own.some(isAmong(["user"])) ? ["password"] : [])];
  const fields = remote.fields.filter((field) => !isAmong(dropped)(field));
  return withChanges({ ...local, fields }, readOnly ? own.filter((field) => !isAmong(["readonly"])(field)) : own);
}

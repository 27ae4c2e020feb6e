// Users and administered objects, which live in files of the data directory.

import { join } from "node:path";
import { WaybillError } from "../../base/errors.ts";
import { quote } from "../../base/text.ts";
import { attributesOf } from "../../directory/attributes.ts";
import { type Directory, openDirectory } from "../../directory/index.ts";
import { addUser, changeUser, existingUser, removeUser } from "../../security/user-edits.ts";
import { readUsers, type User } from "../../security/users-file.ts";
import type { Call, HandlersOf } from "../host.ts";
import { pageOf, searchFor } from "../paging.ts";

export const fileHandlers: HandlersOf<"user" | "object"> = {
  "user.list": (input, call) => pageByName(call, readUsers(directoryOf(call)).values(), input, describeUser),

  async "user.add"({ name, ...details }, call) {
    if (details.password === undefined && !details.certificate) {
      throw new WaybillError("USAGE", "A user needs a way to log in. Give a password or a certificate.");
    }
    return { done: `Added the user ${quote(name)}.`, ...describeUser(await addUser(directoryOf(call), name, details)) };
  },

  async "user.update"({ name, ...change }, call) {
    const user = await changeUser(directoryOf(call), name, change);
    return { done: `Changed the user ${quote(name)}.`, ...describeUser(user) };
  },

  "user.remove"({ name }, call) {
    existingUser(readUsers(directoryOf(call)), name);
    return {
      warning: () => `This removes the user ${quote(name)}, and disconnects its clients.`,
      async run() {
        await removeUser(directoryOf(call), name);
        return { done: `Removed the user ${quote(name)}.` };
      },
    };
  },

  "object.list": async (input, call) => pageByName(call, await objectsOf(call).list(), input, (object) => object),
  "object.show": ({ name }, call) => objectsOf(call).describe(name),
  "object.attributes": ({ type }) => ({ items: attributesOf(type) }),

  async "object.add"({ type, name, attributes }, call) {
    await objectsOf(call).add(name, { ...attributes, type });
    return { done: `Added the ${type} ${quote(name)}.` };
  },

  async "object.update"({ name, attributes, unset, force }, call) {
    const removals = Object.fromEntries(unset.map((key) => [key, null]));
    await objectsOf(call).update(name, { ...removals, ...attributes }, { force });
    return { done: `Updated the object ${quote(name)}.` };
  },

  "object.remove": ({ name, force }, call) => ({
    warning: () => `This removes the object ${quote(name)}. Clients that look it up will fail.`,
    async run() {
      await objectsOf(call).remove(name, { force });
      return { done: `Removed the object ${quote(name)}.` };
    },
  }),
};

function pageByName<Source extends { readonly name: string }, Item>(
  { router }: Call,
  sources: Iterable<Source>,
  input: { limit: number; after?: string; search?: string },
  describe: (source: Source) => Item,
) {
  const matches = searchFor(input.search);
  return pageOf(router.clock, sources, input, {
    keyOf: ({ name }) => (matches(name) ? [0, name] : undefined),
    describe,
  });
}

function describeUser({ name, groups, active, certificate }: User) {
  return { name, groups: [...groups], active, certificate };
}

function objectsOf(call: Call): Directory {
  return openDirectory(join(directoryOf(call), "objects.yaml"), { env: {} });
}

function directoryOf({ directory }: Call): string {
  if (directory !== undefined) return directory;
  throw new WaybillError("NOT_SUPPORTED", "A broker in memory has no users file or objects. Give it a data directory.");
}

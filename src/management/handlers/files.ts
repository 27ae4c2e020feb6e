// Users, who live in a file of the data directory.

import { WaybillError } from "../../base/errors.ts";
import { quote } from "../../base/text.ts";
import { addUser, changeUser, existingUser, removeUser } from "../../security/user-edits.ts";
import { readUsers, type User } from "../../security/users-file.ts";
import type { Call, HandlersOf } from "../host.ts";
import { pageByName } from "../paging.ts";

export const fileHandlers: HandlersOf<"user"> = {
  "user.list": (input, call) =>
    pageByName(call.router.clock, readUsers(directoryOf(call)).values(), input, describeUser),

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
};

function describeUser({ name, groups, active, certificate }: User) {
  return { name, groups: [...groups], active, certificate };
}

export function directoryOf({ directory }: Pick<Call, "directory">): string {
  if (directory !== undefined) return directory;
  throw new WaybillError("NOT_SUPPORTED", "A broker in memory has no users file or objects. Give it a data directory.");
}

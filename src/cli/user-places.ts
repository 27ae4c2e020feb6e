// Where `waybill user` makes its changes: in the users file of a data directory, or through a broker's admin service.

import { resolve } from "node:path";
import { quote } from "../base/text.ts";
import { allItems } from "../management/table/all-items.ts";
import type { OperationName } from "../management/table/index.ts";
import {
  addUser,
  changeUser,
  checkNewName,
  existingUser,
  removeUser,
  type UserChange,
} from "../security/user-edits.ts";
import { readUsers, type User } from "../security/users-file.ts";
import { manageAt } from "./admin-client.ts";
import { type CommonOptions, dataDirectoryOf } from "./common-options.ts";
import { type AdminAddress, adminUrlOf, findAdmin, runningNode } from "./find-admin.ts";
import { auditLocally } from "./local-audit.ts";

export interface UserPlace {
  readonly label: string;
  /** Refuses a bad name, where it can, before anyone types a password for it. */
  check(name: string, isNew: boolean): void;
  list(): Promise<User[]>;
  add(name: string, details: UserChange): Promise<User>;
  change(name: string, change: UserChange): Promise<User>;
  remove(name: string): Promise<void>;
}

export async function userPlaceOf(options: CommonOptions): Promise<UserPlace> {
  if (adminUrlOf(options) !== undefined) return at(await findAdmin(options));
  const directory = dataDirectoryOf(options);
  const node = await runningNode(directory);
  return node === undefined
    ? inDirectory(directory)
    : { ...at(node), label: "the cluster", check: inDirectory(directory).check };
}

function inDirectory(directory: string): UserPlace {
  const audited = async <T>(operation: OperationName, input: { name: string }, did: string, edit: Promise<T>) => {
    const result = await edit;
    await auditLocally(directory, operation, input, "done", `${did} the user ${quote(input.name)}.`);
    return result;
  };
  return {
    label: quote(resolve(directory)),
    check: (name, isNew) => void (isNew ? checkNewName : existingUser)(readUsers(directory), name),
    list: async () => [...readUsers(directory).values()],
    add: (name, details) => audited("user.add", { name, ...details }, "Added", addUser(directory, name, details)),
    change: (name, change) =>
      audited("user.update", { name, ...change }, "Changed", changeUser(directory, name, change)),
    remove: (name) => audited("user.remove", { name }, "Removed", removeUser(directory, name)),
  };
}

function at(admin: AdminAddress): UserPlace {
  const manage = manageAt(admin);
  return {
    label: admin.url.origin,
    check() {},
    list: () => allItems((page) => manage("user.list", page)),
    add: (name, details) => manage("user.add", { name, ...details }),
    change: (name, change) => manage("user.update", { name, ...change }),
    remove: async (name) => void (await manage("user.remove", { name, confirm: true })),
  };
}

// The administered objects in a broker's data directory, reached through its admin service.

import { WaybillError } from "../base/errors.ts";
import type { Directory } from "../directory/index.ts";
import { allItems, manageAt } from "./admin-client.ts";
import type { AdminAddress } from "./find-admin.ts";

export type ObjectPlace = Pick<Directory, "label" | "list" | "describe" | "add" | "update" | "remove">;

export function objectsAt(admin: AdminAddress): ObjectPlace {
  const manage = manageAt(admin);
  const refusePasswords = (shown?: { readonly passwords?: boolean }): void => {
    if (shown?.passwords) throw new WaybillError("USAGE", "A broker gives out no passwords. Run this on its host.");
  };
  return {
    label: admin.url.origin,
    async list(shown) {
      refusePasswords(shown);
      return allItems((after) => manage("object.list", { after }));
    },
    async describe(name, shown) {
      refusePasswords(shown);
      return manage("object.show", { name });
    },
    async add(name, { type, ...attributes }) {
      await manage("object.add", { type, name, attributes: attributes as Record<string, string> });
    },
    async update(name, changes, options) {
      const unset = Object.keys(changes).filter((key) => changes[key] === null);
      const attributes = Object.fromEntries(Object.entries(changes).filter(([, value]) => value !== null));
      await manage("object.update", {
        name,
        attributes: attributes as Record<string, string>,
        unset,
        force: options?.force,
      });
    },
    async remove(name, options) {
      await manage("object.remove", { name, force: options?.force, confirm: true });
    },
  };
}

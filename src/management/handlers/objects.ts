// Administered objects. These need no broker, so the command line also runs them itself, on any place of look-up.

import type { Clock } from "../../base/clock.ts";
import { messageOf, WaybillError } from "../../base/errors.ts";
import { quote } from "../../base/text.ts";
import { attributesOf } from "../../directory/attributes.ts";
import type { Definition, Directory } from "../../directory/index.ts";
import type { HandlersOf } from "../host.ts";
import { pageByName } from "../paging.ts";

export interface ObjectsHost {
  open(): Directory;
  readonly clock: Clock;
  /** Only to one who could as well read the place itself. */
  readonly givesPasswords: boolean;
}

export function objectHandlers({ open, clock, givesPasswords }: ObjectsHost): HandlersOf<"object"> {
  const shown = (passwords: boolean | undefined) => {
    if (givesPasswords || !passwords) return { passwords };
    throw new WaybillError("USAGE", "A broker gives out no passwords. Run this on its host.");
  };
  return {
    "object.list": async (input) =>
      pageByName(clock, await open().list(), input, (object) => ({ ...object, standsFor: meaningOf(object) })),
    "object.show": ({ name, showPasswords }) => open().describe(name, shown(showPasswords)),
    "object.lookup": ({ name, showPasswords }) => open().resolve(name, shown(showPasswords)),
    "object.attributes": ({ type }) => ({ items: attributesOf(type) }),
    "object.export": ({ names, showPasswords }) => exportForJava(open(), names, shown(showPasswords)),

    async "object.add"({ type, name, attributes }) {
      const directory = open();
      await directory.add(name, { ...attributes, type });
      return {
        done: `Added the ${type === "foreign" ? "foreign object" : type} ${quote(name)} to ${directory.label}.`,
      };
    },

    async "object.update"({ name, attributes, unset, force }) {
      const changes = { ...Object.fromEntries(unset.map((key) => [key, null])), ...attributes };
      if (Object.keys(changes).length === 0) {
        throw new WaybillError("USAGE", "There is nothing to change. Give an attribute to set or to unset.");
      }
      await open().update(name, changes, { force });
      return { done: `Updated the object ${quote(name)}.` };
    },

    "object.remove": ({ name, force }) => ({
      warning: () => `This removes the object ${quote(name)}. Clients that look it up will fail.`,
      async run() {
        await open().remove(name, { force });
        return { done: `Removed the object ${quote(name)}.` };
      },
    }),
  };
}

function meaningOf({ name, attributes, problem }: Definition): string {
  const { urls, url, server, remoteName = name } = attributes;
  return problem ?? (server ? `${remoteName} on ${server}` : String(urls ?? url ?? attributes.name));
}

async function exportForJava(directory: Directory, names: readonly string[], shown: { passwords?: boolean }) {
  const wanted: Definition[] = names.length === 0 ? await directory.list(shown) : [];
  for (const name of names) wanted.push(await directory.describe(name, shown));
  const definitions: Definition[] = [];
  const leftOut: string[] = [];
  for (const object of wanted.filter(({ type }) => type !== "server")) {
    try {
      definitions.push(
        object.type === "foreign" || object.problem ? await directory.resolve(object.name, shown) : object,
      );
    } catch (error) {
      // What has no AMQP form never will, but a server that is down must not yield a file with holes in it.
      if (names.length > 0 || (error as WaybillError).code !== "NOT_SUPPORTED") throw error;
      leftOut.push(`Left out: ${messageOf(error)}`);
    }
  }
  if (definitions.length === 0) {
    const problem = [`There are no objects to export in ${directory.label}.`, ...leftOut].join(" ");
    throw new WaybillError("NOT_FOUND", `${problem} Check the place, or add some.`);
  }
  const { text, notes } = (await import("../../directory/jndi-properties.ts")).toJndiProperties(definitions);
  return { text, notes: [...notes, ...leftOut] };
}

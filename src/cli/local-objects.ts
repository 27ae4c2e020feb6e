// Runs the operations on objects without a broker. A change to a broker's own objects goes into its audit log.

import { existsSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { SystemClock } from "../base/clock.ts";
import { messageOf, WaybillError } from "../base/errors.ts";
import { openDirectory } from "../directory/index.ts";
import { objectsFileIn } from "../directory/place.ts";
import { objectHandlers } from "../management/handlers/objects.ts";
import type { Plan } from "../management/host.ts";
import { checkInput } from "../management/table/check-input.ts";
import { type Manage, operations } from "../management/table/index.ts";
import { authoritiesFromEnvironment } from "../security/named-files.ts";
import { JOURNAL } from "../store/data-directory.ts";
import { type CommonOptions, dataDirectoryOf } from "./common-options.ts";
import { runningNode } from "./find-admin.ts";
import { readNamedFile } from "./input.ts";
import { auditLocally } from "./local-audit.ts";

export interface PlaceOptions extends CommonOptions {
  readonly objects?: string | undefined;
  readonly ldapBindDn?: string;
  readonly ldapCa?: string;
}

type Done = { readonly done: string };

export async function manageHere(options: PlaceOptions): Promise<Manage> {
  const place = options.objects ?? objectsFileIn(dataDirectoryOf(options));
  const ldap = { bindDn: options.ldapBindDn, ca: options.ldapCa && (await readNamedFile(options.ldapCa)) };
  const broker = { ca: authoritiesFromEnvironment() };
  const open = () => openDirectory(place, { ldap, broker });
  const handlers: object = objectHandlers({ open, clock: new SystemClock(), givesPasswords: true });

  return async (name, given) => {
    const input = checkInput(name, given);
    const handle = async () => (handlers as Record<string, (input: object) => unknown>)[name]!(input);
    const { effect } = operations[name];
    if (effect === "read") return handle() as never;
    const owner = brokerThatOwns(place, options);
    const node = owner === undefined ? undefined : await runningNode(owner);
    if (node !== undefined) return (await import("./admin-client.ts")).manageAt(node)(name, given);
    const plan = effect === "destroy" ? ((await handle()) as Plan<Done>) : undefined;
    if (plan && !input.confirm) throw new WaybillError("CONFIRMATION_NEEDED", await plan.warning());
    const audit = async (outcome: "done" | "failed", result: string) => {
      if (owner !== undefined) await auditLocally(owner, name, input, outcome, result);
    };
    try {
      const output = (await (plan?.run() ?? handle())) as Done;
      await audit("done", output.done);
      return output as never;
    } catch (error) {
      await audit("failed", messageOf(error));
      throw error;
    }
  };
}

/** The data directory whose `objects.yaml` this is, however it was named. */
function brokerThatOwns(place: string, options: CommonOptions): string | undefined {
  const path = resolve(/^file:\/(\/\/|[^/])/i.test(place) ? fileURLToPath(place) : place);
  const folder = dirname(path);
  const isData = folder === resolve(dataDirectoryOf(options)) || existsSync(join(folder, JOURNAL));
  return isData && path === objectsFileIn(folder) ? folder : undefined;
}

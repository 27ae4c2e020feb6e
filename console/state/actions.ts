// Runs the operations that change something. The broker says which must be confirmed, and in what words.

import { messageOf, WaybillError } from "../../src/base/errors.ts";
import { confirm } from "../dialogs/confirm.tsx";
import { notify } from "../parts/notices.tsx";
import { hasCode, type InputOf, manage, type OperationName, type OutputOf } from "./api.ts";
import { refreshAll } from "./query.ts";

export type ChangeName = { [N in OperationName]: OutputOf<N> extends { done: string } ? N : never }[OperationName];

const IN_DOUBT = "The broker did not answer, so the change may or may not have been made. Its audit log will say.";

/** For forms, which show a failure themselves. Undefined if the operator thought better of it. */
export async function change<Name extends ChangeName>(
  name: Name,
  input: InputOf<Name>,
  linkOf?: (output: OutputOf<Name>) => { href: string; label: string },
): Promise<OutputOf<Name> | undefined> {
  try {
    const output = await manage(name, input).catch(async (error) => {
      if (!hasCode(error, "CONFIRMATION_NEEDED")) throw error;
      const isWanted = await confirm(name.split(".")[1]!, messageOf(error));
      return isWanted ? manage(name, { ...input, confirm: true }) : undefined;
    });
    if (output === undefined) return undefined;
    const { done, left } = output as { done: string; left?: number };
    notify({ tone: left ? "warn" : "good", text: done, link: linkOf?.(output) });
    refreshAll();
    return output;
  } catch (error) {
    throw hasCode(error, "CONNECTION_FAILED") ? new WaybillError("CONNECTION_LOST", IN_DOUBT) : error;
  }
}

/** For buttons. Resolves to whether it was done. */
export async function act<Name extends ChangeName>(name: Name, input: InputOf<Name>): Promise<boolean> {
  try {
    return (await change(name, input)) !== undefined;
  } catch (error) {
    if (!hasCode(error, "LOGIN_REFUSED")) notify({ tone: "bad", text: messageOf(error) });
    refreshAll();
    return false;
  }
}

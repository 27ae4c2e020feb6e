// The users of Open MQ's `passwd` file. They keep their hashes, and so their passwords.

import { quote } from "../../../base/text.ts";
import { ADMIN_GROUP, folded } from "../../../security/authenticator.ts";
import { OPEN_MQ_HASH, openMqHash } from "../../../security/openmq-digest.ts";
import { groupNameProblem, userNameProblem } from "../../../security/users-file.ts";
import type { Plan } from "../plan.ts";
import { checkDecoded, readSourceText, sourceError } from "../source-file.ts";
import type { Instance } from "./instance.ts";

/** Every Open MQ starts with these, and their passwords are their names. */
const PRESET = ["admin", "guest"];

export interface UserOptions {
  readonly keepAccess: boolean;
  /** Whether the access file let one who is outside the group `admin` use imqcmd. */
  mayManage(name: string, groups: readonly string[]): boolean;
}

export function importUsers(plan: Plan, instance: Instance, { keepAccess, mayManage }: UserOptions): void {
  const prefix = "imq.user_repository.file";
  const { name: file, path } = instance.fileNamedBy(`${prefix}.dirpath`, `${prefix}.filename`, "passwd");
  const users = path === undefined ? [] : readPasswd(path);
  if (users.length === 0) {
    plan.add("refused", "Every user", `etc/${file} is missing or empty. Add them with \`waybill user add\`.`);
    return;
  }
  const taken = new Map<string, string>();
  for (const { name, hash, groups: written, active } of users) {
    const subject = `user ${name}`;
    const groups = written.filter((group) => group === ADMIN_GROUP || folded(group) !== ADMIN_GROUP);
    if (groups.length < written.length)
      plan.add("changed", subject, "Its group differs from admin only in letter case, and so was left out.");
    const rival = taken.get(folded(name));
    const groupProblem = groups.map(groupNameProblem).find(Boolean);
    const problem = rival ? `differs from ${quote(rival)} only in letter case` : userNameProblem(name);
    const isPreset = PRESET.includes(name) && hash === openMqHash(name, name);
    if (problem ?? groupProblem) {
      plan.add(
        "refused",
        subject,
        `Its ${problem ? "name" : "group"} ${problem ?? groupProblem}. Add it anew with \`waybill user add\`.`,
      );
    } else if (isPreset && !keepAccess) {
      const also = name === "guest" ? ", and so are clients that give no login" : "";
      plan.add("changed", subject, "It had Open MQ's preset password, and was not imported.");
      const remedy = `Run \`waybill user add ${name}${groups.includes(ADMIN_GROUP) ? " --admin" : ""}\``;
      if (active)
        plan.add("refused", subject, `Its preset password is refused${also}. ${remedy}, or use --keep-access.`);
    } else {
      taken.set(folded(name), name);
      const managed = !groups.includes(ADMIN_GROUP) && mayManage(name, written);
      plan.users.push({
        name,
        groups: managed && keepAccess ? [...groups, ADMIN_GROUP] : groups,
        active,
        openMqHash: hash,
      });
      plan.add(
        "carried",
        subject,
        `${active ? "active" : "inactive"}, in ${groups.join(", ") || "no group"}, with the old password`,
      );
      if (isPreset && active) plan.add("warnings", subject, "It has Open MQ's preset password, which everyone knows.");
      if (managed && keepAccess)
        plan.add("warnings", subject, "It could use imqcmd, and so is now in the group admin.");
      else if (managed)
        plan.add("refused", subject, "imqcmd now takes only the group admin; --keep-access adds it to that.");
    }
  }
}

/** As in Open MQ, a later line for a name replaces an earlier one. */
function readPasswd(path: string) {
  const lines = readSourceText(path).split(/\r\n?|\n/);
  const users = lines.flatMap((text, index) => {
    if (/^\s*(#|$)/.test(text)) return [];
    const fields = checkDecoded(text, path, index + 1)
      .split(":")
      .map((field) => field.trim());
    const [name = "", hash = "", groups = "", active = ""] = fields;
    if (fields.length !== 4 || !OPEN_MQ_HASH.test(hash.toLowerCase()) || !/^[01]$/.test(active)) {
      throw sourceError(
        path,
        index + 1,
        "this is not name:hash:group:1 or name:hash:group:0. Mend or remove the line.",
      );
    }
    return [{ name, hash: hash.toLowerCase(), groups: groups.split(/[\s,]+/).filter(Boolean), active: active === "1" }];
  });
  return [...new Map(users.map((user) => [user.name, user])).values()];
}

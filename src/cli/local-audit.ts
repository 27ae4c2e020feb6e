// Records a change that a command made to a data directory's files itself, as the broker records those made through it.

import { userInfo } from "node:os";
import { auditedInput, openAuditLog } from "../management/audit-log.ts";
import type { OperationName } from "../management/table/index.ts";

export async function auditLocally(
  directory: string,
  operation: OperationName,
  input: Record<string, unknown>,
  outcome: "done" | "failed",
  result: string,
): Promise<void> {
  const entry = { time: Date.now(), user: systemUser(), peer: "the broker's host", operation, outcome, result };
  try {
    await openAuditLog(directory).append({ ...entry, input: auditedInput(operation, input) });
  } catch {
    if (outcome === "done") process.stderr.write("waybill: The change was made, but audit.log could not be written.\n");
  }
}

/** A container's user may have no name. */
function systemUser(): string {
  try {
    return userInfo().username;
  } catch {
    return `uid ${process.getuid?.()}`;
  }
}

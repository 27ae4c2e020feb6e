// `waybill import openmq --from`: runs a migration between two running brokers, and shows how the counts reconcile.

import { WaybillError } from "../base/errors.ts";
import { counted } from "../base/text.ts";
import { parseSource } from "../config/import/live/address.ts";
import { Migration } from "../config/import/live/migration.ts";
import { RUN_AGAIN } from "../config/import/live/source-connection.ts";
import { passwordIn } from "../config/import/openmq/secrets.ts";
import { authoritiesFromEnvironment } from "../security/named-files.ts";
import { manageAt } from "./admin-client.ts";
import { type CommonOptions, dataDirectoryOf, urlOf } from "./common-options.ts";
import { findAdmin } from "./find-admin.ts";
import { findBroker } from "./find-broker.ts";
import { answer, table } from "./output.ts";
import { withProgress } from "./progress.ts";
import { withConnection } from "./with-connection.ts";

export interface LiveOptions extends CommonOptions {
  readonly from: string;
  readonly passfile?: string;
  readonly dryRun?: boolean | undefined;
}

/** Only one connection may have it, so two imports cannot run at once. */
const CLIENT_ID = "waybill.import";

export async function importLive(options: LiveOptions): Promise<void> {
  const password = options.passfile && passwordIn(options.passfile, "imq.imqcmd.password");
  const source = parseSource(options.from, password, authoritiesFromEnvironment());
  const migration = new Migration(source);
  if (options.dryRun) return migration.run().then(() => show(options, migration));
  // Both ways in must lead to the same broker, whatever WAYBILL_ADMIN_URL says.
  const url = urlOf(options);
  const broker = await findBroker(options);
  const manage = manageAt(await findAdmin(url === undefined ? { data: dataDirectoryOf(options) } : { url }));
  await withConnection({ ...broker, clientId: CLIENT_ID, reconnectAttempts: 0 }, (connection) =>
    withProgress(
      "Moved",
      () => ({ messages: migration.moved }),
      () => migration.run({ connection, manage }),
    ),
  ).catch((error) => {
    if (!(error instanceof WaybillError)) throw error;
    if (error.code === "CLIENT_ID_IN_USE")
      throw new WaybillError("IN_USE", "Another import is running. Wait until it ends.");
    if (migration.moved === 0 || error.message.includes(RUN_AGAIN)) throw error;
    throw new WaybillError(error.code, `${error.message} ${RUN_AGAIN}`, { cause: error });
  });
  await show(options, migration);
  if (!migration.isComplete)
    throw new WaybillError("INCOMPLETE", `Not all has come over. Mend what was left behind. ${RUN_AGAIN}`);
}

function show(options: LiveOptions, migration: Migration): Promise<void> {
  const { findings, isComplete, moved } = migration;
  const counts = [...migration.counts.values()];
  const { dryRun = false } = options;
  const columns = dryRun ? (["found"] as const) : (["found", "moved", "earlier", "gone", "left", "inWaybill"] as const);
  const titles = {
    found: "IN OPEN MQ",
    moved: "MOVED",
    earlier: "MOVED EARLIER",
    gone: "EXPIRED",
    left: "LEFT",
    inWaybill: "IN WAYBILL",
  };
  const rows = counts.map((count) => [count.place, ...columns.map((column) => String(count[column] ?? ""))]);
  const end = dryRun
    ? "Nothing was changed."
    : `Moved ${counted(moved, "message")}.${isComplete ? " Open MQ has none left." : ""}`;
  const lines = [
    ...findings.lines(),
    ...table([["PLACE", ...columns.map((column) => titles[column])], ...rows]),
    "",
    end,
  ];
  return answer(options, { ...findings.byHeading, counts, complete: isComplete && !dryRun, dryRun }, lines);
}

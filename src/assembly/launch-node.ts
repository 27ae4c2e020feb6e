// Gives a node of a cluster its real database, files and sockets. Only a node loads this.

import { rm } from "node:fs/promises";
import { join, resolve } from "node:path";
import { WaybillError } from "../base/errors.ts";
import { isLoopback } from "../base/host-and-port.ts";
import { quote } from "../base/text.ts";
import { PostgresDatabase } from "../cluster/database/postgres-database.ts";
import { LinkSockets } from "../cluster/link/sockets.ts";
import { openFileSite } from "../cluster/node/file-site.ts";
import type { Shard } from "../cluster/node/records.ts";
import type { Site } from "../cluster/node/shard-keeper.ts";
import { nodeName } from "../config/cluster-settings.ts";
import type { Settings } from "../config/settings.ts";
import { noteStoreElsewhere, refuseStoreInFiles } from "../store/data-directory.ts";
import { systemDisk } from "../store/disk.ts";
import { FileLog } from "../store/file-log.ts";
import { Database } from "../store/postgres/database.ts";
import { PostgresLog } from "../store/postgres/postgres-log.ts";
import { prepareSchema } from "../store/postgres/schema.ts";
import { assembleNode, type NodeCore } from "./node.ts";
import type { World } from "./world.ts";

const SPILLS = "spills";
const OWN_SHARDS = "shards";

export async function launchNode(settings: Settings, world: World, directory: string | undefined): Promise<NodeCore> {
  const { cluster } = settings;
  if (directory === undefined) throw invalid("A node of a cluster needs a data directory. Give it one.");
  if (settings.store.url !== undefined) throw invalid("--cluster and --store contradict each other. Remove --store.");
  const name = cluster.node ?? world.hostName.toLowerCase();
  if (!nodeName.accepts(name)) throw invalid(`The host's name ${quote(name)} cannot name a node. Add --node NAME.`);
  refuseStoreInFiles(directory);

  const database = new Database(cluster.url!);
  const connection = await database.connect(`start ${name}`);
  const towardsDatabase = connection.localAddress;
  await prepareSchema(connection, "cluster", world.logger).finally(() => connection.close());
  await noteStoreElsewhere(directory, database.place);
  await rm(join(directory, SPILLS), { recursive: true, force: true });

  const { host } = cluster;
  if (host === "127.0.0.1" && !isLoopback(towardsDatabase)) {
    world.logger.warn(
      { event: "node.unreachable" },
      `Nodes on other machines cannot reach this one. Add --set cluster.host=${towardsDatabase}.`,
    );
  }
  // "Every address" is none that a peer could dial.
  const advertised = cluster.advertisedHost ?? (host === "0.0.0.0" || host === "::" ? towardsDatabase : host);
  return assembleNode(settings, {
    ...world,
    name,
    database: new PostgresDatabase(database, name),
    hasSharedFiles: cluster.sharedDirectory !== undefined,
    network: await LinkSockets.listen(host, cluster.port, { host: advertised, port: cluster.advertisedPort }),
    openSite: (shard) => openSite(shard, { ...world, settings, database, directory }),
  });
}

interface SiteOptions extends World {
  readonly settings: Settings;
  readonly database: Database;
  readonly directory: string;
}

async function openSite(shard: Shard, options: SiteOptions): Promise<Site> {
  const { name, epoch, placement } = shard;
  const { directory, settings } = options;
  const { acceptOlderJournal, sharedDirectory, beforeOpen, afterClose } = settings.cluster;
  // Its own for each opening, since an earlier one may still be closing.
  const spill = join(directory, SPILLS, `${name}.${epoch}`);
  const spillLog = new FileLog({ disk: systemDisk, directory: spill, durable: false });
  const removeSpill = () => rm(spill, { recursive: true, force: true }).catch(() => {});
  if (placement.log === "database") {
    const log = new PostgresLog({ ...options, shard: name, epoch, maxBytes: settings.store.maxSize, spillLog });
    return { log, spillLog, leave: removeSpill };
  }
  const located = (path: string | undefined) => path && resolve(directory, path);
  const where =
    placement.log === "local"
      ? { parent: join(directory, OWN_SHARDS) }
      : { parent: located(sharedDirectory)!, beforeOpen: located(beforeOpen), afterClose: located(afterClose) };
  const { log, leave } = await openFileSite(shard, { ...where, acceptOlderJournal });
  return { log, spillLog, leave: () => leave().finally(removeSpill) };
}

function invalid(message: string): WaybillError {
  return new WaybillError("SETTING_INVALID", message);
}

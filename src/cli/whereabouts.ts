// Which store a command means that works on it without its broker: a data directory's files, or a database.

import { existsSync } from "node:fs";
import { join } from "node:path";
import { type Command, Option } from "commander";
import type { Whereabouts } from "../backup/at-rest.ts";
import { WaybillError } from "../base/errors.ts";
import { JOURNAL } from "../store/data-directory.ts";
import { type CommonOptions, dataDirectoryOf, notEmpty } from "./common-options.ts";
import { adminUrlOf } from "./find-admin.ts";

export interface StoreOptions extends CommonOptions {
  readonly store?: string;
  readonly cluster?: string;
  readonly node?: string;
}

export function addStoreOptions(command: Command, withCluster: boolean): Command {
  const option = (flags: string, description: string) => new Option(flags, description).argParser(notEmpty);
  command.addOption(option("--store <url>", "the broker's PostgreSQL database (default: store.url)").conflicts("url"));
  if (!withCluster) return command;
  return command.addOption(
    option("--cluster <url>", "the cluster's database (default: cluster.url)").conflicts(["store", "url"]),
  );
}

export async function whereaboutsOf(options: StoreOptions): Promise<Whereabouts> {
  const { store, cluster } = options;
  const node = options.node === undefined ? undefined : await checkedNodeName(options.node);
  const directory = dataDirectoryOf(options);
  const url = cluster ?? store;
  if (url !== undefined) return { directory, database: { url, isCluster: cluster !== undefined, node } };
  // With a URL in force, the local directory may belong to some other broker than the one meant.
  if (adminUrlOf(options) !== undefined) {
    const message = "This works on a data directory, not through the URL in the environment. Name one with --data.";
    throw new WaybillError("USAGE", message);
  }
  const database = existsSync(join(directory, JOURNAL)) ? undefined : await databaseInSettings(directory);
  return { directory, database: database && { ...database, node: node ?? database.node } };
}

export async function databaseInSettings(directory: string): Promise<Whereabouts["database"]> {
  const { loadSettings } = await import("../config/load-settings.ts");
  const { store, cluster } = await loadSettings({ directory, variables: process.env });
  if (cluster.url !== undefined) return { url: cluster.url, isCluster: true, node: cluster.node };
  return store.url === undefined ? undefined : { url: store.url, isCluster: false };
}

async function checkedNodeName(text: string): Promise<string> {
  const { nodeName } = await import("../config/cluster-settings.ts");
  const name = nodeName.fromText(text);
  if (nodeName.accepts(name)) return name;
  throw new WaybillError("USAGE", `--node must be ${nodeName.form}. Choose another name.`);
}

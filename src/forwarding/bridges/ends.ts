// Finds out what the two ends of a bridge stand for now, which for some means asking the broker's directory.

import { WaybillError } from "../../base/errors.ts";
import { parseBrokerUrl } from "../../client/broker-url.ts";
import type { Directory } from "../../directory/index.ts";
import { objectsFileIn } from "../../directory/place.ts";
import type { Whereabouts } from "../dialler.ts";
import { locate } from "../remote.ts";
import type { BridgeDefinition, End } from "./definition.ts";
import type { FarAddress } from "./peers.ts";

/** `directory` is the broker's data directory. */
export async function addressOfEnd({ address, kind, isObject }: End, directory?: string): Promise<FarAddress> {
  if (!isObject) return { address, kind };
  const destination = await (await objectsIn(directory)).destination(address);
  return { address: destination.name, kind: destination.kind };
}

export async function whereaboutsOf(end: End, definition: BridgeDefinition, directory?: string): Promise<Whereabouts> {
  if (end.url !== undefined) return locate(definition, end.url, directory);
  const factory = await (await objectsIn(directory)).factory(end.factory!);
  const { urls, user, password, allowPlainTextPassword } = factory.options;
  const login = { user, password, allowPlainTextPassword, ...(await factory.certificates(directory)) };
  return { ...login, urls: [urls!].flat().map(parseBrokerUrl) };
}

async function objectsIn(directory: string | undefined): Promise<Directory> {
  if (directory === undefined) {
    throw new WaybillError("NOT_SUPPORTED", "A broker in memory has no objects to look up. Give it a data directory.");
  }
  return (await import("../../directory/index.ts")).openDirectory(objectsFileIn(directory), { env: {} });
}

// Works out where the broker that a command means is listening, and how to log in to it.

import { resolve } from "node:path";
import { WaybillError } from "../base/errors.ts";
import { quote } from "../base/text.ts";
import { readConnectionFile } from "../config/connection-file.ts";
import { dataDirectoryError, isDataDirectoryInUse } from "../store/data-directory.ts";
import { commandHint } from "./command-hints.ts";
import { type CommonOptions, dataDirectoryOf, urlOf } from "./common-options.ts";

export interface BrokerAddress {
  readonly host: string;
  readonly port: number;
  readonly user?: string;
  readonly password?: string;
}

const AMQP_PORT = 5672;

export async function findBroker(options: CommonOptions): Promise<BrokerAddress> {
  const url = urlOf(options);
  return url === undefined ? findLocalBroker(dataDirectoryOf(options)) : parseBrokerUrl(url);
}

async function findLocalBroker(directory: string): Promise<BrokerAddress> {
  const where = quote(resolve(directory));
  // The lock is asked, because a killed broker leaves its file behind, and its port may now be another program's.
  const running = await isDataDirectoryInUse(directory).catch((error) => {
    throw dataDirectoryError(directory, error);
  });
  if (!running) {
    const remedy = `Start one with \`${commandHint("start", directory)}\`, or name another with --data or --url.`;
    throw new WaybillError("CONNECTION_FAILED", `No broker is running in ${where}. ${remedy}`);
  }
  const details = await readConnectionFile(directory);
  if (!details) {
    throw new WaybillError("CONNECTION_FAILED", `The broker in ${where} is starting or stopping. Try again shortly.`);
  }
  return { host: "127.0.0.1", port: details.ports.amqp, user: details.user, password: details.password };
}

export function parseBrokerUrl(text: string): BrokerAddress {
  // No message repeats the URL, since it may hold a password.
  const refuse = (problem: string): WaybillError =>
    new WaybillError(
      "USAGE",
      `The broker's URL ${problem}. Write amqp://user:password@host:port, and percent-encode any of / ? # % in the login.`,
    );
  if (!URL.canParse(text)) throw refuse("is malformed");
  const url = new URL(text);
  if (url.protocol !== "amqp:" || url.hostname === "") throw refuse("must start with amqp:// and name a host");
  if (url.pathname.length > 1 || url.search || url.hash) throw refuse("must end after the port");
  const address = { host: url.hostname.replace(/^\[|\]$/g, ""), port: url.port ? Number(url.port) : AMQP_PORT };
  if (url.username === "" && url.password === "") return address;
  try {
    return { ...address, user: decodeURIComponent(url.username), password: decodeURIComponent(url.password) };
  } catch {
    throw refuse("has a % that starts no valid escape");
  }
}

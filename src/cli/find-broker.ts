// Works out where the broker that a command means is listening, and how to log in to it.

import { resolve } from "node:path";
import { WaybillError } from "../base/errors.ts";
import { quote } from "../base/text.ts";
import type { ConnectOptions, ConnectSettings } from "../client/index.ts";
import { type ConnectionDetails, readConnectionFile } from "../config/connection-file.ts";
import { authoritiesFromEnvironment } from "../security/named-files.ts";
import { dataDirectoryError, isDataDirectoryInUse } from "../store/data-directory.ts";
import { commandHint } from "./command-hints.ts";
import { type CommonOptions, dataDirectoryOf, urlOf } from "./common-options.ts";

export async function findBroker(options: CommonOptions): Promise<ConnectOptions> {
  const url = urlOf(options);
  // A local broker has a new password at each start, and may have a new port.
  const relocate = () => findLocalAmqp(dataDirectoryOf(options));
  if (url === undefined) return { ...(await relocate()), relocate };
  return { urls: url, ca: authoritiesFromEnvironment() };
}

async function findLocalAmqp(directory: string): Promise<ConnectSettings> {
  const { ports, user, password } = await findLocalBroker(directory);
  if (ports.amqp !== undefined) return { urls: `amqp://127.0.0.1:${ports.amqp}`, user, password };
  const remedy = "Switch on services.amqp.enabled, or name another service with --url.";
  throw new WaybillError("CONNECTION_FAILED", `The broker in ${quote(directory)} runs no amqp service. ${remedy}`);
}

export async function findLocalBroker(directory: string): Promise<ConnectionDetails> {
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
  return details;
}

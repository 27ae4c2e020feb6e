// Gives a broker its files, clock and sockets. `startBroker` is also the way to embed one in a program or a test.

import { randomBytes } from "node:crypto";
import { createRequire } from "node:module";
import { hostname } from "node:os";
import { join } from "node:path";
import { SystemClock } from "./base/clock.ts";
import { WaybillError } from "./base/errors.ts";
import { hostAndPort } from "./base/host-and-port.ts";
import { type Logger, silentLogger } from "./base/logger.ts";
import { removeConnectionFile, writeConnectionFile } from "./config/connection-file.ts";
import { resolveSettings, type SettingsInput } from "./config/settings.ts";
import { assemble, type World } from "./core.ts";
import { memoryLimitBytes, memoryShare } from "./monitoring/memory.ts";
import { listen } from "./network/tcp-listener.ts";
import type { DestinationControl, DestinationCounts } from "./router/control.ts";
import { createAuthenticator } from "./security/create-authenticator.ts";
import { createLocalLogin } from "./security/local-login.ts";
import { parseAddress } from "./session/address.ts";
import { openDataDirectory } from "./store/data-directory.ts";
import { systemDisk } from "./store/disk.ts";
import { FileLog } from "./store/file-log.ts";
import { MemoryLog } from "./store/memory-log.ts";

export type { ErrorCode } from "./base/errors.ts";
export { type DestinationControl, type DestinationCounts, type Logger, type SettingsInput, WaybillError };

export interface BrokerOptions {
  /** The data directory. Without one the broker keeps everything in memory. */
  readonly data?: string | undefined;
  /** As in the settings file, except that the port is a free one unless it is given. */
  readonly settings?: SettingsInput | undefined;
  /** By default nothing is logged. */
  readonly logger?: Logger | undefined;
}

export interface Broker extends AsyncDisposable {
  /** Where a program on this machine reaches it. */
  readonly host: string;
  readonly ports: { readonly amqp: number };
  /** An administrator's login, new at each start, which works from loopback only. */
  readonly user: string;
  readonly password: string;
  /** An `amqp://` address with that login in it. */
  readonly url: string;
  /** Resolves once the broker has stopped, with the cause if it stopped by itself. */
  readonly stopped: Promise<Error | undefined>;
  /** Counts, pauses or purges a queue or topic. Throws NOT_FOUND if it does not exist. */
  destination(address: string): DestinationControl;
  /** Answers what clients have sent, disconnects them and closes the store. */
  stop(): Promise<void>;
}

export async function startBroker({
  data,
  settings: input,
  logger = silentLogger,
}: BrokerOptions = {}): Promise<Broker> {
  const settings = resolveSettings(input);
  const amqp = { ...settings.services.amqp, ...(input?.services?.amqp?.port === undefined && { port: 0 }) };
  const login = createLocalLogin();

  // Each part that starts adds the step that stops it, and the steps run in reverse.
  const stopSteps: (() => Promise<unknown>)[] = [];
  let failure: Error | undefined;
  let requestStop!: () => void;
  const stopped = new Promise<void>((resolve) => {
    requestStop = resolve;
  }).then(async () => {
    for (const step of stopSteps.reverse()) await step().catch((error) => (failure ??= error));
    return failure;
  });
  const stop = async (): Promise<void> => {
    requestStop();
    await stopped;
  };

  try {
    const directory = data === undefined ? undefined : await openDataDirectory(data);
    if (directory !== undefined) stopSteps.push(() => directory.close());

    const core = await assemble(settings, {
      ...storage(directory?.path),
      clock: new SystemClock(),
      logger,
      memoryShare,
      randomBytes,
      authenticator: createAuthenticator({ localLogin: login, directory: directory?.path, logger }),
      hostName: hostname(),
      version: createRequire(import.meta.url)("../package.json").version,
      onFailure(error) {
        failure = error;
        requestStop();
      },
    });
    let closeListener = async (): Promise<void> => {};
    // The listener is closed first, and is done when the clients that the core sends away have gone.
    stopSteps.push(() => Promise.all([closeListener(), core.stop()]));
    const listener = await listen({ ...amqp, service: "amqp", logger, accept: (...peer) => core.amqp.accept(...peer) });
    closeListener = listener.close;

    const ports = { amqp: listener.port };
    if (directory !== undefined) {
      await writeConnectionFile(directory.path, { pid: process.pid, ...login, ports });
      stopSteps.push(() => removeConnectionFile(directory.path));
    }
    const host = { "0.0.0.0": "127.0.0.1", "::": "::1" }[listener.address] ?? listener.address;
    const url = `amqp://${login.user}:${login.password}@${hostAndPort(host, ports.amqp)}`;
    const destination = (text: string): DestinationControl => {
      const address = parseAddress(text, undefined, true);
      if (address instanceof WaybillError) throw address;
      return core.router.control(address);
    };
    return { host, ports, ...login, url, destination, stopped, stop, [Symbol.asyncDispose]: stop };
  } catch (error) {
    await stop();
    throw error;
  }
}

function storage(directory: string | undefined): Pick<World, "log" | "spillLog"> {
  const budget = { usedBytes: 0, capacityBytes: memoryLimitBytes() / 4 };
  const logNamed = (name: string, durable: boolean) =>
    directory === undefined
      ? new MemoryLog(budget)
      : new FileLog({ disk: systemDisk, directory: join(directory, name), durable });
  return { log: logNamed("journal", true), spillLog: logNamed("spill", false) };
}

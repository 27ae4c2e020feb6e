// Puts a broker together. `startBroker` is also the way to embed one in a program or a test.

import { randomBytes, randomUUID } from "node:crypto";
import { createRequire } from "node:module";
import { totalmem } from "node:os";
import { join } from "node:path";
import { type Clock, SystemClock } from "./base/clock.ts";
import { type Logger, silentLogger } from "./base/logger.ts";
import { removeConnectionFile, writeConnectionFile } from "./config/connection-file.ts";
import { resolveSettings, type Settings, type SettingsInput } from "./config/settings.ts";
import { hostAndPort, listen } from "./network/tcp-listener.ts";
import { AmqpService } from "./protocols/amqp/service.ts";
import { Router } from "./router/router.ts";
import { createAuthenticator } from "./security/create-authenticator.ts";
import { createLocalLogin } from "./security/local-login.ts";
import { openDataDirectory } from "./store/data-directory.ts";
import { systemDisk } from "./store/disk.ts";
import { FileLog } from "./store/file-log.ts";
import { MemoryLog } from "./store/memory-log.ts";
import { Store, type StoreOptions } from "./store/store.ts";

export { type ErrorCode, WaybillError } from "./base/errors.ts";
export type { Logger, SettingsInput };

/** How long a stop waits for the store to answer what clients have sent. */
const STOP_PATIENCE_MS = 10_000;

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
  const clock = new SystemClock();
  const login = createLocalLogin();

  // Each part that starts adds the step that stops it, and the steps run in reverse.
  const stopSteps: (() => Promise<unknown>)[] = [];
  let failure: Error | undefined;
  let cutOffClients = (): void => {};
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

    const store = await openStore(directory?.path, settings, clock, logger, (error) => {
      failure = error;
      cutOffClients();
      requestStop();
    });
    stopSteps.push(() => store.close());

    const { maxMessageSize: maxBodyBytes, maxDestinations } = settings.limits;
    const router = new Router({ store, clock, maxDestinations, maxAttempts: settings.delivery.maxAttempts });
    const service = new AmqpService({
      ...amqp,
      clock,
      logger,
      maxBodyBytes,
      shard: router,
      authenticator: createAuthenticator({ localLogin: login, directory: directory?.path, logger }),
      containerId: `waybill-${randomUUID()}`,
      version: createRequire(import.meta.url)("../package.json").version,
      handshakeTimeoutMs: amqp.handshakeTimeout,
      idleTimeoutMs: amqp.idleTimeout,
    });
    const listener = await listen({ ...amqp, service: "amqp", logger, accept: (...peer) => service.accept(...peer) });
    cutOffClients = () => service.cutOff();
    stopSteps.push(async () => {
      const closed = listener.close();
      if (failure === undefined) {
        await new Promise<void>((resolve) => {
          const timer = clock.after(STOP_PATIENCE_MS, resolve);
          cutOffClients = () => {
            timer.cancel();
            resolve();
          };
          service.shutDown(() => router.stop(cutOffClients));
        });
      }
      service.cutOff();
      await closed;
    });

    const ports = { amqp: listener.port };
    if (directory !== undefined) {
      await writeConnectionFile(directory.path, { pid: process.pid, ...login, ports });
      stopSteps.push(() => removeConnectionFile(directory.path));
    }
    const host = { "0.0.0.0": "127.0.0.1", "::": "::1" }[listener.address] ?? listener.address;
    const url = `amqp://${login.user}:${login.password}@${hostAndPort(host, ports.amqp)}`;
    return { host, ports, ...login, url, stopped, stop, [Symbol.asyncDispose]: stop };
  } catch (error) {
    await stop();
    throw error;
  }
}

function openStore(
  directory: string | undefined,
  settings: Settings,
  clock: Clock,
  logger: Logger,
  onFailure: StoreOptions["onFailure"],
): Promise<Store> {
  const memoryBytes = Math.min(totalmem(), process.constrainedMemory() || Number.POSITIVE_INFINITY);
  const budget = { usedBytes: 0, capacityBytes: memoryBytes / 4 };
  const logNamed = (name: string, durable: boolean) =>
    directory === undefined
      ? new MemoryLog(budget)
      : new FileLog({ disk: systemDisk, directory: join(directory, name), durable });
  return Store.open({
    log: logNamed("journal", true),
    spillLog: logNamed("spill", false),
    clock,
    logger,
    memoryBytes,
    segmentBytes: settings.store.segmentSize,
    cacheBytes: settings.store.cacheSize,
    newSalt: () => randomBytes(4).readUInt32BE(),
    onFailure,
  });
}

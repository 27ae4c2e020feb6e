// One run of a broker: gives the core its files, clock and sockets, and takes them back when it stops.

import { randomBytes } from "node:crypto";
import { hostname } from "node:os";
import { openLogs } from "./assembly/lone-logs.ts";
import type { Supervisor } from "./assembly/management.ts";
import type { World } from "./assembly/world.ts";
import { about } from "./base/about.ts";
import { AdvanceableClock } from "./base/advanceable-clock.ts";
import { SystemClock } from "./base/clock.ts";
import type { Logger } from "./base/logger.ts";
import { removeConnectionFile, writeConnectionFile } from "./config/connection-file.ts";
import { exposedSecretFiles } from "./config/exposed-secrets.ts";
import { scrapersOf } from "./config/metrics-settings.ts";
import { locateLdap } from "./config/security-settings.ts";
import type { Settings } from "./config/settings.ts";
import { assemble, type BrokerCore, type Logs } from "./core.ts";
import { managementOnDemand } from "./manage.ts";
import type { ManagedService } from "./management/host.ts";
import type { Management } from "./management/management.ts";
import { memoryShare } from "./monitoring/memory.ts";
import type { Listener } from "./network/listener.ts";
import { openEarly, openServices, type RunningService } from "./open-services.ts";
import { FileWatcher } from "./security/file-watcher.ts";
import type { LocalLogin } from "./security/local-login.ts";
import { Security } from "./security/security.ts";
import { openDataDirectory, refuseUnfinishedRestore } from "./store/data-directory.ts";

export type { RunningService };

export interface LaunchOptions {
  readonly data: string | undefined;
  readonly settings: Settings;
  readonly logger: Logger;
  readonly login: LocalLogin;
  readonly supervisor?: Supervisor | undefined;
  /** A run that has stopped, whose ports, time and store in memory this one takes over. */
  readonly previous?: Run;
}

export interface Run {
  readonly core: BrokerCore;
  /** Undefined for a node of a cluster. */
  readonly logs: Logs | undefined;
  readonly routerClock: AdvanceableClock;
  readonly services: readonly RunningService[];
  readonly ports: Readonly<Record<string, number>>;
  /** Resolves once the broker has stopped, with the cause if it stopped by itself. */
  readonly stopped: Promise<Error | undefined>;
  management(): Promise<Management>;
  stop(): Promise<void>;
  /** Stops as a killed process would. */
  crash(): Promise<void>;
}

export async function launch(options: LaunchOptions): Promise<Run> {
  const { data, logger, login, supervisor, previous } = options;
  // An operator's changes last for one run.
  const settings = structuredClone(options.settings);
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
    if (directory !== undefined) refuseUnfinishedRestore(directory.path);
    // A killed broker's login would be refused, and a command that is reconnecting would then give up.
    if (directory !== undefined) await removeConnectionFile(directory.path);

    for (const file of exposedSecretFiles(settings, directory?.path)) {
      logger.warn(
        { event: "security.secret-exposed", file },
        "Any user of this machine can read a file that holds a secret. Close it with `chmod o-r`.",
      );
    }

    const watcher = new FileWatcher();
    stopSteps.push(async () => watcher.stop());
    const surroundings = { directory: directory?.path, watcher, logger };
    const scrapers = scrapersOf(settings.metrics, directory?.path);
    const early = await openEarly({ ...surroundings, settings });
    stopSteps.push(early.close);

    const clock = new SystemClock();
    const routerClock = new AdvanceableClock(clock, previous?.routerClock.aheadMs);
    const world: World = {
      clock,
      routerClock,
      directory: directory?.path,
      logger,
      memoryShare,
      randomBytes,
      hostName: hostname(),
      version: about.version,
      onFailure(error) {
        failure = error;
        requestStop();
      },
    };
    const isAlone = settings.cluster.url === undefined;
    const logs = isAlone ? await openLogs(settings, world, directory?.path, previous?.logs) : undefined;
    if (logs?.release !== undefined) stopSteps.push(logs.release);
    const core = await (logs === undefined
      ? (await import("./assembly/launch-node.ts")).launchNode(settings, world, directory?.path)
      : assemble(settings, { ...world, ...logs }));
    const listeners: Listener[] = [];
    // The listeners are closed first, and are done when the clients that the core sends away have gone.
    stopSteps.push(() => Promise.all([...listeners.map((listener) => listener.close()), core.stop()]));

    const ldap = locateLdap(settings.ldap, directory?.path);
    const security = new Security({ ...surroundings, localLogin: login, ldap, onChange: core.reviewRights });
    stopSteps.push(async () => security.stop());
    const managed: ManagedService[] = [];
    let hasStarted = false;
    const management = managementOnDemand({
      core,
      world,
      directory: directory?.path,
      services: managed,
      settings,
      supervisor,
      scrapers,
      stopped,
      hasStarted: () => hasStarted,
      stop: requestStop,
    });
    const currentPorts = () => Object.fromEntries(managed.map(({ name, port }) => [name, port]));
    const publish = async (): Promise<void> => {
      if (directory !== undefined)
        await writeConnectionFile(directory.path, { pid: process.pid, ...login, ports: currentPorts() });
    };
    const services = await openServices({
      onMoved: publish,
      ...surroundings,
      settings,
      core,
      security,
      early,
      listeners,
      managed,
      backstage: {
        management,
        lookUpObject: async (request) =>
          (await import("./directory/publish.ts")).publishedObject(directory?.path, logger, request),
      },
      ports: previous?.ports,
    });

    await core.begin?.(Object.fromEntries(services.map(({ name, url }) => [name, url])));
    const ports = currentPorts();
    // First, since whoever finds the connection file may ask at once whether the broker is ready.
    hasStarted = true;
    await publish();
    if (directory !== undefined) stopSteps.push(() => removeConnectionFile(directory.path));
    const crash = (): Promise<void> => {
      core.crash();
      for (const listener of listeners) listener.dropAll();
      return stop();
    };
    return { core, logs, routerClock, services, ports, stopped, management, stop, crash };
  } catch (error) {
    await stop();
    throw error;
  }
}

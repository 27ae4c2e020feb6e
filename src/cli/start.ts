// `waybill start`: runs a broker until it is told to stop, or fails.

import { isAbsolute, resolve } from "node:path";
import type { Command } from "commander";
import type { Supervisor } from "../assembly/management.ts";
import { about } from "../base/about.ts";
import { messageOf, systemCode } from "../base/errors.ts";
import type { Broker, Logger } from "../broker.ts";
import { commandHint } from "./command-hints.ts";
import { addCommonOptions, type CommonOptions, dataDirectoryOf, repeated } from "./common-options.ts";
import { answer } from "./output.ts";
import { onStopSignal } from "./stop-signals.ts";
import { tuneEngine } from "./tune-engine.ts";

interface StartOptions extends CommonOptions {
  readonly config?: string;
  readonly set?: string[];
  readonly store?: string;
  readonly cluster?: string;
  readonly node?: string;
  readonly randomPorts?: boolean;
  readonly setup?: boolean;
}

export function addStartCommand(program: Command): void {
  const command = program
    .command("start")
    .description("run a broker")
    .option("--config <file>", "a YAML settings file (default: waybill.yaml in the data directory, if it is there)")
    .option("--set <key=value>", "change one setting; may be repeated", repeated)
    .option("--store <url>", "keep messages in PostgreSQL, at postgres://USER@HOST/DATABASE")
    .option("--cluster <url>", "be a node of the cluster that has this PostgreSQL database")
    .option("--node <name>", "this node's name in the cluster (default: the host's name)")
    .option("--random-ports", "listen on free ports, not the usual ones")
    .option("--setup", "first add an administrator and a certificate if there are none, from $WAYBILL_SETUP_*");
  addCommonOptions(command).action(start);
}

async function start(options: StartOptions): Promise<void> {
  // Heard from the outset, since a supervisor may signal the moment that connection.json appears.
  const stopRequested = new Promise<void>((resolve) => onStopSignal(resolve));
  while ((await run(options, stopRequested)) === "restart");
}

async function run(options: StartOptions, stopRequested: Promise<void>): Promise<"restart" | "stop"> {
  const [{ loadSettings }, { createLogger }, { startBroker }] = await Promise.all([
    import("../config/load-settings.ts"),
    import("../monitoring/log/logger.ts"),
    import("../broker.ts"),
  ]);
  const directory = dataDirectoryOf(options);
  const { config: file, set, randomPorts } = options;
  const flags = { "store.url": options.store, "cluster.url": options.cluster, "cluster.node": options.node };
  const readSettings = () => loadSettings({ directory, file, variables: process.env, randomPorts, flags, set });
  const settings = await readSettings();
  const logger = createLogger(settings.log, directory);
  let next: "restart" | "stop" = "stop";
  const supervisor: Supervisor = {
    readSettings,
    onSettingsChanged: ({ log }) => logger.configure(log),
    onRestart() {
      next = "restart";
    },
  };
  const onCrash = (error: Error) => logger.offConsole.error({ event: "broker.crashed", error }, "Waybill has crashed.");
  process.on("uncaughtExceptionMonitor", onCrash);
  try {
    // A file in the data directory is left alone until this broker is known to own that.
    if (isAbsolute(settings.log.file.path)) logger.checkFile();
    if (options.setup) await (await import("./setup.ts")).setUp(directory, settings, logger);
    const broker = await startBroker({ data: directory, settings, logger, supervisor });
    await tuneEngine();

    const { host } = settings.services.amqp;
    const facts = { pid: process.pid, host, ports: broker.ports, services: broker.services, data: resolve(directory) };
    logger.offConsole.info(
      { event: "broker.ready", version: about.version, pid: process.pid, ports: broker.ports },
      "Waybill is ready.",
    );
    if (process.env.NOTIFY_SOCKET) await tellSystemd(logger);
    // A broker serves on even when nobody reads its banner.
    answer(options, facts, banner(broker, host, directory)).catch(() => {});

    await Promise.race([stopRequested.then(() => broker.stop()), broker.stopped]);
    const failure = await broker.stopped;
    if (failure) throw failure;
    logger.offConsole.info({ event: "broker.stopped" }, "Waybill has stopped.");
    return next;
  } catch (error) {
    if (!systemCode(error)?.startsWith("DATA_DIRECTORY_"))
      logger.offConsole.error({ event: "broker.failed" }, messageOf(error));
    throw error;
  } finally {
    process.off("uncaughtExceptionMonitor", onCrash);
    await logger.close();
  }
}

/** Node has no datagram sockets for a path, so systemd's own command does it. */
async function tellSystemd(logger: Logger): Promise<void> {
  const { execFile } = await import("node:child_process");
  execFile("systemd-notify", ["--ready"], (error) => {
    if (error)
      logger.warn(
        { event: "broker.notify-failed", reason: error.message },
        "systemd could not be told that the broker is ready.",
      );
  });
}

function banner(broker: Broker, listeningOn: string, directory: string): string[] {
  const rows = [
    ...broker.services.map(({ name, title, url }) => [name, `${url}  (${title})`]),
    ["data", resolve(directory)],
    ...(broker.node === undefined ? [] : [["node", `${broker.node}  (see \`waybill cluster status\`)`]]),
  ];
  const width = Math.max(...rows.map(([name]) => name!.length));
  const url = broker.services[0]!.url.replace("//", "//NAME:PASSWORD@");
  const hint = (words: string): string => `  ${commandHint(words, directory)}`;
  const hintWithUrl = (words: string): string => `  ${commandHint(words)} --url '${url}'`;
  // A command that is given no URL looks for the broker at 127.0.0.1, which "::" covers too.
  const messagingHint =
    "amqp" in broker.ports && (broker.host === "127.0.0.1" || listeningOn === "::") ? hint : hintWithUrl;
  return [
    "Waybill is ready.",
    ...rows.map(([name, value]) => `  ${name!.padEnd(width)}  ${value}`),
    "",
    "Try it from another terminal, in this directory:",
    messagingHint("send orders hello"),
    messagingHint("receive orders"),
    ...("admin" in broker.ports ? [hint("console")] : []),
    "",
    "Make a login for your own client:",
    hint("user add NAME"),
    "",
    "Ctrl-C stops the broker.",
  ];
}

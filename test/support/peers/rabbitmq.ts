// Runs RabbitMQ on loopback, set up to do its best on one core.

import { randomBytes } from "node:crypto";
import { writeFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { Child, run } from "../tools/child.ts";
import { condaPackage } from "../tools/conda.ts";
import { scratchDirectory } from "../tools/paths.ts";
import { type Destination, freePorts, LOOPBACK, type Peer, type PeerOptions } from "./peer.ts";

// One scheduler for the one core, and heaps that start large, so that the few busy processes collect garbage less
// often. Credits keep their defaults: larger ones lowered the transient rate.
const ERLANG_FLAGS = "+S 1:1 +SDcpu 1:1 +hms 32768 +hmbs 1000000";

export interface RabbitMq extends Peer {
  readonly server: Child;
  /** Runs rabbitmqctl. */
  control(...words: string[]): Promise<string>;
}

export function installRabbitMq(): Promise<string> {
  return condaPackage("rabbitmq-server", "4.2.5");
}

export async function startRabbitMq({ cpu, destinations }: PeerOptions, plugins: string[] = []): Promise<RabbitMq> {
  const prefix = await installRabbitMq();
  const [port, epmdPort, distributionPort, stomp] = (await freePorts(4)) as [number, number, number, number];
  const hasStomp = destinations.some(({ service }) => service === "stomp");
  const login = { user: "peer", password: randomBytes(12).toString("hex") };
  const home = scratchDirectory("rabbitmq");
  const file = (name: string, content: string) => {
    writeFileSync(join(home.path, name), content);
    return join(home.path, name);
  };
  const settings = [
    `listeners.tcp.1 = ${LOOPBACK}:${port}`,
    ...(hasStomp ? [`stomp.listeners.tcp.1 = ${LOOPBACK}:${stomp}`] : []),
    "definitions.import_backend = local_filesystem",
    `definitions.local.path = ${file("definitions.json", JSON.stringify(definitions(login, destinations)))}`,
  ];
  const env = {
    PATH: [join(prefix, "bin"), process.env.PATH].join(delimiter),
    HOME: home.path,
    ERL_EPMD_ADDRESS: LOOPBACK,
    ERL_EPMD_PORT: String(epmdPort),
    // Unlike RabbitMQ's own setting, this also reaches the short-lived Erlang node that it starts while booting.
    ERL_AFLAGS: "-kernel inet_dist_use_interface {127,0,0,1}",
    RABBITMQ_NODENAME: "peer@localhost",
    RABBITMQ_DIST_PORT: String(distributionPort),
    RABBITMQ_CONF_ENV_FILE: file("rabbitmq-env.conf", ""),
    RABBITMQ_CONFIG_FILE: file("rabbitmq.conf", `${settings.join("\n")}\n`),
    RABBITMQ_ADVANCED_CONFIG_FILE: file("advanced.config", "[]."),
    RABBITMQ_ENABLED_PLUGINS_FILE: file(
      "enabled_plugins",
      `[${[...plugins, ...(hasStomp ? ["rabbitmq_stomp"] : [])]}].`,
    ),
    RABBITMQ_MNESIA_BASE: join(home.path, "data"),
    RABBITMQ_LOG_BASE: home.path,
    RABBITMQ_LOGS: "-",
    // Unbound schedulers keep the CPU that we give them.
    RABBITMQ_SCHEDULER_BIND_TYPE: "u",
    RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS: `-noinput ${ERLANG_FLAGS}`,
    // With this the start script becomes the Erlang VM instead of forking it, so our child's pid is the broker's.
    RABBITMQ_ALLOW_INPUT: "true",
  };

  // Left to itself, Erlang would start its port mapper as a daemon that outlives the broker.
  const epmd = new Child(join(prefix, "bin", "epmd"), ["-d"], { env, cpu });
  let server: Child | undefined;
  const dispose = async () => {
    await server?.kill();
    await epmd.kill();
    home[Symbol.dispose]();
  };
  try {
    await epmd.until("listen", () => epmd.output.includes("epmd running"));
    const started = new Child(join(prefix, "lib", "rabbitmq", "sbin", "rabbitmq-server"), [], {
      env,
      cpu,
      cwd: home.path,
    });
    server = started;
    await started.until("start", () => started.output.includes("Server startup complete"), 120_000);
    const [, version, erlang] = /Starting RabbitMQ (\S+) on Erlang (\S+)/.exec(started.output) ?? [];
    return {
      version: `${version} (Erlang ${erlang})`,
      pid: started.pid,
      port,
      ...login,
      otherPorts: { stomp },
      addressesOf,
      server: started,
      control: (...words) =>
        run(join(prefix, "lib", "rabbitmq", "sbin", "rabbitmqctl"), words, { env, cwd: home.path }),
      [Symbol.asyncDispose]: dispose,
    };
  } catch (error) {
    await dispose();
    throw error;
  }
}

function addressesOf({ name, topic, service }: Destination) {
  if (topic) return { address: `/exchanges/${name}`, source: `/queues/${name}-%d` };
  const address = service === "stomp" ? `/amq/queue/${name}` : `/queues/${name}`;
  return { address, source: address };
}

// A topic is a fanout exchange, the cheapest kind, with a queue for each subscriber.
function queuesOf({ name, topic, consumers }: Destination): string[] {
  const pattern = topic ? `${name}-%d` : name;
  if (!pattern.includes("%d")) return [name];
  return Array.from({ length: consumers }, (_, number) => pattern.replace("%d", String(number)));
}

function definitions({ user, password }: { user: string; password: string }, destinations: readonly Destination[]) {
  const vhost = "/";
  const lasting = { vhost, durable: true, auto_delete: false };
  const topics = destinations.filter(({ topic }) => topic);
  return {
    vhosts: [{ name: vhost }],
    users: [{ name: user, password, tags: [] }],
    permissions: [{ user, vhost, configure: ".*", write: ".*", read: ".*" }],
    queues: destinations.flatMap((destination) =>
      queuesOf(destination).map((name) => ({
        ...lasting,
        name,
        // Only a quorum queue syncs before it confirms; a classic queue is the faster one otherwise.
        arguments: { "x-queue-type": destination.durable ? "quorum" : "classic" },
      })),
    ),
    exchanges: topics.map(({ name }) => ({ ...lasting, name, type: "fanout", arguments: {} })),
    bindings: topics.flatMap((topic) =>
      queuesOf(topic).map((queue) => ({
        vhost,
        source: topic.name,
        destination: queue,
        destination_type: "queue",
        routing_key: "",
        arguments: {},
      })),
    ),
  };
}

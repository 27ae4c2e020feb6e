// Runs ActiveMQ Artemis on loopback, set up to do its best on one core while every confirm is synced.

import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { buildMavenProject } from "../tools/build.ts";
import { Child } from "../tools/child.ts";
import { QUICK_JVM } from "../tools/java.ts";
import { scratchDirectory } from "../tools/paths.ts";
import { ensureInstalled, LIBAIO } from "../tools/system-packages.ts";
import { freePorts, LOOPBACK, type Peer, type PeerOptions } from "./peer.ts";

const JVM_FLAGS = [
  // One core leaves a parallel or concurrent collector nothing to gain.
  "-XX:+UseSerialGC",
  // A fixed heap, touched at start, spares the runs its page faults. Resident memory therefore shows this setting.
  "-Xms2g",
  "-Xmx2g",
  "-Xmn1g",
  "-XX:+AlwaysPreTouch",
  "-Dio.netty.leakDetection.level=disabled",
  "-Dio.netty.buffer.checkBounds=false",
  "-Dio.netty.buffer.checkAccessible=false",
];

// A test passes few messages, for which the settings above and below cost more than they save.
const BRIEF = { flags: QUICK_JVM, journal: { "journal-file-size": "10M", "journal-min-files": 2 } };
const QUIET = "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn";

const JOURNAL = {
  // libaio beat the NIO and the mapped journal on the durable loads, fourfold with one send at a time.
  "journal-type": "ASYNCIO",
  "journal-datasync": true,
  "journal-sync-transactional": true,
  "journal-sync-non-transactional": true,
  // Nanoseconds that a write waits for company. Longer waits slow a lone sender; 0 gives every message its own write.
  "journal-buffer-timeout": 4000,
  "journal-buffer-size": 4 * 1024 * 1024,
  // Large files, made at start and then reused.
  "journal-file-size": "100M",
  "journal-min-files": 4,
  "journal-pool-files": -1,
};

// On one core, the default of 30 threads cost about a tenth more CPU time per message.
const THREADS = { "thread-pool-max-size": 2 };

// The values that `artemis create` writes. More credit made nothing faster.
const ACCEPTOR_OPTIONS =
  "protocols=AMQP;useEpoll=true;tcpSendBufferSize=1048576;tcpReceiveBufferSize=1048576;" +
  "amqpCredits=1000;amqpLowCredits=300";

export async function installArtemis(): Promise<string> {
  await ensureInstalled(LIBAIO);
  return buildMavenProject(fileURLToPath(new URL("artemis", import.meta.url)));
}

/** With `jdbcUrl`, it keeps its messages in that PostgreSQL database. */
export async function startArtemis(options: PeerOptions & { jdbcUrl?: string }): Promise<Peer> {
  // A benchmark spares it the search of each message for a duplicate id, which none has.
  const { cpu, jdbcUrl, detectsDuplicates = false, isBrief } = options;
  const classPath = await installArtemis();
  const [port] = (await freePorts(1)) as [number];
  const home = scratchDirectory("artemis");
  const configuration = join(home.path, "broker.xml");
  writeFileSync(configuration, brokerXml(port, jdbcUrl, detectsDuplicates, isBrief ? BRIEF.journal : {}));
  const launcher = ["-cp", classPath, "ArtemisLauncher", pathToFileURL(configuration).href];
  const flags = [...(isBrief ? BRIEF.flags : JVM_FLAGS), QUIET, `-Djava.library.path=${home.path}`];
  const server = new Child("java", [...flags, ...launcher], { cpu, cwd: home.path });
  const dispose = async () => {
    await server.kill();
    home[Symbol.dispose]();
  };
  try {
    return {
      version: await server.until("start", () => /^ready: (.*)\n/m.exec(server.stdout)?.[1], 120_000),
      pid: server.pid,
      port,
      // Security is off, which spares Artemis a permission check per message; it takes any login.
      user: "peer",
      password: "unchecked",
      addressesOf: ({ name }) => ({ address: name, source: name }),
      [Symbol.asyncDispose]: dispose,
    };
  } catch (error) {
    await dispose();
    throw error;
  }
}

function brokerXml(port: number, jdbcUrl: string | undefined, detectsDuplicates: boolean, journal: object): string {
  const settings = { ...JOURNAL, ...journal, ...THREADS, "security-enabled": false, "jmx-management-enabled": false };
  return [
    '<configuration xmlns="urn:activemq"><core xmlns="urn:activemq:core">',
    ...elements(settings),
    ...(jdbcUrl === undefined ? [] : jdbcStore(jdbcUrl)),
    `<acceptors><acceptor name="amqp">tcp://${LOOPBACK}:${port}?${ACCEPTOR_OPTIONS};amqpDuplicateDetection=${detectsDuplicates}</acceptor></acceptors>`,
    "</core></configuration>",
  ].join("\n");
}

function jdbcStore(url: string): string[] {
  const store = {
    "jdbc-driver-class-name": "org.postgresql.Driver",
    "jdbc-connection-url": `${url}&amp;reWriteBatchedInserts=true`,
    "jdbc-journal-sync-period": 1,
    "message-table-name": "MESSAGES",
    "bindings-table-name": "BINDINGS",
    "large-message-table-name": "LARGE_MESSAGES",
    "page-store-table-name": "PAGE_STORE",
  };
  return ["<store><database-store>", ...elements(store), "</database-store></store>"];
}

function elements(values: object): string[] {
  return Object.entries(values).map(([name, value]) => `<${name}>${value}</${name}>`);
}

// Installs Eclipse Open MQ, for its Java client and tools, and runs its broker on loopback.

import { mkdirSync, rmSync } from "node:fs";
import { delimiter, join } from "node:path";
import { cachedBuild } from "../tools/build.ts";
import { Child, run } from "../tools/child.ts";
import { QUICK_JVM, runMaven } from "../tools/java.ts";
import { scratchDirectory } from "../tools/paths.ts";
import { ensureInstalled, JDK } from "../tools/system-packages.ts";
import { freePorts, LOOPBACK } from "./peer.ts";

/** By the package of their JMS API. Later 6.x releases need Java 21. */
export const OPEN_MQ_VERSIONS = { jakarta: "6.5.0", javax: "5.1.4" } as const;

/** In 6.x, imq.jar lacks a class for the `basic` login, which is in the second, and one for HTTP, in the third. */
const CLIENT_JARS = ["imq", "imqutil", "imqbroker", "jms", "tyrus-standalone-client"];

export interface OpenMq {
  readonly version: string;
  /** Holds `bin`, `etc` and `lib`. */
  readonly home: string;
  readonly clientClassPath: string;
}

export async function installOpenMq(version: string = OPEN_MQ_VERSIONS.jakarta): Promise<OpenMq> {
  await ensureInstalled(JDK);
  const installed = await cachedBuild(`openmq-${version}`, [], async (into) => {
    const goal = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy";
    const artifact = `-Dartifact=org.glassfish.mq:mq-distribution:${version}:zip`;
    await runMaven([goal, artifact, `-DoutputDirectory=${into}`], into);
    const archive = `mq-distribution-${version}.zip`;
    await run("jar", ["xf", archive, "mq/bin", "mq/etc", "mq/lib"], { cwd: into });
    rmSync(join(into, archive));
  });
  const home = join(installed, "mq");
  return {
    version,
    home,
    clientClassPath: CLIENT_JARS.map((name) => join(home, "lib", `${name}.jar`)).join(delimiter),
  };
}

export interface OpenMqOptions {
  readonly version?: string;
  /** Pins the broker, with all its threads, to this CPU. */
  readonly cpu?: number;
  /** Such as `imq.persist.file.sync.enabled`. */
  readonly properties?: Readonly<Record<string, string | number | boolean>>;
  readonly jvmFlags?: readonly string[];
}

/** It has Open MQ's own first users, `guest` and `admin`, whose passwords are their names. */
export interface OpenMqBroker extends OpenMq, AsyncDisposable {
  readonly pid: number;
  /** Of its port mapper. */
  readonly port: number;
  /** Holds `props/config.properties`, `etc/passwd` and `etc/accesscontrol.properties`. */
  readonly instanceDirectory: string;
  /** SIGKILL, and a new process on the same store and port. */
  crashAndRestart(): Promise<void>;
}

export async function startOpenMq(options: OpenMqOptions = {}): Promise<OpenMqBroker> {
  const installed = await installOpenMq(options.version);
  const { home } = installed;
  const [port] = (await freePorts(1)) as [number];
  const data = scratchDirectory("openmq");
  mkdirSync(join(data.path, "instances"));
  const places = { home, varhome: data.path, etchome: join(home, "etc"), libhome: join(home, "lib") };
  const properties = { "imq.hostname": LOOPBACK, "imq.jmx.enabled": false, ...options.properties };
  const launch = () =>
    new Child(
      "java",
      [
        ...(options.jvmFlags ?? ["-Xmx256m", ...QUICK_JVM]),
        ...Object.entries(places).map(([name, path]) => `-Dimq.${name}=${path}`),
        ...["-cp", ["imqbroker.jar", "imqutil.jar"].map((jar) => join(home, "lib", jar)).join(delimiter)],
        ...["com.sun.messaging.jmq.jmsserver.Broker", "-port", String(port)],
        ...Object.entries(properties).map(([name, value]) => `-D${name}=${value}`),
      ],
      { cpu: options.cpu, cwd: data.path },
    );
  let server = launch();
  const started = () => server.until("start", () => server.output.includes("[B1039]"), 120_000);
  const crashAndRestart = async () => {
    await server.kill();
    server = launch();
    await started();
  };
  const dispose = async () => {
    await server.kill();
    data[Symbol.dispose]();
  };
  try {
    await started();
    const instanceDirectory = join(data.path, "instances", "imqbroker");
    return { ...installed, pid: server.pid, port, instanceDirectory, crashAndRestart, [Symbol.asyncDispose]: dispose };
  } catch (error) {
    await dispose();
    throw error;
  }
}

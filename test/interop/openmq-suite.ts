// Builds the JUnit suite in jms/ against a stock Open MQ client, and runs it against a Waybill process.
// For the client of `javax.jms`, the same source is compiled with that name in place of `jakarta.jms`.
// With JMS_CLASS set, only the classes whose names contain it are run.

import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { delimiter, dirname, join, sep } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { openMqHash } from "../../src/security/openmq-digest.ts";
import { readUsers, writeUsers } from "../../src/security/users-file.ts";
import { waybillCommand } from "../support/broker-process.ts";
import { installOpenMq, OPEN_MQ_VERSIONS } from "../support/peers/openmq.ts";
import { startPostgres } from "../support/postgres.ts";
import { cachedBuild } from "../support/tools/build.ts";
import { Child, run } from "../support/tools/child.ts";
import { QUICK_JVM, runMaven } from "../support/tools/java.ts";
import { scratchDirectory } from "../support/tools/paths.ts";
import { JMS_PROJECT } from "./clients/programs.ts";
import { type RestartableBroker, startRestartableBroker } from "./restartable-broker.ts";

type Api = keyof typeof OPEN_MQ_VERSIONS;

const PACKAGES = {
  jakarta: ["standard", "features", "openmq", "spring", "jakarta"],
  javax: ["standard", "features", "openmq"],
};
const SERVICES = ["portmapper", "portmappers", "jms", "jmss", "web", "webs"];
/** Each would slow every restart. */
const UNUSED_SERVICES = ["admin", "admins", "amqps", "stomp", "stomps"];
const QUICK_TOOL = QUICK_JVM.map((flag) => `-J${flag}`);
const TRUST_STORE_PASSWORD = "certificates";

/** By their paths below `java`. A file in src/openmq takes the place of one in src/test. */
function sourcesOf(api: Api): Map<string, string> {
  const ports = join("waybill", "interop", "Ports.java");
  const sources = new Map([[ports, join(JMS_PROJECT, "src", "main", "java", ports)]]);
  for (const root of ["test", "openmq"].map((name) => join(JMS_PROJECT, "src", name, "java"))) {
    for (const path of readdirSync(root, { recursive: true, encoding: "utf8" }).sort()) {
      const [, , folder, file] = path.split(sep);
      if (path.endsWith(".java") && (file === undefined || PACKAGES[api].includes(folder!)))
        sources.set(path, join(root, path));
    }
  }
  return sources;
}

async function build(api: Api): Promise<string> {
  const { clientClassPath } = await installOpenMq(OPEN_MQ_VERSIONS[api]);
  const pom = join(JMS_PROJECT, "src", "openmq", "libraries.xml");
  const libraries = await cachedBuild("openmq-libraries", [pom], async (into) => {
    const goal = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies";
    await runMaven(["--file", pom, goal, `-DoutputDirectory=${into}`], into);
  });
  const jars = readdirSync(libraries).filter((jar) => api === "jakarta" || jar.startsWith("junit"));
  const classPath = [clientClassPath, ...jars.map((jar) => join(libraries, jar))].join(delimiter);
  const sources = sourcesOf(api);
  const classes = await cachedBuild(`openmq-suite-${api}`, [pom, ...sources.values()], async (into) => {
    for (const [path, file] of sources) {
      mkdirSync(dirname(join(into, path)), { recursive: true });
      writeFileSync(join(into, path), readFileSync(file, "utf8").replaceAll("jakarta.jms", `${api}.jms`));
    }
    const flags = [...QUICK_TOOL, "-encoding", "UTF-8", "-parameters", "-proc:none"];
    await run("javac", [...flags, "-cp", classPath, ...sources.keys()], { cwd: into });
  });
  return [classes, join(JMS_PROJECT, "src", "test", "resources"), classPath].join(delimiter);
}

async function addCertificateAndImportedUser(directory: string, trustStore: string): Promise<void> {
  await run(process.execPath, [waybillCommand, "cert", "create", "--host", "localhost", "--data", directory]);
  const certificate = join(directory, "tls", "certificate.pem");
  const store = ["-keystore", trustStore, "-storepass", TRUST_STORE_PASSWORD];
  await run("keytool", [...QUICK_TOOL, "-importcert", "-noprompt", "-file", certificate, ...store]);
  const imported = { name: "imported", groups: [], active: true, openMqHash: openMqHash("imported", "old secret") };
  await writeUsers(directory, readUsers(directory).set(imported.name, imported));
}

/** Reports each class as a test. Tests marked `@NotForOpenMq` are left out, and each says why. */
export function testThroughOpenMqClient(api: Api): void {
  const classNames = [...sourcesOf(api).keys()]
    .filter(
      (path) => path.endsWith("Test.java") && !/^@NotForOpenMq/m.test(readFileSync(sourcesOf(api).get(path)!, "utf8")),
    )
    .map((path) => path.slice(0, -".java".length).replaceAll(sep, "."))
    .filter((name) => name.includes(process.env.JMS_CLASS ?? ""));
  let broker: RestartableBroker | undefined;
  let cases: string[];

  beforeAll(async () => {
    using work = scratchDirectory("junit");
    const trustStore = join(work.path, "trusted.p12");
    const classPath = await build(api);
    await using postgres = classNames.some((name) => name.includes("Narayana"))
      ? await startPostgres({ max_prepared_transactions: 2 })
      : undefined;
    broker = await startRestartableBroker(join(JMS_PROJECT, "waybill.yaml"), {
      services: SERVICES,
      settings: {
        ...Object.fromEntries(UNUSED_SERVICES.map((name) => [`services.${name}.enabled`, false])),
        "services.jmss.authentication": "digest",
      },
      prepare: (directory) => addCertificateAndImportedUser(directory, trustStore),
    });
    const trust = [
      `-Djavax.net.ssl.trustStore=${trustStore}`,
      `-Djavax.net.ssl.trustStorePassword=${TRUST_STORE_PASSWORD}`,
    ];
    const junit = new Child(
      "java",
      [
        ...[...QUICK_JVM, ...trust, "-cp", classPath, "org.junit.platform.console.ConsoleLauncher", "execute"],
        ...["--exclude-tag=not-for-openmq", "--reports-dir=.", ...classNames.map((name) => `--select-class=${name}`)],
      ],
      { cwd: work.path, env: { ...broker.environment, ...postgres?.env } },
    );
    await junit.finish(540_000);
    if (!junit.stdout.includes("Test run finished")) throw junit.failure("did not finish");
    cases = readFileSync(join(work.path, "TEST-junit-jupiter.xml"), "utf8").split("<testcase ").slice(1);
  });

  afterAll(async () => {
    await using stopping = broker;
    await stopping?.stop();
  });

  test.each(classNames)("%s", (name) => {
    const own = cases.filter((report) => report.includes(` classname="${name}"`));
    expect(own.length).toBeGreaterThan(0);
    expect(
      own.filter((report) => /<(failure|error|skipped)/.test(report)).map((report) => report.slice(0, 2000)),
    ).toEqual([]);
  });
}

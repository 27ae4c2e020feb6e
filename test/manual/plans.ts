// What each page takes for granted, and which of its blocks cannot be run here. A page with no plan gets a running
// broker and a user NAME. Steps are named by any part of their text.

import { randomBytes } from "node:crypto";
import { copyFileSync, readFileSync, rmSync } from "node:fs";
import { delimiter, join } from "node:path";
import { expect, onTestFinished, vi } from "vitest";
import { addUser } from "../../src/security/user-edits.ts";
import type { Postgres } from "../support/postgres.ts";
import { projectRoot } from "../support/tools/paths.ts";
import * as tools from "../support/tools/system-packages.ts";
import type { Desk } from "./desk.ts";
import { PASSWORD } from "./terminal.ts";

type Action = (desk: Desk) => unknown;

export interface Plan {
  /** False if the page starts its own. */
  readonly broker?: false;
  readonly tools?: readonly tools.SystemTool[];
  readonly prepare?: Action;
  /** What has happened elsewhere by the time of a step. */
  readonly before?: Record<string, Action>;
  /** Checks an effect that the page describes and does not show. */
  readonly afterwards?: Action;
  /** The file that a block is meant for. */
  readonly saved?: Record<string, string>;
  readonly exitCodes?: Record<string, number>;
  /** Output that differs from run to run, beyond times, addresses and ids. */
  readonly varying?: readonly RegExp[];
  /** With the reason. Commands are still checked against the grammar, and TypeScript for its types. */
  readonly notRun?: Record<string, string>;
}

const INSTALLS = "It installs packages. test/system/package.test.ts installs the tarball and the git URL.";
const NEEDS_ROOT = "It changes the system. test/system/deployment.test.ts runs the unit's commands.";
const NEEDS_DOCKER = "It needs a container engine. test/system/deployment.test.ts runs the image's commands.";
const NEEDS_OWN_SERVER = "It sets up the reader's own database servers.";
const DIAGRAM = "A diagram.";

let database: Promise<Postgres> | undefined;

function sharedDatabase(): Promise<Postgres> {
  database ??= import("../support/postgres.ts").then((it) => it.startPostgres({ max_prepared_transactions: 4 }));
  return database;
}

export async function stopDatabase(): Promise<void> {
  await (await database)?.[Symbol.asyncDispose]();
}

/** From here on, every database that the page names is one empty schema. */
async function newSchema(desk: Desk): Promise<void> {
  desk.standIn(/'?postgres:\/\/[^\s']*'?/g, `'${(await sharedDatabase()).freshUrl()}'`);
}

const withUser = (name: string, groups: string[] = []): Action => {
  return (desk) => addUser(desk.path("data"), name, { password: PASSWORD, groups });
};

async function connectAs(desk: Desk, user: string) {
  await withUser(user)(desk);
  const { connect } = await import("../../src/client/index.ts");
  const url = `amqp://127.0.0.1:${desk.broker().ports.amqp}`;
  const connection = await connect(url, { user, password: PASSWORD, reconnectAttempts: 0, onError() {} });
  onTestFinished(() => connection.close().catch(() => {}));
  return connection;
}

/** Another broker, in `far`, that stands for these hosts. Each has a file with the password of the user `shop`. */
async function farSide(desk: Desk, passwordFiles: Record<string, string>): Promise<void> {
  await addUser(desk.path("far"), "shop", { password: PASSWORD });
  await desk.type("waybill start --data far");
  for (const [host, file] of Object.entries(passwordFiles)) {
    desk.standIn(`@${host}`, `@127.0.0.1:${desk.broker("far").ports.amqp}`);
    desk.write(file, `${PASSWORD}\n`);
  }
}

async function withQpidJms(desk: Desk, ...more: string[]): Promise<void> {
  const { javaArguments } = await import("../interop/clients/programs.ts");
  await desk.type(`export CLASSPATH='${[(await javaArguments("Client")).at(-2), ...more].join(delimiter)}'`);
}

async function expectToReceive(desk: Desk, what: string, body: string): Promise<void> {
  await desk.type(`waybill receive ${what} > received`);
  expect(readFileSync(desk.path("received"), "utf8")).toBe(body);
}

export const plans: Record<string, Plan> = {
  "README.md": { broker: false, tools: [tools.JDK, tools.MAVEN, tools.PYTHON_BUILD], notRun: { "npm ci": INSTALLS } },
  "examples/xa-postgres/README.md": {
    async prepare(desk) {
      const variables = Object.entries((await sharedDatabase()).env).map((pair) => pair.join("="));
      await desk.type(`export ${variables.join(" ")}`);
    },
  },
  "docs/architecture.md": { notRun: { "protocols → session": DIAGRAM } },
  "docs/cli.md": {
    prepare(desk) {
      for (const name of ["invoice.pdf", "a.json", "b.json"]) desk.write(name, "{}");
      desk.write("orders.txt", "an order\n".repeat(10));
      desk.write("backup.tar", randomBytes(1_500_000));
    },
    before: {
      "--count 10": (desk) => desk.type("waybill send orders --lines -p region=EU < orders.txt"),
      async "--subscription audit"(desk) {
        await desk.type("waybill receive /topic/prices --subscription audit --count all --timeout 1ms");
        await desk.type("waybill send /topic/prices 2.50");
      },
      "> orders.jsonl": (desk) => desk.type("waybill queue purge orders --yes && waybill send orders taken"),
    },
    afterwards: (desk) => expectToReceive(desk, "orders", "taken"),
  },
  "docs/clients.md": { tools: [tools.PROTON_PYTHON], prepare: withQpidJms },
  "docs/cluster.md": {
    broker: false,
    async prepare(desk) {
      await newSchema(desk);
      desk.standIn(/10\.0\.0\.\d/g, "127.0.0.1");
      desk.standIn("/var/lib/waybill", "restored");
    },
    before: {
      async "cluster status"(desk) {
        await desk.type("waybill start --cluster postgres://db --node c");
        await desk.stop("data-c");
        await desk.type("until waybill cluster status | grep '^2 of 3 nodes live, and 3 of 3'; do sleep 0.2; done");
      },
      "waybill restore": newSchema,
    },
    // The traffic, and which node took over.
    varying: [/(?<= )\d+(?= {2}|$)/g, /(?<=live +)[a-c,]+/g, /(?<=^c +serving +)[ab]/g],
  },
  "docs/directory.md": {
    async prepare(desk) {
      await withUser("billing")(desk);
      desk.write("billing-password", `${PASSWORD}\n`);
      desk.write("src/main/resources/.keep", "");
      desk.standIn(/mq[12](?=:)/g, "127.0.0.1");
      await withQpidJms(desk, "src/main/resources");
    },
    afterwards: (desk) => expectToReceive(desk, "eu.orders", '{"id":7}'),
  },
  "docs/forwarding.md": {
    async prepare(desk) {
      await farSide(desk, { "hq.example.com:5672": "hq-password", rabbit: "rabbit-password" });
      await desk.type("waybill send jobs pulled --data far");
    },
    async afterwards(desk) {
      await expectToReceive(desk, "orders --data far", "one kettle");
      await expectToReceive(desk, "jobs", "pulled");
    },
  },
  "docs/getting-started.md": {
    broker: false,
    saved: { "destinations:": "data/waybill.yaml" },
    notRun: { "npm ci": INSTALLS, "npm install": INSTALLS },
  },
  "docs/management.md": {
    tools: [tools.CURL],
    prepare: withUser("ops", ["admin"]),
    before: {
      async "waybill trace"(desk) {
        await (await connectAs(desk, "shop")).send("orders", { text: "order", messageId: "ID:7f3a" });
        await using consumer = await (await connectAs(desk, "billing")).consumer("orders");
        (await consumer.receive())!.reject();
      },
    },
  },
  "docs/messaging.md": { exitCodes: { "==": 2 } },
  "docs/migration.md": {
    broker: false,
    async prepare(desk) {
      desk.write("imqbroker/props/config.properties", "imq.system.max_count=500\n");
      desk.write("imqbroker/etc/passwd", "admin:-2d5455c8583c24eec82c7a1e273ea02e:admin:1\n");
      desk.write("imqbroker/etc/accesscontrol.properties", "version=JMQFileAccessControlModel/100\n");
      desk.standIn("/opt/mq/var/instances/imqbroker", "imqbroker");
      for (const name of ["config.xml", "jms/shop-jms.xml"]) {
        const xml = readFileSync(join(projectRoot, "test", "import", "weblogic", name), "utf8");
        desk.write(`domain/config/${name}`, xml.replace(/<foreign-server.*<\/foreign-server>/s, ""));
      }
      desk.standIn("$DOMAIN_HOME", "domain");
      desk.standIn("amqps://mq.example.org", "amqps://127.0.0.1:5672");
    },
    notRun: {
      "--from mq://": "It needs a running Open MQ, which test/interop/migration/live.test.ts starts and imports.",
      asadmin: "It needs GlassFish or Payara.",
    },
  },
  "docs/monitoring.md": { notRun: { scrape_configs: "Prometheus's own settings." } },
  "docs/openmq.md": {
    async prepare(desk) {
      const { installOpenMq } = await import("../support/peers/openmq.ts");
      await withQpidJms(desk, (await installOpenMq()).clientClassPath);
    },
    afterwards: (desk) => expectToReceive(desk, "orders", "hello"),
  },
  "docs/operations.md": {
    async prepare(desk) {
      const billing = await connectAs(desk, "billing");
      const ids = ["ID:7f3a", ...Array.from({ length: 411 }, (_, i) => `ID:${i}`)];
      await Promise.all(ids.map((messageId) => billing.send("orders", { text: "order", messageId })));
      const session = await billing.session({ acknowledge: "individual" });
      await (await session.consumer("orders", { prefetch: 0 })).receive();
      const { ports, user, password } = desk.broker();
      const headers = { authorization: `Basic ${btoa(`${user}:${password}`)}` };
      const why = () => fetch(`http://127.0.0.1:${ports.admin}/api/why?queue=orders`, { headers });
      const isHeldTooLong = async () => (await (await why()).text()).includes("2 things");
      await vi.waitUntil(isHeldTooLong, { timeout: 60_000, interval: 250 });
    },
    notRun: { "npm ci": INSTALLS, "sudo ": NEEDS_ROOT, "docker ": NEEDS_DOCKER, "@mq.example.org": NEEDS_DOCKER },
  },
  "docs/security.md": {
    broker: false,
    before: {
      "clients.pem": (desk) => copyFileSync(desk.path("data/tls/certificate.pem"), desk.path("data/clients.pem")),
    },
    saved: { JMQFileAccessControlModel: "data/accesscontrol.properties" },
    exitCodes: { "access check": 1 },
  },
  "docs/settings.md": { broker: false, exitCodes: { "amqp.prot": 2 } },
  "docs/stomp-and-http.md": {
    tools: [tools.STOMP_PYTHON, tools.CURL],
    notRun: { "@stomp/stompjs": "It is for a browser. test/interop/browser.test.ts runs stompjs in one." },
    afterwards: (desk) => expect(readFileSync(desk.path("order.json"), "utf8")).toBe('{"item":"tea"}'),
  },
  "docs/storage.md": {
    prepare: (desk) => desk.standIn("/var/lib/waybill", "restored"),
    before: {
      async "start --store"(desk) {
        await desk.stop();
        rmSync(desk.path("data"), { recursive: true });
        await newSchema(desk);
      },
      async "--data old"(desk) {
        await desk.type("waybill start --data old");
        await newSchema(desk);
      },
      "--cluster": newSchema,
    },
    notRun: { "sudo -u postgres": NEEDS_OWN_SERVER, pg_basebackup: NEEDS_OWN_SERVER, "ALTER SYSTEM": NEEDS_OWN_SERVER },
  },
};

// `waybill import openmq INSTANCE-DIR`

import { readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { applyPlan } from "../../src/config/import/apply.ts";
import { planOpenMqImport } from "../../src/config/import/openmq/import-instance.ts";
import { loadSettings } from "../../src/config/load-settings.ts";
import { readAccessFile } from "../../src/security/access-file.ts";
import { identityOf } from "../../src/security/authenticator.ts";
import { openMqHash } from "../../src/security/openmq-digest.ts";
import { Rights } from "../../src/security/rights.ts";
import { readUsers } from "../../src/security/users-file.ts";
import { expectOneLineFailure, outputOf, waybill } from "../cli/waybill-command.ts";
import { folderWith, imported } from "./imported.ts";

const PASSWD = [
  ["admin", "admin", "admin"],
  ["guest", "guest", "anonymous"],
  ["ana", "secret", "user"],
  ["a b", "x", "user"],
]
  .map(([name, password, group]) => `${name}:${openMqHash(name!, password!)}:${group}:1\n`)
  .join("");
const RULES = `version=JMQFileAccessControlModel/100
connection.NORMAL.allow.user=*
connection.ADMIN.allow.group=admin,mq-operators
queue.*.consume.allow.user=*
queue.jobs.consume.allow.user=ana
queue.jobs.consume.deny.user=ana, no one
topic.*.browse.allow.user=*
Queue.*.produce.allow.user=*
`;

/** Every property that Open MQ's manual documents, each with a value that is not its default. */
const EVERY_PROPERTY =
  `service.activelist=jms,ssljms,httpjms,httpsjms,admin ping.interval=9 hostname=127.0.0.2 portmapper.port=7000
  portmapper.hostname=127.0.0.3 portmapper.backlog=9000 jms.tcp.backlog=9 jms.tcp.port=7001 jms.tcp.hostname=127.0.0.4 ssljms.tls.port=7002
  admin.tcp.port=7003 jms.min_threads=1 jms.max_threads=9 jms.threadpool_model=shared shared.connectionMonitor_limit=9
  httpjms.http.servletHost=h httpjms.http.servletPort=9 httpjms.http.pullPeriod=9 httpsjms.https.connectionTimeout=9
  message.expiration.interval=9 system.max_count=500 system.max_size=64m message.max_size=512k red.threshold=99 green.count=9
  transaction.autorollback=true transaction.producer.maxNumMsgs=200000 transaction.consumer.maxNumMsgs=100
  transaction.message.maxConsecutiveRollbacks=4 persist.store=jdbc persist.file.sync.enabled=false
  persist.file.message.max_record_size=2m persist.file.destination.message.filepool.limit=9
  persist.file.message.filepool.cleanratio=9 persist.file.message.cleanup=true brokerid=b persist.jdbc.dbVendor=db2
  persist.jdbc.db2.password=hush authentication.type=basic httpjms.authentication.type=digest
  authentication.basic.user_repository=ldap authentication.client.response.timeout=5 accesscontrol.enabled=true
  accesscontrol.file.filename=rules ssljms.accesscontrol.enabled=false httpjms.accesscontrol.file.filename=rules
  passfile.enabled=true passfile.dirpath=/gone passfile.name=secrets keystore.file.dirpath=\${imq.varhome}/gone
  keystore.file.name=keys keystore.password=hush user_repository.ldap.server=127.0.0.1:1389
  user_repository.ldap.principal=cn=mq user_repository.ldap.password=hush user_repository.ldap.base=ou=people
  user_repository.ldap.uidattr=cn user_repository.ldap.usrfilter=(l=x) user_repository.ldap.usrformat=dn
  user_repository.ldap.grpsearch=true user_repository.ldap.grpbase=ou=groups user_repository.ldap.gidattr=ou
  user_repository.ldap.memattr=uniquemember user_repository.ldap.grpfilter=(l=y) user_repository.ldap.timeout=2
  user_repository.ldap.ssl.enabled=true metrics.enabled=true metrics.interval=30 log.level=WARNING log.file.output=ERROR|WARNING
  log.console.output=NONE log.syslog.output=ALL log.file.dirpath=logs log.file.filename=mq.txt log.file.rolloverbytes=1048576
  log.file.rolloversecs=-1 log.console.stream=OUT log.syslog.facility=LOG_LOCAL3 log.syslog.logpid=false
  log.syslog.logconsole=true log.syslog.identity=mq log.timezone=Asia/Tokyo metrics.topic.enabled=false
  metrics.topic.interval=5 metrics.topic.persist=true metrics.topic.timetolive=9 autocreate.destination.maxNumMsgs=50
  autocreate.destination.maxTotalMsgBytes=1m autocreate.destination.maxBytesPerMsg=-1
  autocreate.destination.limitBehavior=FLOW_CONTROL autocreate.destination.maxNumProducers=9
  autocreate.destination.isLocalOnly=false autocreate.destination.useDMQ=false autocreate.queue.maxNumActiveConsumers=2
  autocreate.queue.maxNumBackupConsumers=0 autocreate.queue.consumerFlowLimit=20 autocreate.topic.consumerFlowLimit=30
  autocreate.queue.localDeliveryPreferred=true autocreate.queue=false autocreate.topic=false autocreate.reaptime=600
  destination.DMQ.truncateBody=true destination.logDeadMsgs=true cluster.brokerlist=a,b cluster.masterbroker=a
  cluster.url=file:/gone cluster.transport=ssl cluster.hostname=a cluster.port=9 cluster.locktimeout=9`
    .split(/\s+/)
    .map((line) => `imq.${line}`);

function instance(properties = "", files: Record<string, string | Buffer> = {}): string {
  const usual = { "etc/passwd": PASSWD, "etc/accesscontrol.properties": RULES };
  return folderWith({ "props/config.properties": properties, ...usual, ...files });
}

function rightsOfAna(directory: string): Rights {
  return new Rights(identityOf("ana", ["user"], "file"), readAccessFile(join(directory, "accesscontrol.properties")));
}

test("B9 to B165: every property is mapped, or left with a reason, and no password is shown", async () => {
  const encoded = `imq.user_repository.ldap.password{1f4D5101F4}=7a:${btoa("hush hush")}`;
  const files = {
    "etc/rules": RULES.replace(", no one", ""),
    "etc/secrets": encoded,
    "etc/keys": Buffer.of(0x30, 0x82),
  };
  const plan = planOpenMqImport(instance(EVERY_PROPERTY.join("\n"), files), false);
  const { settings, directory, said } = await imported(plan);
  const report = plan.lines().join("\n");
  expect(EVERY_PROPERTY.map((line) => line.split("=")[0]!).filter((key) => !report.includes(key))).toEqual([]);
  expect(said("left")).not.toMatch(/does not know|must be|no setting/);
  expect(report).not.toContain("hush");
  expect(settings).toMatchObject({
    services: {
      portmapper: { port: 7000, host: "127.0.0.3", backlog: 9000 },
      jms: { port: 7001, host: "127.0.0.4", users: "ldap", handshakeTimeout: 5000, backlog: 4096 },
      jmss: { port: 7002, host: "127.0.0.2", enabled: true, accessFile: "accesscontrol-ssljms.properties" },
      imqcmd: { port: 7003 },
      web: { users: "file", accessFile: "accesscontrol-httpjms.properties" },
    },
    tls: { pkcs12: "tls/keystore.p12" },
    ldap: {
      ...{
        urls: ["ldaps://127.0.0.1:1389"],
        bindDn: "cn=mq",
        userBase: "ou=people",
        userAttribute: "cn",
        userFilter: "(l=x)",
      },
      ...{ groupBase: "ou=groups", groupAttribute: "ou", memberAttribute: "uniquemember", groupFilter: "(l=y)" },
      ...{ adminGroups: ["admin", "mq-operators"], timeout: 2000 },
    },
    limits: { maxMessages: 500, maxSize: 64 * 2 ** 20, maxMessageSize: 512 * 1024 },
    transactions: { rollBackPreparedAtStart: true, maxMessages: 200_100 },
    delivery: { maxAttempts: 4 },
    autoCreate: { queues: false, topics: false, reapAfter: 600_000 },
    deadMessages: { truncateBody: true, log: true },
    metrics: { topics: { enabled: false, interval: 5000, persistent: true, timeToLive: 9000 } },
    log: {
      ...{ level: "warn", timeZone: "Asia/Tokyo", metricsEvery: 30_000, console: { stream: "stdout" } },
      file: { path: "log/mq.txt", rollOverSize: 2 ** 20, rollOverAge: 0 },
      syslog: { facility: "local3", includePid: false, consoleIfUnreachable: true, identity: "mq" },
    },
    destinations: [
      { name: ">", maxMessages: 50, maxSize: 2 ** 20, whenFull: "flow-control", maxProducers: 9, keepDead: false },
      {
        kind: "queue",
        maxActiveConsumers: 2,
        maxBackupConsumers: 0,
        consumerFlowLimit: 20,
        localDeliveryPreferred: true,
      },
      { kind: "topic", consumerFlowLimit: 30 },
    ],
  });
  const secret = join(directory, "ldap-password");
  expect([readFileSync(secret, "utf8"), statSync(secret).mode & 0o077]).toEqual(["hush hush\n", 0]);
});

test("by default other hosts, preset passwords and digest logins are refused, and the report says so", async () => {
  const { settings, directory, said } = await imported(planOpenMqImport(instance("imq.autocreate.Queue=false"), false));
  expect(settings.services).toMatchObject({
    portmapper: { host: "127.0.0.1" },
    jms: { host: "127.0.0.1", authentication: "basic" },
  });
  expect([...readUsers(directory).values()]).toEqual([
    { name: "ana", groups: ["user"], active: true, openMqHash: openMqHash("ana", "secret") },
  ]);
  for (const who of [
    "Clients on other hosts",
    "Digest logins",
    "user guest",
    "user admin",
    "user a b",
    "ana: queue.jobs",
    "mq.sys.dmq",
  ]) {
    expect(said("refused")).toContain(who);
  }
  expect(said("left")).toMatch(/imq.autocreate.Queue: .* letter case/);
  const ana = rightsOfAna(directory);
  const asked = [
    ["consume", "other"],
    ["consume", "jobs"],
    ["consume", "mq.sys.dmq"],
    ["produce", "other"],
  ] as const;
  expect(asked.map(([action, name]) => ana.to(action, "queue", name).allowed)).toEqual([true, false, false, false]);
});

test("--keep-access keeps each of those, with a warning", async () => {
  const { settings, directory, said } = await imported(planOpenMqImport(instance(), true));
  expect(settings.services).toMatchObject({
    portmapper: { host: "0.0.0.0" },
    jms: { host: "0.0.0.0", authentication: "digest" },
  });
  expect([...readUsers(directory).keys()]).toEqual(["admin", "guest", "ana"]);
  expect(["jobs", "mq.sys.dmq"].map((name) => rightsOfAna(directory).to("consume", "queue", name).allowed)).toEqual([
    true,
    true,
  ]);
  for (const part of ["Other hosts", "digest", "user guest", "user admin", "cancelled out", "mq.sys.dmq"]) {
    expect(said("warnings")).toContain(part);
  }
});

test("files read the same with a byte-order mark, CRLF and spacing", () => {
  const saved = (text: string) => `\ufeff${text.replace(/=|:/g, " $& ").replaceAll("\n", " \r\n\r\n")}`;
  const properties = "imq.system.max_size=10M\nimq.autocreate.queue=FALSE\n";
  const files = { "etc/passwd": saved(PASSWD), "etc/accesscontrol.properties": saved(RULES) };
  expect(planOpenMqImport(instance(saved(properties), files), true)).toEqual(
    planOpenMqImport(instance(properties), true),
  );
});

test.each([
  ["\nimq.system.max_count=1,000", {}, /line 2: imq.system.max_count is "1,000"/],
  ["imq.accesscontrol.file.filename=strict", {}, /access file "strict" was not found/],
  ["imq.accesscontrol.file.url=file:/gone", {}, /By imq.accesscontrol.file.url, the access rules are not in a local/],
  ["imq.jms.accesscontrol.file.url=file:/gone", {}, /By imq.jms.accesscontrol.file.url/],
  ["imq.accesscontrol.type=jaas", {}, /By imq.accesscontrol.type/],
  [
    "imq.authentication.type=basic\nimq.authentication.basic.user_repository=ldap",
    {},
    /line 6: a rule cannot name "no one", who would be denied no more/,
  ],
  ["", { "etc/passwd": "ana:secret\n" }, /passwd" line 1: this is not name:hash/],
  ["", { "etc/accesscontrol.properties": "queue.*.consume.allow.user=*" }, /version is missing/],
])("a fault stops the import, and names its place: %#", (properties, files, cause) => {
  expect(() => planOpenMqImport(instance(properties, files), false)).toThrow(cause);
});

test("rules in a folder that is gone are not taken for Open MQ's usual ones", () => {
  const folder = folderWith({ "props/config.properties": "imq.accesscontrol.file.dirpath=/gone" });
  expect(() => planOpenMqImport(folder, false)).toThrow(/access file "accesscontrol.properties" was not found/);
});

test("the rules that every application was under hold for the protocols that Open MQ lacked", async () => {
  const properties = "imq.accesscontrol.enabled=false\nimq.jms.accesscontrol.enabled=true";
  const { services } = (await imported(planOpenMqImport(instance(properties), false))).settings;
  const files = ["jms", "jmss", "amqp", "amqps", "stomp", "stomps", "web", "webs"].map(
    (key) => services[key].accessFile,
  );
  expect(new Set(files)).toEqual(new Set(["accesscontrol-jms.properties"]));
  expect(services.imqcmd.accessFile).toBeUndefined();
});

test.each([
  "imq.httpjms.accesscontrol.file.filename=strict\nimq.wsjms.accesscontrol.file.filename=same",
  "imq.httpjms.accesscontrol.file.filename=strict",
  "imq.wsjms.accesscontrol.enabled=false",
])("two services that become one stop the import if their rules differ: %#", (properties) => {
  const files = { "etc/strict": `${RULES}queue.pay.consume.deny.user=*`, "etc/same": RULES };
  const plan = (more: string) =>
    planOpenMqImport(instance(`imq.service.activelist=httpjms,wsjms\n${more}`, files), true);
  expect(() => plan(properties)).toThrow(/httpjms and wsjms have different access rules/);
  expect(plan("imq.wsjms.accesscontrol.file.filename=same").settings.has("services.web.accessFile")).toBe(true);
});

test.each([false, true])("a name in another letter case admits nobody new (--keep-access: %s)", async (keepAccess) => {
  const allowed = { his: "user=Bob", own: "user=bob", both: "user=Bob,bob", theirs: "group=Ops", ours: "group=ops" };
  const rules = Object.entries(allowed).map(([queue, who]) => `queue.${queue}.produce.allow.${who}\n`);
  const files = {
    "etc/passwd": "bob:1:ops:1\nBob:2:Ops:1\n",
    "etc/accesscontrol.properties": `${RULES}${rules.join("")}queue.shut.consume.deny.user=Bob`,
  };
  const { directory, said } = await imported(planOpenMqImport(instance("", files), keepAccess));
  const bob = new Rights(
    identityOf("bob", ["ops"], "file"),
    readAccessFile(join(directory, "accesscontrol.properties")),
  );
  expect(Object.keys(allowed).filter((name) => bob.to("produce", "queue", name).allowed)).toEqual([
    "own",
    "both",
    "ours",
  ]);
  expect(said("changed")).toMatch(/queue.his.produce.allow.user.*"Bob" was left out/);
  expect(said("refused")).toMatch(/bob: queue.shut.consume.deny.user/);
});

test("a pattern, which matched no queue in Open MQ, opens none", async () => {
  const files = { "etc/accesscontrol.properties": `${RULES}queue.pay.*.produce.allow.user=ana` };
  const { directory } = await imported(planOpenMqImport(instance("", files), true));
  expect(rightsOfAna(directory).to("produce", "queue", "pay.out").allowed).toBe(false);
});

test("nobody becomes an administrator whom Open MQ kept from imqcmd", async () => {
  const groups = { cased: "Admin", denied: "mq-operators,interns", allowed: "mq-operators" };
  const files = {
    "etc/passwd": Object.entries(groups)
      .map(([name, group]) => `${name}:1:${group}:1\n`)
      .join(""),
    "etc/accesscontrol.properties": `${RULES}connection.ADMIN.deny.group=interns`,
  };
  const { directory } = await imported(planOpenMqImport(instance("", files), true));
  const users = [...readUsers(directory).values()].map(({ name, groups }) => identityOf(name, groups, "file"));
  expect(users.filter(({ admin }) => admin).map(({ name }) => name)).toEqual(["allowed"]);
});

test("a value that the broker would refuse is left, so that it still starts", async () => {
  const { said } = await imported(
    planOpenMqImport(instance("imq.message.max_size=2000m\nimq.log.timezone=Mars"), false),
  );
  expect(said("left")).toMatch(/imq.message.max_size: .* to 1GiB.*\nimq.log.timezone: .*"Mars"/);
});

test("what an operator has set stays and still outranks, and a second import changes nothing", async () => {
  const own = '# ours\nLimits:\n  max-destinations: 9\ndestinations:\n  - { name: "eu.>", maxMessages: 5 }\n';
  const plan = planOpenMqImport(instance("imq.autocreate.destination.maxNumMsgs=50\nimq.system.max_count=7"), false);
  const { settings, directory } = await imported(plan, folderWith({ "waybill.yaml": own }));
  expect(settings.limits).toMatchObject({ maxDestinations: 9, maxMessages: 7 });
  expect(settings.destinations.map(({ maxMessages }) => maxMessages)).toEqual([50, 5]);
  expect(readFileSync(join(directory, "waybill.yaml"), "utf8")).toContain("# ours");
  expect(await applyPlan(plan, { directory })).toEqual([]);
});

test("nothing is replaced without --force, which keeps a copy", async () => {
  const own = "limits:\n  maxMessages: 3\n";
  const directory = folderWith({ "waybill.yaml": own });
  const command = ["import", "openmq", instance("imq.system.max_count=7"), "--data", directory];
  expectOneLineFailure(await waybill(command), 1, /would replace the setting limits.maxMessages.*--force/);
  expect(await outputOf([...command, "--dry-run"])).toMatch(/Would write .*, replacing the setting limits.maxMessages/);
  expect([readUsers(directory).size, readFileSync(join(directory, "waybill.yaml"), "utf8")]).toEqual([0, own]);
  const { files } = JSON.parse(await outputOf([...command, "--force", "--json"]));
  expect(readFileSync(files.at(-1).backup, "utf8")).toBe(own);
  expect((await loadSettings({ directory })).limits.maxMessages).toBe(7);
});

// `waybill import weblogic`

import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { planWebLogicImport } from "../../src/config/import/weblogic/import-domain.ts";
import { openDirectory } from "../../src/directory/index.ts";
import { folderWith, imported } from "./imported.ts";

const URL = "amqp://127.0.0.1:5672";
const CONFIG = join(import.meta.dirname, "weblogic", "config.xml");
const MODULE = join(import.meta.dirname, "weblogic", "jms", "shop-jms.xml");

const module = (content: string) => `<weblogic-jms>${content}</weblogic-jms>`;
function planOf(files: Record<string, string | Buffer>) {
  const folder = folderWith(files);
  return planWebLogicImport(
    Object.keys(files).map((name) => join(folder, name)),
    URL,
  );
}

test("D102 to D112: destinations keep their limits, their templates' settings and their members", async () => {
  const { settings, said } = await imported(planWebLogicImport([CONFIG], URL));
  const of = (name: string) => settings.destinations.find((one) => one.name === name);
  expect(of("orders")).toEqual({
    ...{ name: "orders", kind: "queue", distributed: true, maxMessages: 5000, keepExpired: true },
    ...{ quota: "shop!small", warnAtMessages: 4000, clearAtMessages: 1000, warnAtSize: 2 ** 20 },
    ...{ maxAttempts: 3, redeliveryDelay: 600_000, maxRedeliveryDelay: 600_000 },
  });
  expect(of("prices")).toMatchObject({
    kind: "topic",
    members: ["s1", "s2"],
    topicPolicy: "partitioned",
    acceptForwarded: false,
  });
  expect(of("weighted")).toMatchObject({ members: ["s1=1", "s3=3"], balancing: "random" });
  expect(of("big")).toMatchObject({ paused: ["production"], maxMessageSize: 2 ** 20 });
  expect(settings.profiles).toMatchObject([
    { clientIdPolicy: "unrestricted", serverAffinity: false, unitOfOrder: ".System" },
  ]);
  expect(said("warnings")).toMatch(/topic news: It was targeted at a server or cluster/);
  expect(said("changed")).toMatch(/queue errors: Redelivery now ends/);
  for (const ignored of ["orders/forward-delay", "news/destination-key", "destination-key newest"]) {
    expect(said("left")).toContain(ignored);
  }
});

test("D113 to D115: far ends start paused, and no password is imported or shown", async () => {
  const plan = planWebLogicImport([MODULE, CONFIG], URL);
  const { settings, directory, said } = await imported(plan);
  expect(settings.remotes).toMatchObject([
    {
      name: "hq!sales",
      url: "amqp://shop@127.0.0.1/queue/jms%2Fsales",
      errorQueue: "hq!late",
      timeToLive: 3_600_000,
      retryDelay: 5000,
    },
    { name: "hq!late", whenExpired: "always-forward" },
  ]);
  expect(settings.destinations).toContainEqual({ name: "hq!sales", kind: "queue", paused: ["consumption"] });
  expect(settings.bridges).toMatchObject([
    { source: "mq.sys.dmq", selector: "JMS_WAYBILL_DMQ_DESTINATION = '/queue/orders'", target: "/queue/errors" },
    {
      source: "/queue/orders",
      target: "object:mqseries.QUEUE1",
      selector: "total > 100 AND region <> 'EU'",
      paused: true,
    },
  ]);
  const objects = await openDirectory(join(directory, "objects.yaml")).list();
  expect(Object.fromEntries(objects.map(({ name, attributes }) => [name, attributes]))).toMatchObject({
    "jms/Shop": { prefetch: 25, "defaults.timeToLiveMs": 60_000 },
    "jms/orders": { name: "orders" },
    "hq/sales": { name: "hq!sales" },
    "mqseries.QCF": { server: "shop!MQJNDI", remoteName: "QCF", user: "weblogic_jms" },
  });
  expect(said("left").match(/Supply it anew/g)).toHaveLength(3);
  const written = readdirSync(directory).map((name) => readFileSync(join(directory, name), "utf8"));
  expect([...written, ...plan.lines()].join()).not.toContain("c2VjcmV0");
});

test("D106 to D109, D114: a factory's, a destination's and an imported topic's other settings come over", async () => {
  const xml = (values) =>
    Object.entries(values)
      .map(([tag, value]) => `<${tag}>${typeof value === "object" ? xml(value) : value}</${tag}>`)
      .join("");
  const factory = {
    "client-params": { "client-id": "app", "subscription-sharing-policy": "Sharable" },
    "load-balancing-params": { "load-balancing-enabled": false, "producer-load-balancing-policy": "Per-JVM" },
    "default-delivery-params": {
      "default-delivery-mode": "Non-Persistent",
      "default-priority": 6,
      "default-time-to-deliver": 7,
      "default-redelivery-delay": 8,
    },
  };
  const queue = {
    "jms-create-destination-identifier": "short",
    "default-unit-of-order": true,
    "delivery-params-overrides": {
      "delivery-mode": "Persistent",
      priority: 1,
      "time-to-live": 2,
      "time-to-deliver": 3,
    },
  };
  const plan = planOf({
    "a-jms.xml":
      module(`<connection-factory name="f">${xml(factory)}</connection-factory><queue name="q">${xml(queue)}</queue>
      <saf-remote-context name="c">${xml({ "saf-login-context": { loginURL: "t3s://far:1" } })}</saf-remote-context>
      <saf-imported-destinations name="i"><saf-remote-context>c</saf-remote-context>
        <saf-topic name="t">${xml({ "remote-jndi-name": "r", "persistent-qos": "At-Most-Once", "non-persistent-qos": "Exactly-Once" })}</saf-topic>
      </saf-imported-destinations>`),
  });
  const { settings, directory, said } = await imported(plan);
  expect(settings).toMatchObject({
    profiles: [{ subscriptionSharing: "sharable", loadBalancing: false, producerBalancing: "per-node" }],
    destinations: [
      {
        name: "short",
        unitOfOrder: "short",
        overridePersistent: true,
        overridePriority: 1,
        overrideTimeToLive: 2,
        overrideDelay: 3,
      },
      {},
    ],
    remotes: [{ url: "amqps://far/topic/r", quality: "at-most-once", nonPersistentQuality: "exactly-once" }],
  });
  expect((await openDirectory(join(directory, "objects.yaml")).describe("f")).attributes).toMatchObject({
    clientId: "app",
    redeliveryDelayMs: 8,
    "defaults.persistent": false,
    "defaults.priority": 6,
    "defaults.delayMs": 7,
  });
  expect(said("left")).not.toContain("qos");
});

test("a login in a URL is neither imported, shown nor taken for a host", () => {
  const plan = planOf({
    "a-jms.xml": module(`
      <foreign-server name="f"><connection-url>tcp://far:1?jms.userName=bo&amp;jms.password=hush</connection-url></foreign-server>
      <saf-remote-context name="c"><saf-login-context><loginURL>t3://bo:hush@far:1</loginURL></saf-login-context></saf-remote-context>
      <saf-imported-destinations name="i">
        <saf-queue name="q"><remote-jndi-name>r</remote-jndi-name></saf-queue><saf-remote-context>c</saf-remote-context>
      </saf-imported-destinations>`),
  });
  const report = plan.lines().join("\n");
  expect(report).not.toContain("hush");
  expect(report).toMatch(/url=tcp:\/\/far:1\?jms.userName=bo\).*url=amqp:\/\/far\/queue\/r/s);
});

test("D68: what a foreign server's properties define is imported as it stands", async () => {
  const server = (name, factory, properties, links) => `<foreign-server name="${name}">
    <initial-context-factory>org.apache.${factory}</initial-context-factory>
    ${Object.entries(properties)
      .map(([key, value]) => `<jndi-property><key>${key}</key><value>${value}</value></jndi-property>`)
      .join("")}
    ${links.map(([tag, remote]) => `<foreign-${tag} name="${name}.${remote}"><remote-jndi-name>${remote}</remote-jndi-name></foreign-${tag}>`).join("")}
  </foreign-server>`;
  const qpid = { "connectionfactory.cf": "amqps://far:5671?jms.password=hush", "queue.in": "eu.orders", odd: "x" };
  const byUrl = [
    { "java.naming.provider.url": "tcp://far:61616" },
    [
      ["connection-factory", "ConnectionFactory"],
      ["destination", "dynamicTopics/prices"],
    ],
  ];
  const plan = planOf({
    "a-jms.xml": module(
      server("q", "qpid.jms.jndi.JmsInitialContextFactory", qpid, [
        ["connection-factory", "cf"],
        ["destination", "in"],
      ]) +
        server("a", "activemq.artemis.jndi.ActiveMQInitialContextFactory", ...byUrl) +
        server("c", "activemq.jndi.ActiveMQInitialContextFactory", ...byUrl),
    ),
  });
  const { directory, said } = await imported(plan);
  const objects = await openDirectory(join(directory, "objects.yaml")).list();
  expect(
    Object.fromEntries(
      objects.map(({ name, type, attributes }) => [name, `${type} ${attributes.urls ?? attributes.name}`]),
    ),
  ).toEqual({
    "q.cf": "factory amqps://far:5671",
    "q.in": "queue eu.orders",
    "a.ConnectionFactory": "factory amqp://far:61616",
    "a.dynamicTopics/prices": "topic prices",
    "c.dynamicTopics/prices": "topic prices",
  });
  expect(said("left")).toMatch(/Supply it anew.*q\/odd.*connects by OpenWire/s);
  expect(plan.lines().join()).not.toContain("hush");
});

test("a file reads the same with a byte-order mark, CRLF, an older namespace and a prefix", () => {
  const clean = readFileSync(MODULE, "utf8");
  const saved = clean
    .replace(/<(\/?)(?=[a-z])/g, "<$1wl:")
    .replace(/xmlns="[^"]*"/, 'xmlns:wl="http://www.bea.com/ns/weblogic/90"')
    .replace(">5000<", ">\n 5000\n<")
    .replaceAll("\n", "\r\n");
  expect(planOf({ "shop-jms.xml": `\ufeff${saved}` }).lines()).toEqual(planOf({ "shop-jms.xml": clean }).lines());
});

test("a name that two modules use takes the long form in both", async () => {
  const queue = module('<queue name="q"/>');
  const { settings } = await imported(planOf({ "a-jms.xml": queue, "b-jms.xml": queue }));
  expect(settings.destinations.map(({ name }) => name)).toEqual(["a!q", "b!q"]);
});

test.each([
  [
    '<!DOCTYPE d [<!ENTITY a "aaa"><!ENTITY b "&a;&a;">]>\n<weblogic-jms><queue name="&b;"/></weblogic-jms>',
    /line 1: this declares an entity/,
  ],
  ['<!DOCTYPE d [\n<!ENTITY % own SYSTEM "own.txt">]><weblogic-jms/>', /line 2: this declares an entity/],
  [
    `<!DOCTYPE d SYSTEM "own.txt">${module("\n<queue name='q'><jndi-name>&own;</jndi-name></queue>")}`,
    /line 2: "&own;" is an entity/,
  ],
  [module(`${"<a>".repeat(5000)}${"</a>".repeat(5000)}`), /not well-formed/],
  [module('\n<queue name="q">'), /line 2: this is not well-formed/],
  [module('<queue name="q">\n<maximum-message-size>1,024</maximum-message-size></queue>'), /line 2: .* plain digits/],
  [module('<queue name="q"><template>t</template></queue>'), /no <template> named "t"/],
  [module("<queue/>"), /has no name/],
  ["<beans/>", /holds <beans>/],
  [Buffer.from(module('<queue name="bücher"/>'), "latin1"), /not UTF-8/],
  [Buffer.from(`\ufeff${module("")}`, "utf16le"), /not UTF-8/],
])("an entity is never expanded, and a fault names its place: %#", (text, cause) => {
  const folder = folderWith({ "a-jms.xml": text, "own.txt": '<!ENTITY own "expanded">' });
  expect(() => planWebLogicImport([join(folder, "a-jms.xml")], URL)).toThrow(cause);
});

test("config.xml leads to no file outside its folder", () => {
  const resource = "<name>m</name><descriptor-file-name>../m-jms.xml</descriptor-file-name>";
  const config = `<domain><jms-system-resource>${resource}</jms-system-resource></domain>`;
  const folder = folderWith({ "config/config.xml": config, "m-jms.xml": module('<queue name="q"/>') });
  const { byHeading } = planWebLogicImport([join(folder, "config/config.xml")], URL);
  expect([byHeading.carried, byHeading.left[0]!.text]).toEqual([[], expect.stringContaining("was not found")]);
});

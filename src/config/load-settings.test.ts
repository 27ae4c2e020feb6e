import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { testDirectory } from "../../test/support/test-directory.ts";
import { loadSettings, type SettingsSources } from "./load-settings.ts";
import { resolveSettings } from "./settings.ts";

function load(file: string | Buffer, sources: Partial<SettingsSources> = {}) {
  const directory = testDirectory();
  writeFileSync(join(directory, "waybill.yaml"), file);
  return loadSettings({ directory, ...sources });
}

test("each source outranks those before it", async () => {
  const portFrom = async (sources: Partial<SettingsSources>) =>
    (await load("services.amqp.port: 1", sources)).services.amqp.port;
  const variables = { WAYBILL_SERVICES_AMQP_PORT: "2" };
  expect(await portFrom({})).toBe(1);
  expect(await portFrom({ variables })).toBe(2);
  expect(await portFrom({ variables, randomPorts: true })).toBe(0);
  const set = ["services.amqp.port=3", "services.amqp.port = 4"];
  expect(await portFrom({ variables, randomPorts: true, set })).toBe(4);
});

test("a YAML list reaches a setting that takes one, and is refused by one that does not", async () => {
  const { ldap } = await load("ldap:\n  userBase: dc=org\n  urls:\n    - ldaps://a\n    - ldaps://b\n");
  expect(ldap.urls).toEqual(["ldaps://a", "ldaps://b"]);
  await expect(load("log.file.levels: [warn]")).rejects.toThrow("is a list, but must be all, none");
});

describe("a file", () => {
  const clean = "services:\n  amqp:\n    idleTimeout: 2min\n    allowAnonymous: true\nlog:\n  level: warn\n";
  const expected = resolveSettings({
    services: { amqp: { idleTimeout: 120_000, allowAnonymous: true } },
    log: { level: "warn" },
  });

  test.each([
    ["nothing odd", clean],
    ["a byte-order mark", `\ufeff${clean}`],
    ["CRLF", clean.replaceAll("\n", "\r\n")],
    ["lone CRs after a comment", `# mine\n${clean}`.replaceAll("\n", "\r")],
    ["no-break spaces", clean.replaceAll(" ", "\u00a0")],
    ["capitals", clean.toUpperCase()],
    ["stray spaces", clean.replaceAll(":", " :  ").replaceAll("\n", "  \n\n")],
    ["a document marker and comments", `---\n# mine\n${clean}store: # nothing yet\n`],
    ["dotted keys", "services.amqp:\n  idle-timeout: 2 min\nservices.amqp.allow_anonymous: yes\nlog.level: 'warn'"],
    ["JSON", '{"services": {"amqp": {"idleTimeout": "2min", "allowAnonymous": true}}, "log": {"level": "warn"}}'],
  ])("with %s reads the same", async (_, text) => expect(await load(text)).toEqual(expected));

  test.each(["", "\n", "# only a comment\n", "---\n", "services:\n  amqp:\n"])("%j sets nothing", async (text) =>
    expect(await load(text)).toEqual(resolveSettings()),
  );

  test("may give a value through an alias", async () => {
    const { store } = await load("store:\n  segmentSize: &size 16m\n  cacheSize: *size");
    expect(store).toEqual({ segmentSize: 2 ** 24, cacheSize: 2 ** 24 });
  });

  test.each([
    ["services:\n  amqp:\n    prot: 1", /line 3: .* "services.amqp.prot". Did you mean services.amqp.port\?$/],
    ["service:\n  amqp:\n    port: 1", /line 1: .* Did you mean services\?$/],
    ["port: 1", /line 1: .* Did you mean services.amqp.port\?$/],
    ["\nservices.amqp.idleTimeout: 60", /line 2: services.amqp.idleTimeout is "60", but .* with its unit/],
    ["limits.maxDestinations: 10.000", /line 1: .* in plain digits/],
    ["log.level:", /line 1: log.level is empty/],
    ["log.level: [info]", /line 1: log.level is a list/],
    ["log.level: info\nlog:\n  Level: warn", /line 3: log.level is already set at .* line 1/],
    ["log:\n  level:warn", /line 1: log must hold lines of the form "key: value"/],
    ["log.level=warn", /line 1: the file must hold lines of the form "key: value"/],
    ["log:\n\tlevel: warn", /line 2: .* Indent with spaces/],
    ["log:\n  level: 'warn", /line 2: this is not valid YAML/],
    ["log.level: warn\n---\nlog.format: json", /line 2: a second YAML document/],
    ["ldap.password: *hunter2", /line 1: a value that begins with \* is an alias(?!.*hunter2)/],
    ["ldap.urls: ldap://me:hunter2@host", /is "ldap:\/\/...@host", but must be/],
    ['"\\e[2J": 1', /no setting "\\u001b\[2J"/],
  ])("%j is refused with its line and cause", (text, message) => expect(load(text)).rejects.toThrow(message));

  test("in UTF-16 is refused as such", async () => {
    await expect(load(Buffer.from(`\ufeff${clean}`, "utf16le"))).rejects.toThrow("Save the file as UTF-8");
  });

  test("is not expanded, however its aliases multiply", async () => {
    const levels = Array.from({ length: 30 }, (_, i) => `  - &a${i + 1} [${Array(9).fill(`*a${i}`)}]\n`);
    await expect(load(`log.level:\n  - &a0 x\n${levels.join("")}`)).rejects.toThrow("log.level is a list");
    await expect(load("services: &loop\n  amqp: *loop")).rejects.toThrow("repeats a section");
  });

  test("must exist only when it was named, and then stands in for the directory's own", async () => {
    const directory = testDirectory();
    expect(await loadSettings({ directory: join(directory, "new") })).toEqual(resolveSettings());
    const file = join(directory, "other.yaml");
    await expect(loadSettings({ directory, file })).rejects.toThrow(/other.yaml": no such file or directory/);
    writeFileSync(file, "log.format: json");
    expect((await load("log.level: warn", { file })).log).toMatchObject({ level: "info", format: "json" });
  });
});

test("__proto__ is an unknown key like any other", async () => {
  await expect(load("__proto__:\n  polluted: 1")).rejects.toThrow('no setting "__proto__"');
  await expect(load("", { set: ["__proto__.polluted=1"] })).rejects.toThrow("no setting");
  expect({}).not.toHaveProperty("polluted");
});

test("variables that Kubernetes makes for services, and empty ones, set nothing", async () => {
  const variables = {
    WAYBILL_SERVICE_HOST: "10.0.0.11",
    WAYBILL_SERVICE_PORT: "5672",
    WAYBILL_SERVICE_PORT_AMQP: "5672",
    WAYBILL_PORT: "tcp://10.0.0.11:5672",
    WAYBILL_PORT_5672_TCP: "tcp://10.0.0.11:5672",
    WAYBILL_PORT_5672_TCP_ADDR: "10.0.0.11",
    WAYBILL_ADMIN_SERVICE_HOST: "10.0.0.12",
    WAYBILL_ADMIN_PORT: "tcp://10.0.0.12:8672",
    WAYBILL_DATA: "/var/lib/waybill",
    WAYBILL_LOG_LEVEL: "",
  };
  expect(await load("", { variables })).toEqual(resolveSettings());
});

test.each([
  [{ variables: { WAYBILL_PORT: "5673" } }, /"WAYBILL_PORT". Did you mean WAYBILL_SERVICES_AMQP_PORT\?/],
  [
    { variables: { WAYBILL_STORE_CACHE_SIZE: "big" } },
    /^Variable "WAYBILL_STORE_CACHE_SIZE": store.cacheSize is "big"/,
  ],
  [{ set: ["log.levl=warn"] }, /^--set: .* Did you mean log.level\?/],
  [{ set: ["log.level"] }, /^--set: "log.level" has no value/],
])("a mistake in %j names its source", (sources, message) => expect(load("", sources)).rejects.toThrow(message));

describe("lists of entries", () => {
  const clean = `destinations:
  - name: /topic/Prices.>
    whenFull: remove-oldest
    paused: [production, consumption]
  - name: Orders
    maxSize: 1MiB
    redeliveryMultiplier: 1.5
profiles:
  - name: billing
    users:
      - Alice
    hosts: [Billing_1.Example]
`;
  const destinations = [
    { name: "Prices.>", kind: "topic", whenFull: "remove-oldest", paused: ["production", "consumption"] },
    { name: "Orders", maxSize: 2 ** 20, redeliveryMultiplier: 1.5 },
  ];
  const profiles = [
    {
      name: "billing",
      users: ["Alice"],
      hosts: ["billing_1.example"],
      clientIdPolicy: "restricted",
      subscriptionSharing: "exclusive",
      serverAffinity: true,
      loadBalancing: true,
      producerBalancing: "per-member",
    },
  ];

  test.each([
    ["nothing odd", clean],
    ["a byte-order mark and CRLF", `\ufeff${clean.replaceAll("\n", "\r\n")}`],
    ["no-break spaces", clean.replaceAll(" ", "\u00a0")],
    ["keys in capitals", clean.replace(/\w+:/g, (key) => key.toUpperCase())],
    ["choices in capitals", clean.replace("remove-oldest", "REMOVE_OLDEST").replace("production", "Production")],
    ["stray spaces", clean.replaceAll(":", " :  ").replaceAll("\n", "  \n\n")],
    ["values without brackets", clean.replace(/[[\]]/g, "")],
    ["JSON", JSON.stringify({ destinations, profiles })],
  ])("with %s read the same, and resolve to themselves", async (_, text) => {
    const settings = await load(text);
    expect(settings.destinations).toStrictEqual(destinations);
    expect(settings.profiles).toStrictEqual(profiles);
    expect(resolveSettings(settings)).toStrictEqual(settings);
  });

  test.each([
    { set: ["destinations=[{name: a, max_messages: 5}]"] },
    { variables: { WAYBILL_DESTINATIONS: '[{"name":"a","maxMessages":5}]' } },
    { variables: { WAYBILL_DESTINATIONS: "- name: a\n  maxMessages: 5" } },
  ])("are replaced whole by %j", async (sources) => {
    expect((await load(clean, sources)).destinations).toEqual([{ name: "a", maxMessages: 5 }]);
  });

  test("may be empty, and may be emptied", async () => {
    expect(await load("destinations:\nprofiles: []")).toEqual(resolveSettings());
    expect((await load(clean, { set: ["destinations="] })).destinations).toEqual([]);
  });

  test("may give one name to a queue and a topic, and share values through aliases", async () => {
    const text = 'destinations: [{name: &n "null", paused: &p [insertion]}, {name: *n, kind: topic, paused: *p}]';
    expect((await load(text)).destinations).toEqual([
      { name: "null", paused: ["insertion"] },
      { name: "null", kind: "topic", paused: ["insertion"] },
    ]);
  });

  test.each([
    ["- name: a\n- maxMesages: 1\n  name: b", /line 3: destinations entry 2 \("b"\): .* Did you mean maxMessages\?$/],
    ["- name: a\n  maxSize: big", /line 3: destinations entry 1 \("a"\): maxSize is "big", but must be a size/],
    ["- name: a\n  redeliveryMultiplier: 1,5", /line 3: .* such as 2 or 1.5/],
    ["- name: a\n  paused:\n  - production\n  - sleep", /line 5: .* paused item 2 is "sleep"/],
    ["- name: a\n  paused: {production: true}", /line 3: .* paused must be a list/],
    ["- name: a\n  name: b", /line 3: .* name is already set at .* line 2. Start each entry with "- "/],
    ["- name: a\n- maxMessages: 1", /line 3: destinations entry 2: name is missing/],
    ["- name: a\n- name: /queue/a", /line 3: .* same name and kind as entry 1/],
    ["- name: /queue/a\n  kind: topic", /line 3: .* kind is topic, but the name says queue/],
    ["- name: /topic/a\n  maxActiveConsumers: 1", /line 3: .* maxActiveConsumers is for queues/],
    ["- name: a\n  redeliveryDelay: 1h\n  maxRedeliveryDelay: 1s", /line 4: .* shorter than redeliveryDelay/],
    ["- name: mq.sys.dmq", /line 2: .* name begins with mq\., which is kept for the broker/],
    ["- name: /queue/$temp.a", /line 2: .* name begins with \$temp\./],
    ["- name: /queue//topic/a", /line 2: .* name is not valid/],
    ["- name: orders*", /line 2: .* Use \* for a whole dot-separated level/],
    ["- name: *.eu", /line 2: .* begins with \* or > in quotes/],
    ["- name: *", /line 2: .* begins with \* or > in quotes/],
    ["- orders", /line 2: destinations entry 1 must hold keys/],
    ["  orders:\n    maxMessages: 1", /line 1: destinations must be a list of entries/],
    ["- &loop {name: a, paused: [*loop]}", /paused item 1 is a group of settings/],
    ["- __proto__: {name: a}", /no setting "__proto__"/],
    ["profiles:\n- name: p\n  users: []", /line 3: profiles entry 1 \("p"\): .* neither users nor hosts/],
    ["profiles:\n- name: p\n  hosts: [mq:5672]", /line 4: .* hosts item 1 .* without a port/],
    ["profiles:\n- {name: p, users: a}\n- {name: p, users: b}", /line 4: .* same name as entry 1/],
  ])("%j is refused with its line, entry and cause", (text, message) =>
    expect(load(`destinations:\n${text}`)).rejects.toThrow(message),
  );

  test("a mistake in a flag is not blamed on the file that it outranks", async () => {
    await expect(load(clean, { set: ["destinations=[{name: a, maxSize: x}]"] })).rejects.toThrow(/^--set: .* maxSize/);
    await expect(load(clean, { set: ["destinations=[{name: a"] })).rejects.toThrow(/^--set: this is not valid YAML/);
  });
});

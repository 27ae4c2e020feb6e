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
    ["log.level: *nowhere", /line 1: no anchor is called "nowhere"/],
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
    expect((await load("log.level: warn", { file })).log).toEqual({ level: "info", format: "json" });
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

import { readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { openDirectory } from "../../src/directory/index.ts";
import { testDirectory } from "../support/test-directory.ts";
import { expectOneLineFailure, outputOf, waybill } from "./waybill-command.ts";

test("objects are added, shown, changed, exported and removed, and no password is shown unasked", async () => {
  const cwd = testDirectory();
  const object = (line: string, input?: string) => outputOf(["object", ...line.split(" ")], { cwd, input });
  await object("add factory broker url=amqp://a,wss://b/x user=app defaults.priority=7 --password-stdin", "s&cret\n");
  await object("add queue jms/Orders name=orders --read-only");
  expect(statSync(join(cwd, "data", "objects.yaml")).mode & 0o777).toBe(0o600);
  expect(await object("list")).toMatch(/^broker +factory +no +amqp:..a,wss:..b.x\njms.Orders +queue +yes +orders\n$/m);
  expect((await object("show broker")) + (await object("list --json"))).not.toContain("cret");
  expect(JSON.parse(await object("show broker --show-passwords --json")).attributes.password).toBe("s&cret");

  expect(await waybill(["object", "export"], { cwd })).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(
      /^(?!.*cret).*failover:\(amqp:\/\/a:5672,amqpwss:\/\/b:443\/x\).*\nqueue.jms\/Orders = orders\n$/s,
    ),
    stderr: expect.stringMatching(/no option for defaults.priority.*\n.*password is left out/),
  });
  await object("update broker prefetch=5 --unset defaults.priority");
  expect(await object("export broker --show-passwords")).toMatch("jms.password=s%26cret&jms.prefetchPolicy.all=5\n");

  expectOneLineFailure(await waybill(["object", "remove", "jms/Orders", "--yes"], { cwd }), 1, /read-only.*--force/);
  await object("remove jms/Orders --force --yes");
  expectOneLineFailure(await waybill(["object", "show", "jms/Orders"], { cwd }), 1, /no object "jms\/Orders"/);

  const audit = readFileSync(join(cwd, "data", "audit.log"), "utf8");
  expect(audit).not.toContain("cret");
  expect(
    audit
      .match(/object\.\w+|"(done|failed)"/g)!
      .join(" ")
      .replaceAll('"', ""),
  ).toBe("object.add done object.add done object.update done object.remove failed object.remove done");
});

test.each([
  ["add queue q nmae=x", /Did you mean name/],
  ["add factory f url=amqp://a prefetch=many", /whole number/],
  ["add factory f url", /key=value/],
  ["update f", /nothing to change/],
  ["list --objects ldap://127.0.0.1", /base entry/],
])("`object %s` is bad usage", async (line, message) => {
  expectOneLineFailure(await waybill(["object", ...line.split(" ")]), 2, message);
});

test("B200: a file of objects is previewed and imported, and a conflict changes nothing", async () => {
  const cwd = testDirectory();
  const [from, to] = ["from.yaml", "to.yaml"].map((name) => openDirectory(join(cwd, name)));
  await from.add("same", { type: "queue", name: "q" });
  await from.add("new", { type: "topic", name: "t", readOnly: true });
  await from.add("broker", { type: "factory", url: "amqp://new", user: "app" });
  await to.add("same", { type: "queue", name: "q" });
  await to.add("Broker", { type: "factory", url: "amqp://old", user: "app", password: "kept", clientId: "gone" });
  await to.add("new", { type: "queue", name: "t" });
  const command = ["object", "import", "from.yaml", "--objects", "to.yaml"];
  expectOneLineFailure(await waybill(command, { cwd }), 2, /Nothing was imported. "new" is there already as a queue/);
  await to.remove("new");
  const before = await to.list();
  expect(await outputOf([...command, "--dry-run"], { cwd })).toBe(
    "update  broker\nadd     new\nkeep    same\nThat would make 2 changes.\n",
  );
  expect(await to.list()).toEqual(before);
  await outputOf(command, { cwd });
  expect((await to.list({ passwords: true })).map(({ attributes, readOnly }) => [attributes, readOnly])).toEqual([
    [{ urls: ["amqp://new"], user: "app", password: "kept" }, false],
    [{ name: "t" }, true],
    [{ name: "q" }, false],
  ]);
});

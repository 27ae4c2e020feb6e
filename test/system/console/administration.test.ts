// Each form of the console, checked against what the broker then holds.

import { readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { waybillCommand } from "../../support/broker-process.ts";
import { sharedBrowser } from "../../support/browser.ts";
import { consoleOn, PATIENCE } from "../../support/console.ts";
import { testDirectory } from "../../support/test-directory.ts";
import { run } from "../../support/tools/child.ts";

const newPage = sharedBrowser();

test("a remote destination is added, shows its trouble, and is mended, paused and removed", async () => {
  const page = await newPage();
  const { broker, manage, faults, open, button, link, sees, confirm } = await consoleOn(page);
  const shown = () => manage("remote.show", { name: "hq" });
  await open("remotes");
  await button("Add a remote destination").click();
  await page.getByLabel("Local name").fill("hq");
  await page.getByLabel("URL").fill(`amqp://${broker.user}@127.0.0.1:${broker.ports.amqp}/orders`);
  await page.getByLabel("Password").fill("wrong");
  await button("Add setting").click();
  await page.getByLabel("Name of setting 1").fill("retryDelay");
  await page.getByLabel("Value of setting 1").fill("1h");
  await button("Add").click();
  await sees("retrying");
  await manage("message.send", { address: "hq" });
  await link("hq").click();
  await sees((await shown()).lastError!, page.getByRole("alert"));
  await button("Try now").waitFor();

  await button("Change").click();
  await page.getByLabel("New password").fill(broker.password);
  await button("Save").click();
  await expect.poll(async () => (await shown()).forwarded, PATIENCE).toBe(1);
  await button("Pause").click();
  await button("Resume").waitFor();
  await button("Remove").click();
  await confirm("Remove");
  await sees("Nothing is forwarded");
  expect(faults).toEqual([]);
});

test("a bridge is added, shows its trouble here and in the metrics, and is mended and removed", async () => {
  const page = await newPage();
  const { broker, origin, manage, faults, open, button, link, sees, confirm } = await consoleOn(page);
  await manage("message.send", { address: "orders" });
  await open("bridges");
  await button("Add a bridge").click();
  await page.getByLabel("Name", { exact: true }).fill("orders-in");
  await page.getByLabel("Source").fill(`amqp://${broker.user}@127.0.0.1:${broker.ports.amqp}/orders`);
  await page.getByLabel("Target").fill("billing");
  await page.getByLabel("Password").fill("wrong");
  await button("Add").click();
  await sees("retrying");
  await link("orders-in").click();
  await sees("password", page.getByRole("alert"));
  const headers = { authorization: `Basic ${btoa(`${broker.user}:${broker.password}`)}` };
  const metrics = async () => (await fetch(`${origin}/metrics`, { headers })).text();
  expect(await metrics()).toContain('waybill_bridge_up{name="orders-in"} 0');

  await button("Change").click();
  await page.getByLabel("New password").fill(broker.password);
  await button("Save").click();
  await expect.poll(metrics, PATIENCE).toContain('waybill_bridge_forwarded_messages_total{name="orders-in"} 1');
  await button("Remove").click();
  await confirm("Remove");
  await sees("No bridges");
  expect(faults).toEqual([]);
});

test("a queue is created, edited, sent to, paused, purged and deleted", async () => {
  const page = await newPage();
  const { manage, faults, open, button, link, dialog, sees, confirm } = await consoleOn(page);
  // Neither part may be taken for a step in the page's path.
  const name = "../a b%2F#c";
  const shown = () => manage("queue.show", { name });
  const settingOf = async (key: string) => (await shown()).settings.find((setting) => setting.key === key)!.value;

  await open("queues");
  await button("Create a queue").click();
  await page.getByLabel("Name", { exact: true }).fill(name);
  await button("Add setting").click();
  await page.getByLabel("Name of setting 1").fill("maxMessages");
  await sees("The most messages held", dialog());
  await page.getByLabel("Value of setting 1").fill("lots");
  await button("Create").click();
  await sees('maxMessages is "lots"', dialog());
  await page.getByLabel("Value of setting 1").fill("5");
  await button("Create").click();
  await sees("Nothing holds it up");
  expect(await settingOf("maxMessages")).toBe("5");

  await page.getByRole("navigation", { name: "Tabs" }).getByText("Settings").click();
  await page.reload();
  await button("Edit whenFull").click();
  await dialog().getByLabel("Value").selectOption("remove-oldest");
  await button("Save").click();
  await button("Edit maxMessages").click();
  await dialog().getByLabel("Value").fill("");
  await button("Save").click();
  await expect.poll(() => settingOf("maxMessages"), PATIENCE).toBeUndefined();
  expect(await settingOf("whenFull")).toBe("remove-oldest");

  await button("Send a message").click();
  await page.getByLabel("Body").fill("two\nlines ");
  await button("Add property").click();
  await page.getByLabel("Name of property 1").fill("size");
  await page.getByLabel("Type of property 1").selectOption("number");
  await page.getByLabel("Value of property 1").fill("7");
  await button("Send").click();
  await link("Trace it").click();
  await sees("It is ready in");
  expect((await manage("message.list", { queue: name, selector: "size > 6" })).items).toMatchObject([
    { preview: "two\nlines " },
  ]);

  await page.goBack();
  await button("Pause").click();
  await page.getByLabel("Production").uncheck();
  await button("Pause", dialog()).click();
  await link("Status").click();
  await sees("Its consumption is paused");
  expect((await shown()).paused).toEqual(["consumption"]);
  await button("Resume it").click();
  await sees("Resumed the queue");
  await button("Purge").click();
  await confirm("Purge");
  await sees("Purged 1 message");
  await button("Delete the queue").click();
  await confirm("Delete");
  await page.getByRole("heading", { name: "Queues" }).waitFor();
  await expect(shown()).rejects.toMatchObject({ code: "NOT_FOUND" });
  expect(faults).toEqual([]);
});

test("users, objects, settings, services, transactions and subscriptions are managed", async () => {
  const page = await newPage();
  const { manage, faults, open, client, button, link, dialog, sees, confirm } = await consoleOn(page);
  const connection = await client({ clientId: "ledger" });
  await (await connection.consumer("/topic/news", { subscription: "archive", durable: true })).close();
  const session = await connection.xaSession();
  await session.resource.start("in-doubt");
  await session.send("entries", "x");
  await session.resource.end("in-doubt");
  await session.resource.prepare("in-doubt");
  const field = (label: string) => dialog().getByLabel(label, { exact: true });

  await open("users");
  await button("Add a user").click();
  await field("Name").fill("clerk");
  await field("Password").fill("correct horse");
  await field("Groups").fill("sales, eu");
  await button("Add").click();
  await button("Edit clerk").click();
  await field("Groups").fill("eu, billing");
  await field("May log in").uncheck();
  await button("Save").click();
  await sees("disabled");
  expect((await manage("user.list", {})).items).toMatchObject([
    { groups: expect.arrayContaining(["eu", "billing"]), active: false },
  ]);
  expect((await manage("user.list", {})).items[0]!.groups).toHaveLength(2);

  await link("Objects").click();
  await button("Add an object").click();
  await field("Name").fill("broker");
  await field("Value of attribute 1").fill("amqp://localhost");
  await button("Add attribute").click();
  await field("Name of attribute 2").fill("password");
  await field("Value of attribute 2").fill("secret");
  await button("Add").click();
  await button("Edit broker").click();
  await field("Value of attribute 1").fill("amqp://localhost:1, amqp://localhost:2");
  await button("Save").click();
  await sees("Updated the object");
  expect(await manage("object.show", { name: "broker" })).toMatchObject({
    attributes: { urls: ["amqp://localhost:1", "amqp://localhost:2"] },
    passwordHidden: true,
  });

  await link("Settings").click();
  await button("Edit delivery.maxAttempts").click();
  await field("Value").fill("3");
  await button("Save").click();
  await sees("delivery.maxAttempts=3");

  await link(/^Transactions/).click();
  await link("in-doubt").click();
  await sees("entries");
  await button("Commit").click();
  await confirm("Commit");
  await sees("No transaction is open");
  expect((await manage("message.list", { queue: "entries" })).items).toMatchObject([{ state: "ready" }]);

  await link(/^Subscriptions/).click();
  await link("archive").click();
  await button("Delete the subscription").click();
  await confirm("Delete");
  await sees("No subscriptions");

  await link("Services").click();
  await button("Pause the broker").click();
  await confirm("Pause");
  await button("Resume the broker").click();
  await link(/^Connections/).click();
  await page.getByRole("button", { name: /^Disconnect connection/ }).click();
  await confirm("Disconnect");
  await sees("No client is connected");
  expect((await manage("broker.show", {})).state).toBe("running");
  expect(faults).toEqual([]);
});

test("`waybill console` logs a browser in once, with no secret on its command line, and a log-out ends that", async () => {
  const page = await newPage();
  const { data, origin, button, sees } = await consoleOn(page);
  const home = testDirectory();
  const [browser, given] = [join(home, "browser"), join(home, "arguments")];
  writeFileSync(given, "");
  writeFileSync(browser, `#!/bin/sh\necho "$@" > '${given}'\n`, { mode: 0o700 });
  const env = { ...process.env, BROWSER: browser, XDG_CACHE_HOME: home };
  const { url } = JSON.parse(
    await run(process.execPath, [waybillCommand, "console", "--data", data, "--json"], { env }),
  );
  await expect.poll(() => readFileSync(given, "utf8"), PATIENCE).toMatch(/^file:\S+console\.html\n$/);
  const file = readFileSync(given, "utf8").trim();
  expect(statSync(fileURLToPath(file)).mode & 0o077).toBe(0);

  await page.goto(file, { waitUntil: "commit" });
  await page.getByRole("heading", { name: "Overview" }).waitFor();
  expect(page.url()).toBe(`${origin}/console/`);

  const token = await page.evaluate(() => localStorage.getItem("waybill.token"));
  const status = async () =>
    (await fetch(`${origin}/api/session`, { headers: { authorization: `Bearer ${token}` } })).status;
  expect(await status()).toBe(200);
  await button("Log out").click();
  await expect.poll(status, PATIENCE).toBe(401);
  await page.goto(url);
  await sees("That link has been used");
});

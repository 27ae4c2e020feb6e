// What an operator on call does in the console, in a real browser.

import { expect, test } from "vitest";
import { notReady } from "../../../src/monitoring/health.ts";
import { sharedBrowser } from "../../support/browser.ts";
import { consoleOn, PATIENCE } from "../../support/console.ts";

const newPage = sharedBrowser();

test("O1, O2: by keyboard alone, a stuck queue is found, explained and mended, and a dead letter is replayed", async () => {
  const page = await newPage();
  const { broker, manage, faults, open, client, button, link, sees, byKeyboard } = await consoleOn(page);
  const [hung, healthy] = [await client({ clientId: "hung" }), await client({ clientId: "healthy" })];
  const ids = await Promise.all(["a", "b", "c"].map((text) => hung.send("orders", { text, unitOfOrder: "account-1" })));
  await (await (await hung.session({ acknowledge: "individual" })).consumer("orders")).receive();
  const worker = await (await healthy.session({ acknowledge: "individual" })).consumer("orders");
  await broker.clock.advance("10min");

  await open("");
  await sees("10min", page.getByRole("table", { name: "Waiting longest" }));
  await byKeyboard(link("orders"));
  await sees("Why it is stuck");
  await sees(`has held the message "${ids[0]}"`);
  await byKeyboard(button("Free what it holds"));

  // The safe answer has the focus, and Escape gives it too.
  await page.getByRole("dialog", { name: "Disconnect?" }).waitFor();
  expect(await page.locator(":focus").innerText()).toBe("Cancel");
  await page.keyboard.press("Escape");
  await page.locator(":focus:not([aria-busy=true])", { hasText: "Free what it holds" }).waitFor();
  expect((await manage("consumer.list", {})).total).toBe(2);
  await page.keyboard.press("Enter");
  await byKeyboard(button("Disconnect"));

  for (const text of ["a", "b", "c"]) {
    const message = (await worker.receive())!;
    expect(message.text()).toBe(text);
    if (text === "a") message.acknowledge();
    else message.reject(`No stock for ${text}`);
  }
  await sees("Nothing holds it up");

  await page.keyboard.press("Control+k");
  await page.getByRole("combobox").waitFor();
  await page.keyboard.type("dead l");
  await page.keyboard.press("Enter");
  await sees("No stock for c");
  await byKeyboard(page.getByRole("checkbox", { name: `Select ${ids[1]}` }), "ArrowDown");
  await page.keyboard.press("Space");
  await byKeyboard(button("Replay 1 selected"));
  await byKeyboard(button("Replay"));
  await sees("Replayed 1 message");
  const replayed = (await worker.receive())!;
  expect(replayed.text()).toBe("c");
  replayed.acknowledge();
  expect((await manage("message.list", { queue: "mq.sys.dmq" })).items.map(({ id }) => id)).toEqual([ids[1]]);

  await byKeyboard(link("Trace"));
  await page.getByLabel("Message id").waitFor();
  await page.keyboard.press("/");
  await page.keyboard.type(ids[2]!);
  await page.keyboard.press("Enter");
  await sees("It has ended. Acknowledged");
  await sees("Replayed from the dead message queue");
  await byKeyboard(link("Audit log"));
  await sees("message.replay");
  expect(faults).toEqual([]);
});

test("the browser filters, pages, shows, moves and deletes, and acts only on what it lists", async () => {
  const page = await newPage();
  const { manage, faults, open, client, button, link, dialog, sees, confirm } = await consoleOn(page, {
    destinations: [{ name: "work", maxAttempts: 1 }, { name: "aside" }],
  });
  const connection = await client();
  await connection.send("work", { text: "poison", unitOfOrder: "unit-1" });
  const consumer = await (await connection.session({ acknowledge: "individual" })).consumer("work");
  (await consumer.receive())!.fail();
  await consumer.close();
  const order = (n) => ({ text: `{"n":${n},"long":12345678901234567890}`, messageId: `m${n}`, properties: { n } });
  await Promise.all(Array.from({ length: 60 }, (_, n) => connection.send("work", order(n))));
  await connection.send("work", { text: "tomorrow", delayMs: 86_400_000 });
  const depth = async (name: string) => (await manage("queue.show", { name })).messages;
  const select = async (selector: string) => {
    await page.getByLabel("Selector").fill(selector);
    await page.keyboard.press("Enter");
  };

  await open("queues/work/messages");
  await sees("1–50 of 62");
  await button("Next page").click();
  await sees("51–62 of 62");
  await select("n ==");
  await sees("The selector is not valid", page.getByRole("alert"));
  await select("n >= 57");
  await link("m58").click();
  await page.reload();
  await sees('"long": 12345678901234567890', dialog());
  await button("Delete it").click();
  await confirm("Delete");
  await sees("Deleted 1 message");

  await button("Move all matching").click();
  await dialog().getByLabel("To").fill("nowhere");
  await button("Move", dialog()).click();
  await sees('There is no queue or topic "nowhere"', dialog());
  await dialog().getByLabel("To").fill("aside");
  await button("Move", dialog()).click();
  await confirm("Move");
  await sees("Nothing matches");
  expect([await depth("work"), await depth("aside")]).toEqual([59, 2]);

  await link("Messages 59").click();
  await link("Ready").click();
  await sees("1–50");
  expect(await page.getByRole("button", { name: / all$/ }).count()).toBe(0);
  await link("Scheduled").click();
  await button("Cancel all").click();
  await confirm("Delete");
  await sees("Cancelled 1 message");
  await link("Parked").click();
  await button("Skip").click();
  await confirm("Skip");
  await expect.poll(() => depth("mq.sys.dmq"), PATIENCE).toBe(1);
  expect(await depth("work")).toBe(57);
  expect(faults).toEqual([]);
});

test("an unreachable broker and a lapsed login are both said, and the page is kept", async () => {
  const page = await newPage();
  const { broker, open, logIn, sees } = await consoleOn(page, { destinations: [{ name: "orders" }] });
  await open("queues?search=ord");
  await sees("orders");
  await broker.crash();
  await sees("The broker has not answered since");
  await sees("orders");
  // An answer from a broker that is still recovering does not make the old figures look live.
  await page.route("**/api/**", (route) => route.fulfill({ status: 503, json: notReady("starting").body }));
  for (let answers = 0; answers < 2; answers++) await page.waitForEvent("requestfinished");
  expect(await page.getByRole("alert").innerText()).toContain("has not answered");
  await page.unrouteAll();
  await broker.restart();
  await sees("Your login has lapsed");
  await logIn(broker.user, "wrong");
  await sees("password", page.getByRole("alert"));
  await logIn();
  await sees("orders");
  expect(await page.getByLabel("Filter queues").inputValue()).toBe("ord");
  expect(await page.getByRole("alert").count()).toBe(0);
});

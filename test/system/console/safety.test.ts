// What other people's text and other sites' pages can do to the console: nothing.

import { once } from "node:events";
import { createServer } from "node:http";
import axe from "axe-core";
import { expect, onTestFinished, test } from "vitest";
import { sharedBrowser } from "../../support/browser.ts";
import { consoleOn } from "../../support/console.ts";

const newPage = sharedBrowser();

// A destination's name cannot have a > or a control character.
const NAME = `<img src=x onerror="window.hit=1" '&amp;`;
const TEXT = "<img src=x onerror=hit=1><script>hit=1</script>\x1b[2J\u202egpj";
const SHOWN = "<img src=x onerror=hit=1><script>hit=1</script>\\u001b[2J\\u202egpj";
const MARKUP = "<img src=x onerror=hit=1>";

test("F49: markup and escapes stay text on every page, and each page is accessible in light and dark", async () => {
  const page = await newPage();
  const { manage, faults, open, client, sees, button } = await consoleOn(page);
  const connection = await client({ clientId: TEXT });
  const message = { text: TEXT, messageId: TEXT, subject: TEXT, properties: { [TEXT]: TEXT } };
  const session = await connection.session({ acknowledge: "individual" });
  const selector = `x <> '${TEXT}' OR x IS NULL`;
  const consumer = await session.consumer(NAME, { selector });
  await connection.send(NAME, message);
  (await consumer.receive())!.reject(TEXT);
  await connection.send(NAME, { ...message, messageId: `${TEXT}2`, unitOfOrder: TEXT });
  await consumer.receive();
  await session.consumer(`/topic/${NAME}`, { subscription: TEXT, durable: true, selector });
  const xa = await connection.xaSession();
  await xa.resource.start(MARKUP);
  await xa.send(NAME, "x");
  await xa.resource.end(MARKUP);
  await xa.resource.prepare(MARKUP);
  await manage("object.add", { type: "queue", name: "orders", attributes: { name: NAME, description: MARKUP } });
  await manage("bridge.add", { name: "b", source: "idle", target: NAME, settings: { selector: `a = '${MARKUP}'` } });
  await manage("user.add", { name: "clerk", certificate: MARKUP });
  const { ref } = (await manage("message.list", { queue: "mq.sys.dmq" })).items[0]!;
  const subscription = (await manage("subscription.list", {})).items[0]!.id;
  const { id } = (await manage("connection.list", {})).items[0]!;
  const [name, text] = [NAME, TEXT].map(encodeURIComponent);

  const pages = {
    "": NAME,
    queues: NAME,
    [`queues/${name}`]: SHOWN,
    [`queues/${name}/messages`]: SHOWN,
    [`queues/${name}/settings`]: "maxMessages",
    [`queues/${text}`]: "is not a valid address",
    topics: NAME,
    [`topics/${name}/subscriptions`]: SHOWN,
    [`subscriptions/${subscription}`]: SHOWN,
    "dead-letters": SHOWN,
    [`dead-letters?ref=${ref}`]: `subject\t${SHOWN}`,
    [`trace?id=${text}`]: NAME,
    [`trace?id=${text}0`]: "No trace of it",
    connections: SHOWN,
    [`connections/${id}`]: SHOWN,
    consumers: SHOWN,
    transactions: MARKUP,
    [`transactions/${encodeURIComponent(MARKUP)}`]: NAME,
    bridges: NAME,
    "bridges/b": MARKUP,
    services: "amqp://",
    users: MARKUP,
    objects: MARKUP,
    settings: "limits.maxSize",
    audit: "object.add",
  };
  await open("nowhere");
  await page.evaluate(axe.source);
  for (const [i, [path, expected]] of Object.entries(pages).entries()) {
    await button(i % 2 === 0 ? "Switch to dark" : "Switch to light").dispatchEvent("click");
    await page.evaluate((to) => {
      history.pushState(null, "", to);
      dispatchEvent(new Event("popstate"));
    }, `/console/${path}`);
    await sees(expected, page.getByRole("main"));
    await page.locator(".loading, .listing[aria-busy=true]").first().waitFor({ state: "detached" });
    const found = await page.evaluate(async () => ({
      ran: "hit" in window,
      elements: document.querySelectorAll("main img, body script").length,
      controls: ["\u202e", "\x1b"].some((one) => (document.title + document.body.textContent).includes(one)),
      violations: (await window.axe.run({ resultTypes: ["violations"] })).violations.flatMap(({ id, nodes }) =>
        nodes.map(({ html }) => `${id}: ${html}`),
      ),
    }));
    expect.soft(found, path).toEqual({ ran: false, elements: 0, controls: false, violations: [] });
  }
  expect(faults).toEqual([]);
});

test("F49: a page of another origin can link to the console, but can neither purge, read nor frame", async () => {
  const page = await newPage();
  const { broker, origin, manage, open, client, sees, link } = await consoleOn(page);
  await (await client()).send("orders", "x");
  await open("");
  const token = await page.evaluate(() => localStorage.getItem("waybill.token"));
  const purge = `${origin}/api/queue/purge`;
  const html = `<a href="${origin}/console/queues/orders">the queue</a>
    <form method="post" enctype="text/plain" action="${purge}"><button name='{"name":"orders","confirm":true,"x":"' value='"}'>Post</button></form>`;
  const site = createServer((_, response) => response.setHeader("content-type", "text/html").end(html));
  onTestFinished(() => void site.close().closeAllConnections());
  await once(site.listen(0, "127.0.0.1"), "listening");
  const other = `http://127.0.0.1:${site.address().port}/`;
  const expectFramingToFail = async () => {
    await page.evaluate(
      (src) =>
        new Promise((onload) => document.body.append(Object.assign(document.createElement("iframe"), { src, onload }))),
      `${origin}/console/`,
    );
    // The frame's address is told apart from its load, and may come later.
    await expect.poll(() => page.frames().at(-1)!.url(), { timeout: 60_000 }).toMatch(/^chrome-error:/);
  };

  // Its own origin passes the broker's check of who asks, so here it is the browser that refuses.
  await expectFramingToFail();
  await page.goto(other);
  await expectFramingToFail();

  // Even with a token or a password that has leaked to it.
  for (const authorization of [`Bearer ${token}`, `Basic ${btoa(`${broker.user}:${broker.password}`)}`]) {
    const body = JSON.stringify({ name: "orders", confirm: true });
    const attempt = (url, options) =>
      page.evaluate(
        ([url, options]) =>
          fetch(url, options).then(
            () => "answered",
            () => "refused",
          ),
        [url, options],
      );
    expect(await attempt(purge, { method: "POST", headers: { authorization }, body })).toBe("refused");
    expect(await attempt(`${origin}/api/queue/list`, { headers: { authorization } })).toBe("refused");
  }
  const [posted] = await Promise.all([page.waitForResponse(purge), page.getByText("Post").click()]);
  expect(posted.status()).toBe(403);
  await sees("Other sites may not use this service");
  expect((await manage("queue.show", { name: "orders" })).messages).toBe(1);

  await page.goto(other);
  await link("the queue").click();
  await sees("Why it is stuck");
});

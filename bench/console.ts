// Times the console in Chromium, on a broker with many queues and one long one.
// Run it with `npx tsx bench/console.ts [QUEUES] [MESSAGES]`, after a build.

import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { startBrokerProcess } from "../test/support/broker-process.ts";
import { launchBrowser } from "../test/support/browser.ts";
import { scratchDirectory } from "../test/support/tools/paths.ts";
import { formatTable } from "./format.ts";
import { choosePinning } from "./machine.ts";
import { moveMessages } from "./move-messages.ts";

const ROUNDS = 3;

/** What is done in the page, and the text that shows it has been answered. */
interface Step {
  readonly title: string;
  readonly click?: string;
  readonly type?: string;
  readonly until: string;
}

const [queues = 10_000, count = 1_000_000] = process.argv.slice(2).map(Number);
const { brokerCpu, clientCpu } = choosePinning();
const last = `q${queues - 1}`;
const STEPS: readonly Step[] = [
  { title: "List the queues", click: "aside a[href$=queues]", until: "1–50 of" },
  { title: "Turn a page", click: "[aria-label='Next page']", until: "51–100 of" },
  { title: "Filter them, with the 120 ms wait for more typing", type: last, until: last },
  { title: "Open one, with why and charts", click: "tbody a", until: "Nothing holds it up" },
  { title: "Return to the overview", click: "aside a", until: "no consumer" },
  { title: "Open the long queue, with why", click: "tbody a", until: "Why it is stuck" },
  { title: "Browse it", click: "main a[href$=messages]", until: "1–50 of" },
  {
    title: "Find its last message by a selector",
    type: `seq = ${count - 1}`,
    click: "[type=submit]",
    until: "all matching",
  },
];

using scratch = scratchDirectory("console");
const destinations = Array.from({ length: queues }, (_, i) => ({ name: `q${i}` }));
writeFileSync(join(scratch.path, "waybill.yaml"), JSON.stringify({ destinations }));
await using broker = await startBrokerProcess({ dataDir: scratch.path, cpu: brokerCpu });
await moveMessages(broker, { address: "deep", consumers: 0, count }, clientCpu);

await using browser = await launchBrowser();
const page = await browser.newPage({ viewport: { width: 1360, height: 820 } });
await page.goto(`http://127.0.0.1:${broker.ports.admin}/console/`);
await page.getByLabel("User").fill(broker.user);
await page.getByLabel("Password").fill(broker.password);
await page.keyboard.press("Enter");
await page.getByText("no consumer").waitFor();

/** In the page, so that the driver's round trips are not counted. Without a step's input, from the page's request. */
function time(step: Step): Promise<number> {
  return page.evaluate(async ({ click, type, until }) => {
    const start = click || type ? performance.now() : 0;
    if (type) {
      const input = document.querySelector<HTMLInputElement>("main input[type=search]")!;
      input.value = type;
      input.dispatchEvent(new Event("input"));
      await Promise.resolve();
    }
    if (click) document.querySelector<HTMLElement>(click)!.click();
    do await new Promise(requestAnimationFrame);
    while (!document.querySelector("main")?.textContent?.includes(until));
    return performance.now() - start;
  }, step);
}

const LOAD: Step = { title: "Load the overview", until: "no consumer" };
const times = new Map([LOAD, ...STEPS].map((step) => [step, [] as number[]]));
for (let round = 0; round < ROUNDS; round++) {
  await page.goto(new URL("/console/", page.url()).href, { waitUntil: "commit" });
  for (const [step, taken] of times) taken.push(await time(step));
}
const rows = Array.from(times, ([{ title }, taken]) => [
  title,
  `${Math.round(taken.sort((a, b) => a - b)[ROUNDS >> 1]!)} ms`,
]);
console.log(formatTable([`${queues} queues, ${count} messages`, `Median of ${ROUNDS}`], rows));

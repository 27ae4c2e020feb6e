// Paced traffic and connection churn on a real broker, which must then lose nothing and come back to its idle level.

import assert from "node:assert";
import { setTimeout as sleep } from "node:timers/promises";
import { askAdmin } from "../support/metrics.ts";
import { PROBE_FLAGS } from "../support/probe.ts";
import { scratchDirectory } from "../support/tools/paths.ts";
import { until } from "../support/until.ts";
import { AMQP_VISITS, ORDERS, PRICES } from "./amqp-visits.ts";
import { excesses, type Levels, measure, STEADY_HEAP_FLAGS } from "./levels.ts";
import { OTHER_VISITS } from "./other-visits.ts";
import { Site } from "./site.ts";

const VISITS = Object.entries({ ...AMQP_VISITS, ...OTHER_VISITS });
const MOST_AT_ONCE = 8;
const SAMPLE_EVERY_MS = 60_000;
/** Longer than a tick of the store, which tidies up once it finds itself quiet. */
const QUIET_MS = 1200;
const STEADY = ["file descriptors", "sockets", "timers", "metric series", "disk MiB"];

export interface SoakOptions {
  readonly seconds: number;
  /** Of the same load, before the idle level is taken: code loads, and bounded stores fill. */
  readonly warmUpSeconds: number;
  readonly visitsPerSecond: number;
  onLevels(when: string, levels: Levels): void;
  onProblem(problem: string): void;
}

export async function soak({ seconds, warmUpSeconds, visitsPerSecond, onLevels, onProblem }: SoakOptions) {
  using directory = scratchDirectory("soak");
  const site = await Site.open(directory.path, [...PROBE_FLAGS, ...STEADY_HEAP_FLAGS]);
  await using broker = site.broker;
  const { user, password } = broker;
  const headers = { authorization: `Basic ${btoa(`${user}:${password}`)}`, connection: "close" };
  const problems: string[] = [];
  const note = (...found: string[]) => {
    problems.push(...found);
    for (const problem of found) onProblem(problem);
  };
  let visits = 0;

  // It stays throughout, so that what one connection gathers shows too.
  await using resident = await site.client({ user, password, clientId: "resident", idleTimeoutMs: 0 });
  const noting = (book) => (message) => site.see(book, message.text(), message.redelivered);
  await resident.listen(PRICES, noting("prices"), { subscription: "prices" });
  await resident.producer(ORDERS);

  /** Makes every kind of visit at least once. */
  async function load(forSeconds: number): Promise<void> {
    const [start, first] = [performance.now(), visits];
    const running = new Set<Promise<unknown>>();
    let samples = 0;
    while (performance.now() - start < forSeconds * 1000 || visits - first < VISITS.length) {
      const [name, visit] = VISITS[visits++ % VISITS.length];
      const ended = Promise.all([visit(site), site.owe("orders", (text) => resident.send(ORDERS, text))])
        .catch((error) => note(`${name}: ${error.stack}`))
        .finally(() => running.delete(ended));
      running.add(ended);
      await sleep(1000 / visitsPerSecond);
      if (running.size >= MOST_AT_ONCE) await Promise.race(running);
      if (performance.now() - start > (samples + 1) * SAMPLE_EVERY_MS)
        onLevels(`minute ${++samples}`, await measure(broker));
    }
    await Promise.all(running);
  }

  /** Takes what is left, and waits until only the resident and its destinations remain. */
  async function drain(): Promise<void> {
    await using _ = await resident.listen(ORDERS, noting("orders"));
    const list = async (noun) => (await (await askAdmin(broker, `/api/${noun}/list`, { headers })).json()).items;
    let left = [];
    await until(async () => {
      const destinations = [...(await list("queue")), ...(await list("topic"))];
      left = destinations.filter(({ name, messages }) => messages > 0 || !/^(orders|prices|mq\..*)$/.test(name));
      return left.length === 0;
    }).catch(() => note(`These destinations did not empty and go: ${JSON.stringify(left)}`));
  }

  /** Measures until the levels are good, or for as long as is reasonable. */
  async function settle(isGood: (levels: Levels, before: Levels) => boolean): Promise<Levels> {
    await drain();
    let levels = await measure(broker);
    await until(async () => {
      const before = levels;
      await sleep(QUIET_MS);
      levels = await measure(broker);
      return isGood(levels, before);
    }).catch(() => {});
    return levels;
  }

  await load(warmUpSeconds);
  await drain();
  // Levels can look steady before the store has tidied up, which would flatter the end. There it must do so unasked.
  assert((await askAdmin(broker, "/api/broker/compact", { method: "POST", headers, body: "{}" })).ok);
  const idle = await settle((now, before) => STEADY.every((name) => now[name] === before[name]));
  onLevels("idle", idle);
  await load(seconds);
  const after = await settle((now) => excesses(idle, now).length === 0);
  onLevels("after", after);

  const audits = Object.values(site.audits);
  for (const { name, owed, violations } of audits) note(...violations, ...owed.map((id) => `${name}: ${id} is lost`));
  note(...excesses(idle, after));
  const total = (count) => audits.reduce((sum, audit) => sum + count(audit), 0);
  return { problems, visits, messages: total(({ seen }) => seen.size), repeats: total(({ repeats }) => repeats) };
}

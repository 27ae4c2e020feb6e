// Cuts the power at every change that a busy broker makes to its disk, and checks what a restart finds (F1 to F3, F9).

import { expect, test } from "vitest";
import { message } from "./messages.ts";
import { Random } from "./random.ts";
import { SimulatedBroker } from "./simulated-broker.ts";
import { SimulatedClock } from "./simulated-clock.ts";
import { SimulatedDisk } from "./simulated-disk.ts";

const QUEUES = ["quick", "stuck"];
const settings = { store: { segmentSize: "64KiB" } };

const bodyOf = (id: number) => Buffer.alloc(id % 97 === 50 ? 300_000 : 20 + ((id * 7919) % 3000), `${id};`);
const idOf = ({ body }) => Number.parseInt(body.toString("latin1", 0, 12), 10);

/** Keeps `quick` moving while `stuck` pins a little of every segment, which forces compaction. */
class Traffic {
  readonly #broker: SimulatedBroker;
  readonly #senders;
  readonly #receiver;
  readonly #sent = [];
  readonly #settling = new Set();

  constructor(broker: SimulatedBroker) {
    const session = broker.session();
    this.#broker = broker;
    this.#senders = QUEUES.map((queue) => session.sender(queue));
    this.#receiver = broker.session().receiver("quick", 100_000);
  }

  async run(steps: number): Promise<void> {
    const { random } = this.#broker;
    await this.#broker.run();
    for (let step = 0; step < steps; step++) {
      for (let burst = random.below(6); burst > 0; burst--) {
        const id = this.#sent.length;
        this.#sent.push(this.#senders[id === 0 || random.chance(0.1) ? 1 : 0].send(message(bodyOf(id))));
      }
      for (const received of this.#receiver.messages) {
        if (this.#settling.has(received) || random.chance(0.3)) continue;
        const kind = random.pick(["accepted", "accepted", "accepted", "accepted", "accepted", "modified", "rejected"]);
        this.#settling.add(Object.assign(received, { kind }));
        this.#receiver.settle(received, { kind, deliveryFailed: true }, false);
      }
      await this.#broker.run(step % 50 === 49 ? 2500 : random.below(3));
    }
  }

  /** What the clients have been told so far. */
  promises() {
    const { messages } = this.#receiver;
    const accepted = messages.filter(({ kind }) => kind === "accepted");
    return {
      sent: this.#sent.length,
      confirmed: this.#sent.flatMap(({ answers }, id) => (answers[0]?.kind === "accepted" ? [id] : [])),
      delivered: new Set(messages.map(idOf)),
      mayBeGone: new Set(accepted.map(idOf)),
      mustBeGone: new Set(accepted.filter(({ answers }) => answers.length > 0).map(idOf)),
    };
  }
}

async function brokenPromises(broker: SimulatedBroker, promises): Promise<string[]> {
  const broken = [];
  const found = new Set<number>();
  for (const queue of [...QUEUES, "mq.sys.dmq"]) {
    let previous = -1;
    for (const received of await broker.drain(queue)) {
      const id = idOf(received);
      const dead = queue === "mq.sys.dmq";
      if (id >= promises.sent || !received.body.equals(bodyOf(id))) broken.push(`${id} is damaged`);
      if (found.has(id)) broken.push(`${id} came twice`);
      if (promises.mustBeGone.has(id)) broken.push(`${id} came back`);
      if (!dead && id < previous) broken.push(`${id} is out of order`);
      if (!dead && promises.delivered.has(id) && received.deliveryCount === 0)
        broken.push(`${id} is an unmarked repeat`);
      found.add(id);
      previous = id;
    }
  }
  const lost = promises.confirmed.filter((id) => !found.has(id) && !promises.mayBeGone.has(id));
  return [...broken, ...lost.map((id) => `${id} is lost`)];
}

/** Records, at each change to the journal's directory, what a power cut would leave. */
function recordCuts(disk: SimulatedDisk, seed: number, promises: () => object) {
  const cuts = [];
  disk.onChange = (operation, path) => {
    const left = disk.afterPowerCut(new SimulatedClock(), new Random(seed * 100_000 + cuts.length));
    cuts.push({ at: `${operation} ${path}`, left, promises: promises() });
  };
  return cuts;
}

async function cutsOfARun(seed: number, steps: number, ignoresSyncs = false) {
  const broker = await SimulatedBroker.start({ settings, seed });
  broker.disk.ignoresSyncs = ignoresSyncs;
  const traffic = new Traffic(broker);
  const cuts = recordCuts(broker.disk, seed, () => traffic.promises());
  await traffic.run(steps);
  await broker.stop();
  expect(broker.failure).toBeUndefined();
  return cuts;
}

const restartOn = (left: SimulatedDisk, prepare = (_: SimulatedDisk) => {}) =>
  SimulatedBroker.start({
    settings,
    disk(clock, random) {
      const disk = left.afterKill(clock, random);
      prepare(disk);
      return disk;
    },
  });

test.each([1, 2])("no confirmed message is lost, whichever write the power is cut at (seed %i)", async (seed) => {
  const cuts = await cutsOfARun(seed, 150);
  for (const [index, { at, left, promises }] of cuts.entries()) {
    expect(await brokenPromises(await restartOn(left), promises), `cut ${index}, at ${at}`).toEqual([]);
  }

  // The run must have done what it is meant to test: `stuck` has a message from the first segment, which is gone.
  const places = cuts.map(({ at }) => at);
  expect(places.filter((at) => at === "rename /journal/checkpoint").length).toBeGreaterThan(3);
  expect(places.filter((at) => /rename .*log$/.test(at)).length).toBeGreaterThan(3);
  expect(cuts.at(-1).left.paths).not.toContain("/journal/0000000001.log");
  expect(cuts.at(-1).promises.confirmed.length).toBeGreaterThan(300);
});

test("the same check finds lost messages when the syncs are taken out", async () => {
  const outcomes = [];
  for (const { left, promises } of await cutsOfARun(1, 30, true)) {
    const check = restartOn(left).then((broker) => brokenPromises(broker, promises));
    outcomes.push(...(await check.catch((error) => [error.code])));
  }
  expect(outcomes.filter((outcome) => / is lost$/.test(outcome)).length).toBeGreaterThan(0);
});

test("a second cut, during recovery or the sends after it, loses nothing either", async () => {
  const firstCuts = (await cutsOfARun(3, 80)).filter((_, index) => index % 12 === 0);
  for (const [index, first] of firstCuts.entries()) {
    let late = [];
    let secondCuts = [];
    const broker = await restartOn(first.left, (disk) => {
      secondCuts = recordCuts(disk, index, () => late.length);
    });
    await broker.send("late", message("a"), message("b"));
    late = ["a", "b"];
    await broker.run(2500);
    await broker.stop();
    for (const { at, left, promises: lateCount } of secondCuts) {
      const again = await restartOn(left);
      expect(await brokenPromises(again, first.promises), `${first.at}, then ${at}`).toEqual([]);
      expect((await again.drain("late")).length).toBeGreaterThanOrEqual(lateCount);
    }
  }
});

test("a cut while a store is first made leaves one that starts", async () => {
  let cuts = [];
  await SimulatedBroker.start({
    disk(clock, random) {
      const disk = new SimulatedDisk(clock, random);
      cuts = recordCuts(disk, 4, () => ({}));
      return disk;
    },
  });
  expect(cuts.length).toBeGreaterThan(3);
  for (const { left } of cuts)
    expect(await (await restartOn(left)).send("q", message("a"))).toEqual([{ kind: "accepted" }]);
});

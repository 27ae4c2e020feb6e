// The seeded simulation of the whole broker, and the proof that its model can fail.

import { expect, test } from "vitest";
import { describeFailure } from "./seeded/report.ts";
import { type Sabotage, Simulation } from "./seeded/simulation.ts";

const SEEDS = 150;
const MOST_SEEDS = 600;

test(`${SEEDS} seeds, or as many as it takes to reach every feature, keep every rule`, {
  timeout: 300_000,
}, async () => {
  const [failures, wanted, reached] = [[], new Set(), new Set()];
  const missed = () => [...wanted].filter((situation) => !reached.has(situation));
  for (let seed = 1; seed <= SEEDS || (missed().length > 0 && seed <= MOST_SEEDS); seed++) {
    const simulation = await new Simulation(seed).run();
    if (simulation.violations.length > 0) failures.push(describeFailure(seed, simulation));
    for (const situation of simulation.parts.flatMap(({ reaches = [] }) => reaches)) wanted.add(situation);
    for (const situation of simulation.reached) reached.add(situation);
  }
  expect(failures).toEqual([]);
  expect(missed()).toEqual([]);
});

test("a seed gives the same history twice, and another seed a different one", async () => {
  const traces = [];
  for (const seed of [1, 2, 3, 1, 2, 3]) traces.push((await new Simulation(seed, { isTraced: true }).run()).trace);
  expect(traces.slice(3)).toEqual(traces.slice(0, 3));
  expect(traces[0]).not.toEqual(traces[1]);
});

/** Makes a change to the tables in memory, but keeps it from the journal. */
function unjournalled(change: "add" | "remove" | "update", flag: "durable" | "declared", only = ""): Sabotage {
  return ({ core }) => {
    const { tables } = core.store;
    const original = tables[change].bind(tables);
    tables[change] = (table, row) => {
      const before = table[flag];
      if (table.definition.includes(only)) table[flag] = false;
      original(table, row);
      table[flag] = before;
    };
  };
}

const forgetDeliveries: Sabotage = ({ core }) => {
  core.store.tables.setDeliveredMark = (table, deliveredMark) => Object.assign(table, { deliveredMark });
};

function raiseReports(times: number): Sabotage {
  return ({ core: { router } }) => {
    const raise = router.reports.raise.bind(router.reports);
    router.reports.raise = (...event) => Array.from({ length: times }, () => raise(...event));
  };
}

/** A sender's record is then written only as its link attaches. */
const forgetNumbers: Sabotage = ({ core: { router } }) => {
  const save = router.senders.save.bind(router.senders);
  const saved = new WeakSet();
  router.senders.save = (entry) => saved.has(entry.note) || (saved.add(entry.note) && save(entry));
};

const PLANTED: [string, RegExp, Sabotage][] = [
  ["a disk that ignores syncs", /is lost|store is damaged/, ({ disk }) => Object.assign(disk, { ignoresSyncs: true })],
  ["messages that never reach the journal", /is lost/, unjournalled("add", "durable")],
  ["STOMP messages that never reach the journal", /letter \d+ is lost/, unjournalled("add", "durable", "stomp")],
  ["removals that never reach the journal", /came again .* after it was accepted/, unjournalled("remove", "declared")],
  ["deliveries that are not recorded", /unmarked/, forgetDeliveries],
  ["reports that are raised twice", /reports of \w+, and one is false/, raiseReports(2)],
  ["reports that are not raised", /reports of \w+, and one is missing/, raiseReports(0)],
  ["a begun group that a restart forgets", /part .* never came/, unjournalled("update", "durable")],
  ["numbers that are not stored with their sends", /numbered/, forgetNumbers],
  ["a timer that is never cancelled", /timers/, ({ clock }) => clock.after(1e9, () => {})],
];

test.each(PLANTED)("the model catches %s", async (_, expected, sabotage) => {
  let [seed, report] = [0, ""];
  while (seed < 60 && !expected.test(report))
    report = describeFailure(++seed, await new Simulation(seed, { sabotage }).run());
  expect(report).toMatch(expected);
  expect(report).toContain(`npm run simulate -- --seeds 1 --from ${seed} --trace`);
});

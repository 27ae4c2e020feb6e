// When the clients have gone, the broker holds no more than a new one with the same settings.

import { SimulatedBroker } from "../../simulated-broker.ts";
import type { Part } from "../part.ts";
import type { Simulation } from "../simulation.ts";

function holdings({ core, clock }: SimulatedBroker) {
  const { rowCount: rows, byId } = core.store.tables;
  return { rows, tables: byId.size, timers: clock.pendingTimers, transactions: core.router.transactions.open.size };
}

export default (simulation: Simulation): Part => ({
  async whenIdle() {
    const { broker } = simulation;
    const fresh = await SimulatedBroker.start({ resolved: broker.settings });
    await fresh.run(500);
    const idle = holdings(fresh);
    for (const [what, count] of Object.entries(holdings(broker)))
      simulation.check(count <= idle[what], `the idle broker has ${count} ${what}, and a new one ${idle[what]}`);

    for (const destination of simulation.destinations) {
      const { consumers = 0, producers = 0 } = simulation.control(destination)?.counts() ?? {};
      simulation.check(consumers === 0 && producers === 0, `${destination.address} still counts links`);
      const exists = simulation.control(destination) !== undefined;
      simulation.check(exists === (destination.origin === "declared"), `${destination.address} exists: ${exists}`);
    }

    const files = broker.disk.paths.filter((path) => /log$|spare$/.test(path));
    // Each start begins a file, and so does a quiet broker whose last is half full. They stay until together they fill
    // a segment, which makes dropping them worth a checkpoint. The last of each log is less than half full.
    simulation.check(files.length <= simulation.restarts + 2, `the idle broker keeps ${files}`);
    const { usedBytes } = broker.core.store.usage();
    simulation.check(usedBytes < 2 * broker.settings.store.segmentSize, `the idle broker keeps ${usedBytes} bytes`);
    await broker.stop();
    simulation.check(broker.disk.openFiles + broker.clock.pendingTimers === 0, "files or timers outlive the stop");
  },
});

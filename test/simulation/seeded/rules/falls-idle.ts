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
    // The file in which the checkpoint lies, and the one being written. Each start begins a file, and short ones stay
    // until dropping them is worth a checkpoint.
    simulation.check(files.length <= Math.max(2, simulation.restarts + 1), `the idle broker keeps ${files}`);
    await broker.stop();
    simulation.check(broker.disk.openFiles + broker.clock.pendingTimers === 0, "files or timers outlive the stop");
  },
});

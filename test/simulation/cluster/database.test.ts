import { clusterDatabaseContract } from "../../support/cluster-database-contract.ts";
import { Random } from "../random.ts";
import { SimulatedClock } from "../simulated-clock.ts";
import { ProcessClock } from "./process-clock.ts";
import { SimulatedDatabase } from "./simulated-database.ts";

clusterDatabaseContract((use) => {
  const clock = new SimulatedClock();
  const database = new SimulatedDatabase(clock, new Random(1));
  const age = (ms: number) => new Promise<void>((resolve) => clock.after(ms, resolve));
  return clock.finish(
    use({
      database: database.for({ name: "node", clock: new ProcessClock(clock) }),
      age,
      async restart() {
        database.stop();
        database.start();
      },
      async until(isDone) {
        while (!(await isDone())) await age(100);
      },
    }),
  );
});

import { defineConfig } from "vitest/config";
import { SlowFirst } from "./test/support/slow-first.ts";

const system = ["test/interop/**/*.test.ts", "test/system/**/*.test.ts"];

// Without it, a run of one file spends most of its time stripping the types from the whole broker.
const experimental = { fsModuleCache: true };

export default defineConfig({
  test: {
    sequence: { sequencer: SlowFirst },
    projects: [
      {
        test: {
          name: "unit",
          experimental,
          include: ["{src,test,bench,console}/**/*.test.ts"],
          exclude: system,
          testTimeout: 120_000,
          // Loading and warming the broker anew for each file would take a quarter of the time.
          isolate: false,
          // By default one core is left idle, which on two cores is half of them.
          maxWorkers: "100%",
          execArgv: ["--max-semi-space-size=64"],
        },
      },
      {
        test: {
          name: "system",
          experimental,
          include: system,
          testTimeout: 600_000,
          hookTimeout: 600_000,
          // They spend much of their time waiting for other processes.
          maxWorkers: 3,
          sequence: { groupOrder: 1 },
        },
      },
    ],
  },
});

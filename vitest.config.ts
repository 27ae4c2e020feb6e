import { defineConfig } from "vitest/config";

const system = ["test/interop/**/*.test.ts", "test/system/**/*.test.ts"];

export default defineConfig({
  test: {
    // By default one core is left idle, which on two cores is half of them.
    maxWorkers: "100%",
    projects: [
      {
        test: {
          name: "unit",
          include: ["{src,test,bench,console}/**/*.test.ts"],
          exclude: system,
          testTimeout: 120_000,
        },
      },
      // These start real processes under load, so they take turns.
      { test: { name: "system", include: system, testTimeout: 300_000, hookTimeout: 600_000, fileParallelism: false } },
    ],
  },
});

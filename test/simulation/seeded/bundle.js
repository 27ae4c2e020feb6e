// Bundles the runner of seeds, which then runs faster than it does file by file.

import { defineConfig } from "rolldown";
import { viteImportGlobPlugin } from "rolldown/experimental";

export default defineConfig({
  input: "test/simulation/seeded/main.ts",
  platform: "node",
  external: (id, importer) => importer !== undefined && /^[\w@]/.test(id),
  plugins: [viteImportGlobPlugin({ root: process.cwd() })],
  optimization: { inlineConst: true },
  logLevel: "warn",
  checks: { ineffectiveDynamicImport: false },
  output: {
    dir: "node_modules/.cache/simulate",
    cleanDir: true,
    entryFileNames: "[name].mjs",
    chunkFileNames: "[name].mjs",
  },
});

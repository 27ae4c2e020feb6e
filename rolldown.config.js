// Builds dist/. Node takes three times as long to import the source file by file as it does to import these bundles.

import { readFileSync } from "node:fs";
import { defineConfig } from "rolldown";
import { consoleBundle } from "./console/bundle.js";
import { licences } from "./scripts/licences.js";

const { dependencies } = JSON.parse(readFileSync("package.json", "utf8"));
// Every start needs zod, which is a hundred files. The others load when their feature is used.
const IN_LIBRARY = ["zod"];
// Another hundred files. Those that read from the network stay outside, where users can update them.
const IN_COMMAND = [...IN_LIBRARY, "commander", "dot-properties", "fastest-levenshtein", "pino", "tinyqueue", "yaml"];

function bundle(entries, inside, output) {
  const outside = Object.keys(dependencies).filter((name) => !inside.includes(name));
  return {
    input: entries,
    platform: "node",
    external: (id) => outside.some((name) => id === name || id.startsWith(`${name}/`)),
    optimization: { inlineConst: true },
    logLevel: "warn",
    plugins: [licences],
    output: {
      cleanDir: true,
      chunkFileNames: "chunks/[name].js",
      minifyInternalExports: false,
      comments: { jsdoc: false },
      ...output,
    },
  };
}

const library = ["broker", "client/index", "directory/index"];
/** With all that they import. */
const inEveryStart = /src.(broker|config.load-settings|monitoring.log.logger)\.ts$/;

// Apart, since each command loads only what it needs, which would cut the broker into many small files.
export default defineConfig([
  bundle(Object.fromEntries(library.map((name) => [name, `src/${name}.ts`])), IN_LIBRARY, { dir: "dist" }),
  bundle({ main: "src/cli/main.ts" }, IN_COMMAND, { dir: "dist/cli" }),
  bundle({ main: "src/cli/start-main.ts" }, IN_COMMAND, {
    dir: "dist/start",
    codeSplitting: { groups: [{ name: "core", test: inEveryStart }] },
  }),
  consoleBundle,
]);

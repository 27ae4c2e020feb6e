// Builds dist/. Node takes three times as long to import the source file by file as it does to import these bundles.

import { readFileSync } from "node:fs";
import { defineConfig } from "rolldown";
import { consoleBundle } from "./console/bundle.js";

const { dependencies } = JSON.parse(readFileSync("package.json", "utf8"));
// Every start needs zod, which is a hundred files. The others load when their feature is used.
const outside = Object.keys(dependencies).filter((name) => name !== "zod");
const zodLicence = `/*! Contains parts of zod.\n${readFileSync("node_modules/zod/LICENSE", "utf8")}*/`;

function bundle(entries, dir) {
  return {
    input: entries,
    platform: "node",
    external: (id) => outside.some((name) => id === name || id.startsWith(`${name}/`)),
    optimization: { inlineConst: true },
    logLevel: "warn",
    output: {
      dir,
      cleanDir: true,
      chunkFileNames: "chunks/[name].js",
      minifyInternalExports: false,
      comments: { jsdoc: false },
      postBanner: ({ moduleIds }) => (moduleIds.some((id) => id.includes("node_modules/zod/")) ? zodLicence : ""),
    },
  };
}

const library = ["broker", "client/index", "directory/index"];

// Apart, since each command loads only what it needs, which would cut the library into many small files.
export default defineConfig([
  bundle(Object.fromEntries(library.map((name) => [name, `src/${name}.ts`])), "dist"),
  bundle({ main: "src/cli/main.ts" }, "dist/cli"),
  consoleBundle,
]);

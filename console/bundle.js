// How rolldown builds dist/console: one script, one style sheet, and the few files that they name.

import { readdirSync, readFileSync } from "node:fs";

const INTER = "@fontsource-variable/inter";
const BUNDLED = ["preact", "uplot", "lucide-preact", INTER];

const read = (path) => readFileSync(path, "utf8");

function assets() {
  const styles = readdirSync("console/styles")
    .sort()
    .map((name) => `console/styles/${name}`);
  return {
    "index.html": read("console/index.html"),
    "icon.svg": read("console/icon.svg"),
    "console.css": ["node_modules/uplot/dist/uPlot.min.css", ...styles].map(read).join("\n"),
    "inter.woff2": readFileSync(`node_modules/${INTER}/files/inter-latin-wght-normal.woff2`),
    "licences.txt": BUNDLED.map((name) => `${name}\n\n${read(`node_modules/${name}/LICENSE`)}`).join("\n\n"),
  };
}

export const consoleBundle = {
  input: { console: "console/main.tsx" },
  platform: "browser",
  tsconfig: "console/tsconfig.json",
  logLevel: "warn",
  plugins: [
    {
      name: "assets",
      generateBundle() {
        for (const [fileName, source] of Object.entries(assets())) this.emitFile({ type: "asset", fileName, source });
      },
    },
  ],
  output: {
    dir: "dist/console",
    cleanDir: true,
    format: "iife",
    minify: true,
    comments: false,
    postBanner: "/*! Contains parts of the libraries in licences.txt. */",
  },
};

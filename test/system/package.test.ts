// Installs the package outside the checkout, in both ways that it is handed out, and uses it there.

import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { expect, onTestFinished, test } from "vitest";
import { testDirectory } from "../support/test-directory.ts";
import { Child, run } from "../support/tools/child.ts";
import { projectRoot } from "../support/tools/paths.ts";

const EMBEDDING = `
import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { startBroker } from "waybill";

const broker = await startBroker();
const url = \`amqp://\${broker.user}:\${broker.password}@127.0.0.1:\${broker.ports.amqp}\`;
const waybill = (...args) => promisify(execFile)("node_modules/.bin/waybill", [...args, "--url", url]);
await waybill("send", "orders", "embedded");
process.stdout.write((await waybill("receive", "orders")).stdout);
await broker.stop();
`;

async function packedTarball(): Promise<string> {
  const destination = testDirectory();
  const output = await run("npm", ["pack", "--pack-destination", destination], { cwd: projectRoot });
  return join(destination, output.trim().split("\n").at(-1)!);
}

async function committedHead(): Promise<string> {
  const commit = await run("git", ["rev-parse", "HEAD"], { cwd: projectRoot });
  return `git+${pathToFileURL(join(projectRoot, ".git"))}#${commit.trim()}`;
}

test.each([
  ["a tarball from npm pack", packedTarball],
  ["the committed HEAD through git", committedHead],
])("installing %s gives a working command and library", async (_, source) => {
  const cwd = testDirectory();
  writeFileSync(join(cwd, "package.json"), JSON.stringify({ private: true, type: "module" }));
  await run("npm", ["install", "--no-audit", "--no-fund", "--prefer-offline", await source()], { cwd });
  const waybill = join(cwd, "node_modules", ".bin", "waybill");

  const broker = new Child(waybill, ["start", "--random-ports"], { cwd });
  onTestFinished(async () => void (await broker.kill()));
  await broker.until("print its banner", () => broker.stdout.includes("send orders hello"));
  await run(waybill, ["send", "orders", "installed"], { cwd });
  expect(await run(waybill, ["receive", "orders"], { cwd })).toBe("installed");
  expect(await broker.stop()).toEqual({ code: 0, signal: null });

  writeFileSync(join(cwd, "embedding.js"), EMBEDDING);
  expect(await run(process.execPath, ["embedding.js"], { cwd })).toBe("embedded");
  expect(existsSync(join(cwd, "node_modules", "waybill", "dist", "broker.d.ts"))).toBe(true);
});

test("SIGTERM to `npm start` reaches the broker, which stops cleanly", async () => {
  const data = testDirectory();
  const connectionFile = join(data, "connection.json");
  const npm = new Child("npm", ["start", "--", "--random-ports", "--data", data], { cwd: projectRoot });
  await npm.until("start the broker", () => existsSync(connectionFile));
  const { pid } = JSON.parse(readFileSync(connectionFile, "utf8"));
  // A broker that outlives npm keeps the output open, so it has to be ended for the failure to be seen.
  const outlived = setTimeout(() => process.kill(pid, "SIGKILL"), 20_000);
  const exit = await npm.stop();
  clearTimeout(outlived);
  expect(exit).toEqual({ code: 0, signal: null });
  expect(existsSync(connectionFile)).toBe(false);
});

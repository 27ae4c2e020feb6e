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

/** The same text is an ES module as `.mts`, and uses `require` as `.cts`. Each expected error shows that a type is real. */
const TYPED = `
import { type Broker, startBroker, WaybillError } from "waybill";
import { connect, type Message } from "waybill/client";
import { openDirectory } from "waybill/directory";

async function mistakes(message: Message) {
  // @ts-expect-error
  await startBroker({ settings: { services: { amqq: {} } } });
  // @ts-expect-error
  await (await connect()).send("orders", { priority: "high" });
  // @ts-expect-error
  await (await openDirectory().factory("broker")).connect({ prefetch: "all" });
  // @ts-expect-error
  const id: string = message.messageId;
}

async function main() {
  await using broker: Broker = await startBroker({ settings: { destinations: [{ name: "orders", maxAttempts: 3 }] } });
  await using connection = await connect(broker.url);
  const orders = await openDirectory("objects.yaml").destination("orders");
  await connection.send(orders, { json: { id: 7 } });
  for await (const message of connection.messages(orders, { limit: 1 })) console.log(message.json<{ id: number }>().id);
  await connection.send("a*b", "").catch((error: unknown) => console.log(error instanceof WaybillError && error.code));
}
void main();
`;

async function expectTypesToWork(cwd: string): Promise<void> {
  const modules = join(projectRoot, "node_modules");
  const compilerOptions = {
    ...{ strict: true, exactOptionalPropertyTypes: true, skipLibCheck: false, module: "nodenext", target: "es2022" },
    ...{ types: ["node"], typeRoots: [join(modules, "@types")] },
  };
  writeFileSync(join(cwd, "tsconfig.json"), JSON.stringify({ compilerOptions, files: ["typed.mts", "typed.cts"] }));
  writeFileSync(join(cwd, "objects.yaml"), "orders: { type: queue, name: orders }");
  for (const name of ["typed.mts", "typed.cts"]) writeFileSync(join(cwd, name), TYPED);
  // The older compiler, which has to understand what the newer one has written.
  await run(process.execPath, [join(modules, "typescript", "bin", "tsc")], { cwd });
  expect(readFileSync(join(cwd, "typed.cjs"), "utf8")).toContain('require("waybill/client")');
  for (const name of ["typed.mjs", "typed.cjs"]) {
    expect(await run(process.execPath, [name], { cwd, timeoutMs: 60_000 })).toBe("7\nADDRESS_INVALID\n");
  }
}

async function packedTarball(): Promise<string> {
  const destination = testDirectory();
  // It is built already, and the install through git shows that `prepare` works.
  const output = await run("npm", ["pack", "--ignore-scripts", "--pack-destination", destination], {
    cwd: projectRoot,
  });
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
  if (source === packedTarball) await expectTypesToWork(cwd);
});

test("a build without the development packages says how to get them", async () => {
  const build = new Child(process.execPath, [join(projectRoot, "scripts", "bundle.js")], { cwd: testDirectory() });
  expect((await build.finish(60_000)).code).toBe(1);
  expect(build.output).toMatch(/npm ci --include=dev.*npm pack/s);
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

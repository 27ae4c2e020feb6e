import { mkdirSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { pages } from "../../manual/pages.ts";
import { Child } from "../../support/tools/child.ts";
import { cachePath, projectRoot } from "../../support/tools/paths.ts";

/** What fragments of TypeScript use without declaring it. */
const CONTEXT = `
type Message = import("waybill/client").Message;
const broker: import("waybill").Broker;
const connection: import("waybill/client").Connection, service: typeof connection;
const session: import("waybill/client").Session, message: Message;
const openDirectory: typeof import("waybill/directory").openDirectory;
const createReadStream: typeof import("node:fs").createReadStream;
const createWriteStream: typeof import("node:fs").createWriteStream;
const pipeline: typeof import("node:stream/promises").pipeline;
const signal: AbortSignal, source: import("node:stream").Readable;
const login: string, passcode: string, password: string;
const order: object, orders: object[], header: object, totals: object;
function handle(message: Message): Promise<void>;
function priceOf(name: string): number;
function invoiceFor(order: unknown): object;
function importerFor(head: object): import("node:stream").Writable;
`;

test("the examples, and every block of TypeScript or JavaScript, have strict types", async () => {
  // Inside the checkout, so that "waybill" means this package.
  const directory = cachePath("manual-blocks");
  rmSync(directory, { recursive: true, force: true });
  mkdirSync(directory);
  writeFileSync(join(directory, "context.mts"), `declare global {${CONTEXT}}`);
  for (const { path, steps } of pages) {
    const blocks = steps.filter(({ language }) => ["js", "ts"].includes(language));
    for (const [i, { text }] of blocks.entries()) {
      writeFileSync(join(directory, `${path.replaceAll("/", "-")}-${i + 1}.mts`), text);
    }
  }
  const files = [
    ...readdirSync(directory).map((name) => join(directory, name)),
    ...readdirSync(join(projectRoot, "examples"), { recursive: true, encoding: "utf8" })
      .filter((name) => /^[^/]+\/[^/]+\.ts$/.test(name))
      .map((name) => join("examples", name)),
  ];
  const strict = "--ignoreConfig --noEmit --strict --skipLibCheck --module nodenext --target esnext --types node";
  const tsc = new Child(
    join(projectRoot, "node_modules/@typescript/native/bin/tsc"),
    [...strict.split(" "), ...files],
    {
      cwd: projectRoot,
    },
  );
  expect([(await tsc.finish(280_000)).code, tsc.output]).toEqual([0, ""]);
});

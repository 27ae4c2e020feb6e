// The HTTP interface as a shell uses it.

import { randomBytes } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { run } from "../support/tools/child.ts";
import { scratchDirectory } from "../support/tools/paths.ts";
import { CURL, ensureInstalled } from "../support/tools/system-packages.ts";
import { sharedBroker } from "./shared-broker.ts";

const broker = sharedBroker();

beforeAll(() => ensureInstalled(CURL));

function shell(script: string, cwd?: string): Promise<string> {
  const env = { WEB: `http://127.0.0.1:${broker.ports.web}`, LOGIN: `${broker.user}:${broker.password}` };
  return run("bash", ["-ec", script], { cwd, env: { ...env, no_proxy: "127.0.0.1" }, timeoutMs: 60_000 });
}

test.each([
  ["with its length", "--data-binary @sent"],
  ["in chunks", "-X POST -T - < sent"],
  ["with an offer of HTTP/2", "--http2 --data-binary @sent"],
  ["after being asked for the password", "--anyauth --data-binary @sent"],
])("a file that is sent %s comes back the same", async (name, flags) => {
  using directory = scratchDirectory("curl");
  const queue = `queue/${encodeURIComponent(name)}`;
  writeFileSync(join(directory.path, "sent"), randomBytes(3_000_000));
  const script = `
    curl -fsS -u "$LOGIN" ${flags} "$WEB/send/${queue}" > answer
    curl -fsS -u "$LOGIN" -X POST -o received "$WEB/receive/${queue}"
    cmp sent received
    curl -fsS -u "$LOGIN" -X POST -w '%{http_code}' "$WEB/receive/${queue}"`;
  expect(await shell(script, directory.path)).toBe("204");
});

test("a request without a login is told what is missing", async () => {
  const [body, status] = (await shell(`curl -sS -d x -w '%{http_code}' "$WEB/send/q"`)).split("\n");
  expect([status, JSON.parse(body).remedy]).toEqual(["401", "Give it a user name and password."]);
});

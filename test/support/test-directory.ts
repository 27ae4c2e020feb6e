// A directory for one test.

import { mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { onTestFinished } from "vitest";

/** Empty, outside the checkout, and removed when the running test ends. */
export function testDirectory(): string {
  const path = realpathSync(mkdtempSync(join(tmpdir(), "waybill-test-")));
  onTestFinished(() => rmSync(path, { recursive: true, force: true }));
  return path;
}

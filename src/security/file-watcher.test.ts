import { appendFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { testDirectory } from "../../test/support/test-directory.ts";
import { FileWatcher } from "./file-watcher.ts";

function watch(path: string) {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  const onChange = vi.fn();
  new FileWatcher().watch([path], onChange);
  return onChange;
}

test("an edit behind a link is reported once, within half a second, when it has settled", () => {
  const [path, link] = ["file", "link"].map((name) => join(testDirectory(), name));
  symlinkSync(path, link);
  const onChange = watch(link);
  appendFileSync(path, "x");
  vi.advanceTimersByTime(250);
  expect(onChange).not.toHaveBeenCalled();
  vi.advanceTimersByTime(250);
  expect(onChange).toHaveBeenCalledOnce();
  vi.advanceTimersByTime(10_000);
  expect(onChange).toHaveBeenCalledOnce();
});

test("F48: a file that never stops changing is reported within two seconds", () => {
  const path = join(testDirectory(), "file");
  const onChange = watch(path);
  for (let elapsed = 0; elapsed < 2000; elapsed += 100) {
    appendFileSync(path, "x");
    vi.advanceTimersByTime(100);
  }
  expect(onChange).toHaveBeenCalledOnce();
});

import { expect, test } from "vitest";
import { formatSize, parseDuration, parseSize } from "./units.ts";

test.each([
  ["1024", 1024],
  ["512 bytes", 512],
  ["64 kib", 65_536],
  ["70MiB", 73_400_320],
  ["70m", 73_400_320],
  ["70Mi", 73_400_320],
  [" 1.5 GB ", 1_610_612_736],
])("the size %j is %d bytes", (text, bytes) => expect(parseSize(text)).toBe(bytes));

test.each(["", "MiB", "-1", "1.5", "1,5m", "1.024k", "1 024", "70 miles", "1e6"])("%j is no size", (text) =>
  expect(parseSize(text)).toBeUndefined(),
);

test("a size is shown in the largest unit that keeps it whole", () => {
  expect([1000, 65_536, 1536 * 1024, 2 ** 30].map(formatSize)).toEqual(["1000", "64KiB", "1536KiB", "1GiB"]);
});

test.each([
  ["0", 0],
  ["0s", 0],
  ["0.1ms", 1],
  ["500ms", 500],
  ["60S", 60_000],
  ["2 min", 120_000],
  ["1.5 hours", 5_400_000],
  ["1d", 86_400_000],
])("the duration %j is %d ms", (text, milliseconds) => expect(parseDuration(text)).toBe(milliseconds));

test.each(["", "60", "-1s", "1,5s", "2 months", "1m30s"])("%j is no duration", (text) =>
  expect(parseDuration(text)).toBeUndefined(),
);

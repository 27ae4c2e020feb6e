import { expect, test } from "vitest";
import { SimulatedClock } from "../../test/simulation/simulated-clock.ts";
import { GuessBrake } from "./guess-brake.ts";

function setUp() {
  const clock = new SimulatedClock();
  const brake = new GuessBrake(clock);
  const counts = { checked: 0 };
  const attempt = (host: string, name: string, isRight: boolean) =>
    brake.attempt(host, name, async () => {
      counts.checked++;
      return isRight || undefined;
    });
  /** How long a right password takes. */
  const timeOf = async (host: string, name: string) => {
    const start = clock.elapsed();
    expect(await clock.finish(attempt(host, name, true))).toBe(true);
    return clock.elapsed() - start;
  };
  /** Guessers that each try again as soon as they are answered. */
  const guess = (host: string, guessers: number, nameOf = (_: number) => "ana") => {
    const again = (i: number) => void attempt(host, nameOf(i), false).then(next(i), next(i));
    const next = (i: number) => () => clock.after(1, () => again(i));
    for (let i = 0; i < guessers; i++) clock.after(i / guessers, () => again(i));
  };
  return { clock, counts, attempt, timeOf, guess };
}

test.each([
  ["one name", () => "ana"],
  ["many names", (i: number) => `user${i}`],
])("a host gets about one guess a second at %s, however many connections it opens", async (_, nameOf) => {
  const { clock, counts, guess } = setUp();
  guess("192.0.2.1", 100, nameOf);
  await clock.run(60_000);
  expect(counts.checked).toBeGreaterThan(55);
  expect(counts.checked).toBeLessThan(75);
});

test("guessing slows neither other hosts nor the logins that its own host has made before", async () => {
  const { clock, timeOf, guess } = setUp();
  await timeOf("192.0.2.1", "bo");
  guess("192.0.2.1", 100);
  await clock.run(10_000);
  expect([await timeOf("192.0.2.2", "ana"), await timeOf("192.0.2.1", "bo")]).toEqual([0, 0]);
  expect(await timeOf("192.0.2.1", "newcomer")).toBeLessThanOrEqual(1000);
});

test("clients with a stale password delay their own user by a second, and do not lock it out", async () => {
  const { clock, timeOf, guess } = setUp();
  await timeOf("192.0.2.1", "ana");
  guess("192.0.2.1", 20);
  await clock.run(10_000);
  expect(await timeOf("192.0.2.1", "ana")).toBe(1000);
});

test("a guesser who shares a user's address gets at most 50 guesses a second", async () => {
  const { clock, counts, timeOf, guess } = setUp();
  await timeOf("192.0.2.1", "ana");
  guess("192.0.2.1", 500);
  await clock.run(9999);
  expect(counts.checked).toBeLessThanOrEqual(1 + 10 * 50);
});

test("the addresses of one IPv6 network count as one host", async () => {
  const { clock, counts, guess } = setUp();
  for (let i = 1; i <= 50; i++) clock.after(i, () => guess(`2001:db8::${i}`, 1));
  await clock.run(10_000);
  expect(counts.checked).toBeLessThan(25);
});

test("a few slips cost nothing, and failures are forgotten after ten minutes", async () => {
  const { clock, attempt, timeOf } = setUp();
  const fail = async (count: number) => {
    for (let i = 0; i < count; i++) await clock.finish(attempt("host", "ana", false));
  };
  await timeOf("host", "ana");
  await fail(4);
  expect(await timeOf("host", "ana")).toBe(0);
  await fail(10);
  expect(await timeOf("host", "ana")).toBe(1000);
  await clock.run(600_000);
  expect(await timeOf("host", "ana")).toBe(0);
});

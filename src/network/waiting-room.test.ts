import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { WaitingRoom } from "./waiting-room.ts";

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

function setUp() {
  const turnedAway: string[] = [];
  const room = new WaitingRoom({ key: "services.amqp", maxAwaitingLogin: 3, handshakeTimeout: 10_000 }, () => {});
  const enter = (address: string) => {
    const visitor = { address, host: address.split(":")[0]!, turnAway: () => turnedAway.push(address) };
    room.enter(visitor);
    return visitor;
  };
  return { room, enter, turnedAway };
}

test("F44: a connection that does not log in in time is ended, and one that does is not", () => {
  const { room, enter, turnedAway } = setUp();
  enter("a:1");
  room.leave(enter("a:2"));
  vi.advanceTimersByTime(9999);
  expect(turnedAway).toEqual([]);
  vi.advanceTimersByTime(60_000);
  expect(turnedAway).toEqual(["a:1"]);
});

test("F44: when too many wait, the host with the most loses its oldest", () => {
  const { enter, turnedAway } = setUp();
  for (const address of ["real:1", "flood:1", "flood:2", "flood:3", "flood:4"]) enter(address);
  expect(turnedAway).toEqual(["flood:1", "flood:2"]);
});

test("F44: a full service makes room at the cost of a connection that loiters, but not of one that is logging in", () => {
  const { room, enter, turnedAway } = setUp();
  enter("a:1");
  expect(room.dropLoiterer()).toBe(false);
  vi.advanceTimersByTime(2000);
  expect([room.dropLoiterer(), room.dropLoiterer(), turnedAway]).toEqual([true, false, ["a:1"]]);
});

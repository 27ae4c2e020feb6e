import { expect, test } from "vitest";
import { SimulatedClock } from "../../../../test/simulation/simulated-clock.ts";
import { FrameType, frameBytes, readFrame } from "./frames.ts";
import { Tunnels } from "./tunnels.ts";

const HERE = { host: "a", loopback: false, onLoggedIn() {} };

/** A tunnel to a service that keeps what it hears. */
function scene(query = "", limits = {}) {
  const clock = new SimulatedClock();
  const ends = [];
  let names = 0;
  const accept = (transport, peer) => {
    const end = { transport, peer, heard: "", hasEnded: false };
    ends.push(end);
    return { receive: (bytes) => (end.heard += bytes), drained() {}, inputEnded: () => (end.hasEnded = true) };
  };
  const context = { clock, handshakeTimeoutMs: 10_000, uniqueName: () => `${++names}`.padEnd(32, "f") };
  const tunnels = new Tunnels(context, { accept }, { maxConnections: 10, maxAwaitingLogin: 10, ...limits });
  const request = (target, frame?, peer = HERE) => {
    const answer = { status: 0, frames: [] };
    const write = (bytes) => {
      for (let at = 0; answer.status === 200 && at < bytes.length; at += bytes.readInt32BE(at + 4))
        answer.frames.push(readFrame(bytes.subarray(at, at + bytes.readInt32BE(at + 4))));
    };
    const readBody = (onBytes, onEnd) => [onBytes(Buffer.isBuffer(frame) ? frame : frameBytes(frame)), onEnd()];
    const method = frame ? "POST" : "GET";
    tunnels.handle(
      { method, target: `/imq/tunnel?${target}`, readBody, beginAnswer: (status) => (answer.status = status), write },
      peer,
    );
    return answer;
  };
  const open = () => request(`Type=connect${query}`, { type: FrameType.open, tunnelId: 0 });
  const [{ tunnelId, body: name }] = open().frames;
  const pull = (peer?, given = name) => request(`Type=pull&ConnId=${tunnelId}&${given}`, undefined, peer).frames;
  const push = (frame) => request(`Type=push&${name}`, { tunnelId, ...frame });
  pull();
  return { clock, end: ends[0], request, open, pull, push };
}

const dataIn = (frames) => frames.filter(({ type }) => type === FrameType.data).map(({ body }) => `${body}`);

test("frames that repeat or come out of turn are dropped, and the last in order is acknowledged", () => {
  const { end, pull, push } = scene();
  for (const sequence of [0, 0, 2, 1, 1]) push({ type: FrameType.data, sequence, body: Buffer.from(`${sequence}`) });
  expect(end.heard).toBe("01");
  expect(pull()).toMatchObject([{ type: FrameType.ack, sequence: 1 }]);
});

test("frames keep within the client's window, and those of a lost response are sent again", async () => {
  const { clock, end, pull, push } = scene();
  push({ type: FrameType.ack, sequence: -1, window: 2 });
  for (const text of "abc") end.transport.write(Buffer.from(text));
  expect(dataIn(pull())).toEqual(["a", "b"]);
  push({ type: FrameType.ack, sequence: 0, window: 2 });
  expect(dataIn(pull())).toEqual(["c"]);
  const again = pull();
  await clock.run(3500);
  expect(dataIn(again)).toEqual(["b", "c"]);
});

test("a tunnel's id is not enough to use it", () => {
  const secret = scene();
  expect(secret.pull(HERE, "ServerName=guess")).toMatchObject([{ type: FrameType.abort }]);
  expect(secret.pull({ ...HERE, loopback: true })).toMatchObject([{ type: FrameType.abort }]);
  expect(scene("&ServerName=known").pull({ ...HERE, host: "b" })).toMatchObject([{ type: FrameType.abort }]);
  expect(secret.end.hasEnded).toBe(false);
});

test("a tunnel that does not log in ends, in time or to make room", async () => {
  const [late, prompt, crowded] = [scene(), scene(), scene("", { maxAwaitingLogin: 1 })];
  prompt.end.peer.onLoggedIn();
  for (const { clock } of [late, prompt]) await clock.run(11_000);
  crowded.open();
  expect([late, prompt, crowded].map(({ end }) => end.hasEnded)).toEqual([true, false, true]);
});

test("there is a limit on tunnels, and a body must be one frame", () => {
  const { end, open, request } = scene("", { maxConnections: 1 });
  end.peer.onLoggedIn();
  expect([open().status, request("Type=push", Buffer.from("nonsense")).status]).toEqual([429, 400]);
});

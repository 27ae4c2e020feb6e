// A caller that closes its connection as soon as it has its answer, as curl does.

import { Duplex } from "node:stream";
import { expect, test } from "vitest";
import { message } from "./messages.ts";
import { withQueue } from "./scenes.ts";
import { simulatedPeer } from "./simulated-broker.ts";

test("a lease outlives a caller that hangs up before the broker has heard that its answer was written", async () => {
  const broker = await withQueue({}, [message("order")]);
  const web = await broker.serve("web");
  async function post(path: string): Promise<string> {
    let answer = "";
    const socket = new Duplex({
      read() {},
      // Under TLS a write is reported a turn after its bytes have left.
      writev(chunks, written) {
        answer += chunks.map(({ chunk }) => chunk).join("");
        socket.push(null);
        broker.clock.after(1, written);
      },
    });
    web.acceptSocket(socket, simulatedPeer());
    socket.push(`POST ${path} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Basic ${btoa("guest:secret")}\r\n\r\n`);
    await broker.until(() => socket.destroyed);
    return answer;
  }
  const [, lease] = /Waybill-Lease: (\w+)/.exec(await post("/receive/queue/q"))!;
  expect(await post(`/ack/${lease}`)).toMatch(/^HTTP\/1.1 204/);
});

import { connect } from "node:net";
import { text } from "node:stream/consumers";
import { expect, test } from "vitest";
import { startBroker } from "../../broker.ts";

test.each(["101\n", ""])(
  "a client that says %j is told the ports of the Open MQ services, as advertised",
  async (greeting) => {
    const services = { portmapper: {}, jms: { advertisedPort: 17_677 }, stomp: {} };
    const extraServices = [{ name: "partners", protocol: "jms", port: 0 }];
    await using broker = await startBroker({ settings: { services, extraServices } });
    const socket = connect(broker.ports.portmapper, "127.0.0.1");
    socket.write(greeting);
    const lines = (await text(socket)).split("\n");
    expect([lines[0], ...lines.slice(-2)]).toEqual(["101 waybill 301", ".", ""]);
    expect(lines.filter((line) => line.includes("NORMAL"))).toEqual([
      "jms tcp NORMAL 17677",
      `partners tcp NORMAL ${broker.ports.partners}`,
    ]);
  },
);

import { once } from "node:events";
import { connect, createServer } from "node:net";
import { createServer as createTlsServer } from "node:tls";
import { expect, onTestFinished, test } from "vitest";
import { createCertificate } from "../../security/self-signed.ts";
import { LinkSockets } from "./sockets.ts";

const LOOPBACK = "127.0.0.1";

/** A node that others know by a name may be reached from anywhere. Its service echoes. */
async function node(advertised = "localhost") {
  const sockets = await LinkSockets.listen(LOOPBACK, 0, { host: advertised, port: undefined });
  onTestFinished(() => sockets.stop());
  sockets.serve("secret", (transport) => ({
    receive: (bytes, length) => transport.write(Buffer.from(bytes.subarray(0, length))),
    drained() {},
    inputEnded() {},
  }));
  return sockets;
}

function call(from: LinkSockets, address: object, secret = "secret"): Promise<string> {
  return new Promise((resolve) =>
    from.dial({ ...from.address, host: LOOPBACK, ...address }, secret, (transport) => {
      transport.write(Buffer.from("confidential"));
      return {
        receive: (bytes, length) => resolve(bytes.toString("utf8", 0, length)),
        drained() {},
        inputEnded: () => resolve("ended"),
      };
    }),
  );
}

async function portOf(server): Promise<number> {
  onTestFinished(() => void server.close());
  await once(server.listen(0, LOOPBACK), "listening");
  return server.address().port;
}

test.each([
  [LOOPBACK, true],
  ["localhost", false],
])("a node advertised as %s can be overheard: %s", async (advertised, isReadable) => {
  const sockets = await node(advertised);
  let overheard = "";
  const tap = createServer((near) => {
    const far = connect(sockets.address.port, LOOPBACK).on("error", () => {});
    near.on("error", () => {}).on("data", (bytes) => (overheard += bytes.toString("latin1")));
    near.pipe(far).pipe(near);
  });
  expect(await call(sockets, { port: await portOf(tap) })).toBe("confidential");
  expect(overheard.includes("confidential")).toBe(isReadable);
});

test("under TLS, neither end accepts a peer without the secret", async () => {
  const sockets = await node();
  const { certificate, key } = await createCertificate([LOOPBACK]);
  const stranger = createTlsServer({ cert: certificate, key }, (socket) => socket.on("error", () => {}).pipe(socket));
  const calls = [
    call(sockets, {}, "other"),
    call(sockets, { tls: false }),
    call(sockets, { port: await portOf(stranger) }),
  ];
  expect(await Promise.all(calls)).not.toContain("confidential");
  expect(await call(sockets, {})).toBe("confidential");
});

test("a port that is taken is refused, with the settings to change", async () => {
  const { address } = await node();
  await expect(LinkSockets.listen(LOOPBACK, address.port, address)).rejects.toThrow(/EADDRINUSE.*cluster\.port/);
});

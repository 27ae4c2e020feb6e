// A TCP relay in front of a broker, with which a test loses chosen bytes and cuts connections.

import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";
import { onTestFinished } from "vitest";

export class Relay {
  port = 0;
  /** Connections that have come so far. */
  arrivals = 0;
  /** While false, new connections are ended at once. */
  isOpen = true;
  /** The port that new connections are led to. */
  target: number;
  readonly #pairs = new Set<{ client: Socket; broker: Socket }>();
  #losing: { from: "client" | "broker"; onLost(): void } | undefined;
  #trap: { from: "client" | "broker"; text: string } | undefined;

  /** It stops when the running test ends. */
  static async to(port: number): Promise<Relay> {
    const relay = new Relay(port);
    const server = createServer({ noDelay: true }, (client) => relay.#join(client)).listen(0, "127.0.0.1");
    await once(server, "listening");
    relay.port = (server.address() as AddressInfo).port;
    onTestFinished(() => {
      server.close();
      relay.cut();
    });
    return relay;
  }

  private constructor(target: number) {
    this.target = target;
  }

  /** Until the next cut, loses all that one end says. Resolves once it has said something. */
  lose(from: "client" | "broker"): Promise<void> {
    return new Promise((onLost) => {
      this.#losing = { from, onLost };
    });
  }

  /** Cuts in place of passing on the next bytes from one end that hold the text. */
  cutAt(from: "client" | "broker", text: string): void {
    this.#trap = { from, text };
  }

  /** With `client`, the broker does not learn that the connections have ended. */
  cut(only?: "client"): void {
    this.#losing = undefined;
    for (const pair of this.#pairs) {
      pair.client.removeAllListeners("close").destroy();
      if (only === undefined) pair.broker.destroy();
    }
  }

  #join(client: Socket): void {
    this.arrivals++;
    if (!this.isOpen) {
      client.destroy();
      return;
    }
    const pair = { client, broker: connect({ host: "127.0.0.1", port: this.target, noDelay: true }) };
    this.#pairs.add(pair);
    for (const [from, to] of [
      ["client", "broker"],
      ["broker", "client"],
    ] as const) {
      pair[from].on("data", (bytes: Buffer) => {
        if (this.#trap?.from === from && bytes.includes(this.#trap.text)) {
          this.#trap = undefined;
          this.cut();
        } else if (this.#losing?.from === from) this.#losing.onLost();
        else pair[to].write(bytes);
      });
      pair[from].on("error", () => {}).on("close", () => pair[to].end());
    }
  }
}

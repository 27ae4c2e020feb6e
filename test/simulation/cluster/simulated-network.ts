// Byte streams between simulated processes. They keep their order, take time, and can be partitioned.

import type { Task } from "../../../src/base/clock.ts";
import type { Endpoint, Transport } from "../../../src/base/transport.ts";
import type { Random } from "../random.ts";
import type { SimulatedClock } from "../simulated-clock.ts";
import type { ProcessClock } from "./process-clock.ts";

export interface Host {
  readonly name: string;
  readonly clock: ProcessClock;
}

/** A write beyond this waits for the reader, as with a full socket. */
const WINDOW_BYTES = 256 * 1024;

/** One end of a stream. */
class Socket implements Transport {
  readonly host: Host;
  endpoint: Endpoint | undefined;
  far!: Socket;
  hasEnded = false;
  bytesWritten = 0;
  readonly #travel: (arrive: Task) => void;
  readonly #isCut: () => boolean;
  /** Sent to this end. Undefined stands for the end of the stream. */
  readonly #inbound: (Buffer | undefined)[] = [];
  #inboundBytes = 0;
  #isPaused = false;
  #awaitsDrain = false;

  constructor(host: Host, travel: (arrive: Task) => void, isCut: () => boolean) {
    this.host = host;
    this.#travel = travel;
    this.#isCut = isCut;
  }

  write(bytes: Buffer): boolean {
    if (this.hasEnded) return true;
    this.far.#inbound.push(Buffer.from(bytes));
    this.far.#inboundBytes += bytes.length;
    this.bytesWritten += bytes.length;
    this.far.wake();
    this.#awaitsDrain = this.far.#inboundBytes > WINDOW_BYTES;
    return !this.#awaitsDrain;
  }

  end(): void {
    if (this.hasEnded) return;
    this.hasEnded = true;
    this.far.#inbound.push(undefined);
    this.far.wake();
  }

  pause(): void {
    this.#isPaused = true;
  }

  resume(): void {
    this.#isPaused = false;
    this.wake();
  }

  wake(): void {
    this.#travel(() => this.host.clock.receive(() => this.#read()));
  }

  #read(): void {
    while (this.#inbound.length > 0 && this.endpoint !== undefined && !this.#isPaused && !this.#isCut()) {
      const bytes = this.#inbound.shift();
      if (bytes === undefined) {
        this.endpoint.inputEnded();
        return;
      }
      this.#inboundBytes -= bytes.length;
      this.endpoint.receive(bytes, bytes.length);
      // The engine only borrows what it is given.
      bytes.fill(0xee);
    }
    const { far } = this;
    if (!far.#awaitsDrain || this.#inboundBytes > 0) return;
    far.#awaitsDrain = false;
    far.host.clock.receive(() => far.endpoint?.drained());
  }
}

export class SimulatedNetwork {
  readonly #clock: SimulatedClock;
  readonly #random: Random;
  readonly #sockets = new Set<Socket>();
  /** "a>b" where nothing from a reaches b. */
  readonly #cuts = new Set<string>();

  constructor(clock: SimulatedClock, random: Random) {
    this.#clock = clock;
    this.#random = random;
  }

  /** Over the streams that are open. */
  get bytesCarried(): number {
    return [...this.#sockets].reduce((sum, { bytesWritten }) => sum + bytesWritten, 0);
  }

  /** Without `accept`, nobody listens. */
  connect(from: Host, to: Host, open: (transport: Transport) => Endpoint, accept?: (transport: Transport) => Endpoint) {
    const travel = (arrive: Task) => this.#clock.after(this.#random.between(1, 5) / 10, arrive);
    const near = new Socket(from, travel, () => this.#cuts.has(`${to.name}>${from.name}`));
    const far = new Socket(to, travel, () => this.#cuts.has(`${from.name}>${to.name}`));
    near.far = far;
    far.far = near;
    for (const socket of this.#sockets) if (socket.hasEnded && socket.far.hasEnded) this.#sockets.delete(socket);
    this.#sockets.add(near).add(far);
    near.endpoint = open(near);
    if (accept === undefined || to.clock.isDead) return far.end();
    travel(() =>
      to.clock.receive(() => {
        far.endpoint = accept(far);
        far.wake();
      }),
    );
  }

  /** What is sent meanwhile arrives once it is healed. */
  cut(from: string, to: string, ways: "both" | "one-way" = "both"): void {
    this.#cuts.add(`${from}>${to}`);
    if (ways === "both") this.#cuts.add(`${to}>${from}`);
  }

  heal(): void {
    this.#cuts.clear();
    for (const socket of this.#sockets) socket.wake();
  }

  /** Ends every stream of a host, as its death does. */
  hangUp(name: string): void {
    for (const socket of this.#sockets) if (socket.host.name === name) socket.end();
  }

  /** Ends the streams between two hosts that go on living. */
  reset(a: string, b: string): void {
    for (const socket of this.#sockets) {
      if ([a, b].includes(socket.host.name) && [a, b].includes(socket.far.host.name)) socket.end();
    }
  }
}

// A scripted STOMP client of a simulated broker.

import { type Frame, FrameParser, frame, type Headers } from "../support/stomp-frames.ts";
import { PeerTransport } from "./peer-transport.ts";
import { type SimulatedBroker, simulatedPeer } from "./simulated-broker.ts";

export class StompPeer extends PeerTransport {
  readonly parser = new FrameParser();
  readonly frames = this.parser.frames;
  afterWrite: (() => unknown) | undefined;
  readonly #broker: SimulatedBroker;
  #receipts = 0;

  static async dial(broker: SimulatedBroker, loopback = true): Promise<StompPeer> {
    const peer = new StompPeer(broker);
    peer.endpoint = (await broker.serve("stomp")).accept(peer, simulatedPeer(loopback));
    return peer;
  }

  static async connect(broker: SimulatedBroker, headers: Headers = {}): Promise<StompPeer> {
    const peer = await StompPeer.dial(broker);
    peer.send("CONNECT", { "accept-version": "1.2", login: "admin", passcode: "secret", ...headers });
    await broker.until(() => peer.frames.length > 0);
    return peer;
  }

  private constructor(broker: SimulatedBroker) {
    super();
    this.#broker = broker;
  }

  get messages(): Frame[] {
    return this.all("MESSAGE");
  }

  get texts(): string[] {
    return this.messages.map(({ text }) => text);
  }

  get receipts(): string[] {
    return this.all("RECEIPT").map(({ headers }) => headers["receipt-id"]);
  }

  get error(): Record<string, string> | undefined {
    return this.all("ERROR")[0]?.headers;
  }

  all(command: string): Frame[] {
    return this.parser.all(command);
  }

  sendBytes(bytes: Buffer | string): void {
    this.lend(bytes);
  }

  send(command: string, headers: Headers = {}, body: string | Buffer = ""): void {
    this.sendBytes(frame(command, headers, body));
  }

  /** Waits for the receipt or the end, and then for whatever follows from the frame. */
  async ask(command: string, headers: Headers = {}, body: string | Buffer = ""): Promise<this> {
    const receipt = `r${this.#receipts++}`;
    this.send(command, { receipt, ...headers }, body);
    await this.#broker.until(() => this.ended || this.receipts.includes(receipt));
    await this.#broker.run();
    return this;
  }

  async put(destination: string, ...texts: string[]): Promise<void> {
    for (const text of texts) await this.ask("SEND", { destination }, text);
  }

  readOn(): void {
    this.stalled = false;
    this.endpoint.drained();
  }

  protected read(bytes: Buffer): void {
    this.parser.add(bytes);
    this.afterWrite?.();
  }
}

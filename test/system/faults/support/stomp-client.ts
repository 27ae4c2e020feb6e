// STOMP frames on a plain socket, with the audit told of each message that arrives.

import { connect, type Socket } from "node:net";
import { type Frame, FrameParser, frame, type Headers } from "../../../support/stomp-frames.ts";
import { until } from "../../../support/until.ts";
import { type Audit, bodyOf } from "./audit.ts";

export class StompClient {
  readonly socket: Socket;
  readonly parser = new FrameParser();
  readonly #audit: Audit;
  #receipts = 0;

  constructor(port: number, audit: Audit) {
    this.#audit = audit;
    this.socket = connect({ host: "127.0.0.1", port, noDelay: true }).on("error", () => {});
    this.socket.on("data", (bytes: Buffer) => {
      const known = this.parser.frames.length;
      this.parser.add(bytes);
      for (const { command, headers, text } of this.parser.frames.slice(known)) {
        if (command !== "MESSAGE") continue;
        const [id, address, isMarked] = [headers["message-id"], headers.destination, headers.redelivered === "true"];
        audit.see({ id, body: text, isMarked, address, subscription: "" });
      }
    });
  }

  get error(): string | undefined {
    return this.parser.all("ERROR")[0]?.headers.message;
  }

  /** Gives "done" at its receipt, or else the broker's error, or "unanswered". */
  async ask(command: string, headers: Headers = {}, body = ""): Promise<string> {
    const receipt = String(++this.#receipts);
    this.socket.write(frame(command, { ...headers, receipt }, body));
    const isAnswer = (each: Frame) =>
      command === "CONNECT"
        ? each.command === "CONNECTED"
        : each.command === "RECEIPT" && each.headers["receipt-id"] === receipt;
    return until(() =>
      this.parser.frames.some(isAnswer) ? "done" : (this.error ?? (this.socket.closed && "unanswered")),
    );
  }

  /** Within a transaction, the caller tells the audit how that ended. */
  async send(destination: string, headers: Headers = {}, size = 20, subscriptions?: string[]) {
    const id = this.#audit.issue(destination, size, subscriptions);
    const verdict = await this.ask("SEND", { destination, "message-id": id, ...headers }, bodyOf(id, size));
    if (verdict === "done" && headers.transaction === undefined) this.#audit.confirmed(id);
    else if (verdict !== "done" && verdict !== "unanswered") this.#audit.voided(id);
    return { id, verdict };
  }

  subscribe(destination: string, headers: Headers = {}): Promise<string> {
    return this.ask("SUBSCRIBE", { destination, id: destination, ack: "client-individual", ...headers });
  }

  async receive(count: number): Promise<{ id: string; ack: string }[]> {
    await until(() => this.parser.all("MESSAGE").length >= count);
    return this.parser.all("MESSAGE").map(({ headers }) => ({ id: headers["message-id"], ack: headers.ack }));
  }
}

// Sends messages from templates, with any properties, and counts and accepts what comes back without decoding it.

import { once } from "node:events";
import { connect, type Socket } from "node:net";
import { disposition } from "../src/amqp/performatives.ts";
import { Reader } from "../src/amqp/reader.ts";
import { writeU32 } from "../src/base/bytes.ts";
import { encodeFrame, loginBytes, type ScriptedLink, ScriptedPeer } from "../test/simulation/scripted-peer.ts";
import type { Login } from "./move-messages.ts";

/** Stands in a template for the eight digits of a number. */
export const NUMBER = "########";

export interface Template {
  readonly bytes: Buffer;
  /** Added to the round's number. */
  readonly ahead?: number;
}

export interface Rounds {
  /** Each round sends them all. */
  readonly templates: readonly Template[];
  readonly first: number;
  readonly count: number;
  /** How many deliveries each round must cause. */
  readonly yields: number;
}

const [TRANSFER, DISPOSITION] = [0x14, 0x15];
const WIDE_ID = 0x7e7e_7e7e;
const MOST_UNCONFIRMED = 1000;
const MOST_UNDELIVERED = 5000;
const LONGEST_SILENCE_MS = 20_000;

export class TemplateClient implements Disposable {
  readonly #socket: Socket;
  readonly #peer = new ScriptedPeer();
  readonly #sender: ScriptedLink;
  #unread: Buffer = Buffer.alloc(0);
  #sent = 0;
  #confirmed = 0;
  #received = 0;

  constructor({ ports, user, password }: Login, target: string, sources: readonly string[]) {
    const socket = connect({ host: "127.0.0.1", port: ports.amqp, noDelay: true, timeout: LONGEST_SILENCE_MS });
    const peer = this.#peer;
    this.#socket = socket;
    socket.on("data", (chunk: Buffer) => this.#read(chunk));
    peer.endpoint = { receive: (bytes: Buffer) => socket.write(Buffer.from(bytes)) } as never;
    peer.sendBytes(loginBytes(user, password));
    peer.send({ kind: "open", containerId: target });
    const session = peer.begin();
    this.#sender = session.sender(target);
    for (const source of sources) session.receiver(source, 2 ** 30);
  }

  /** Resolves once all is confirmed and every delivery has come. Throws if too few or too many do. */
  async run({ templates, first, count, yields }: Rounds): Promise<void> {
    const frames = templates.map((template) => ({ ...template, ...framed(template.bytes) }));
    const roundBytes = frames.reduce((sum, { frame }) => sum + frame.length, 0);
    const receivedBefore = this.#received;
    const onSilence = () => this.#socket.destroy(new Error("The broker stopped short of what it should deliver."));
    this.#socket.once("timeout", onSilence);
    for (let done = 0; ; await once(this.#socket, "data")) {
      const undelivered = done * yields - (this.#received - receivedBefore);
      if (undelivered < 0) throw new Error("The broker delivered more than it should.");
      if (done === count && undelivered === 0 && this.#confirmed === this.#sent) break;
      const room = Math.min(this.#credit, MOST_UNCONFIRMED - this.#sent + this.#confirmed) / frames.length;
      const rounds = Math.floor(Math.min(count - done, room, (MOST_UNDELIVERED - undelivered) / yields));
      if (rounds <= 0) continue;
      const out = Buffer.allocUnsafe(rounds * roundBytes);
      for (let at = 0; at < out.length; done++) {
        for (const { frame, idAt, numberAt, ahead = 0 } of frames) {
          out.set(frame, at);
          writeU32(out, at + idAt, this.#sent++);
          writeDigits(out, at + numberAt, first + done + ahead);
          at += frame.length;
        }
      }
      this.#socket.write(out);
    }
    this.#socket.off("timeout", onSilence);
  }

  [Symbol.dispose](): void {
    this.#socket.destroy();
  }

  get #credit(): number {
    return this.#sender.credit - this.#sent;
  }

  #read(chunk: Buffer): void {
    const bytes = this.#unread.length === 0 ? chunk : Buffer.concat([this.#unread, chunk]);
    const first = this.#received;
    let at = 0;
    for (let size = 0; at + 8 <= bytes.length; at += size) {
      size = bytes[at] === "A".charCodeAt(0) ? 8 : bytes.readUInt32BE(at);
      if (at + size > bytes.length) break;
      const kind = size > 8 ? bytes[at + 10] : undefined;
      if (kind === TRANSFER) this.#received++;
      else if (kind === DISPOSITION) this.#confirm(new Reader().reset(bytes, at + 8, at + size));
      else this.#peer.write(bytes.subarray(at, at + size));
    }
    this.#unread = bytes.subarray(at);
    const accepted = { kind: "disposition", isReceiver: true, settled: true, state: { kind: "accepted" } };
    if (this.#received > first) this.#socket.write(encodeFrame({ ...accepted, first, last: this.#received - 1 }));
  }

  #confirm(reader: Reader): void {
    const { first, last = first, state } = disposition.read(reader);
    if (state?.kind === "accepted") this.#confirmed += last - first + 1;
    else this.#socket.destroy(new Error(`A message was refused: ${JSON.stringify(state)}`));
  }
}

function framed(message: Buffer) {
  const frame = encodeFrame(
    { kind: "transfer", handle: 0, deliveryId: WIDE_ID, tag: Buffer.of(1), format: 0 },
    0,
    message,
  );
  return { frame, idAt: frame.indexOf("~~~~"), numberAt: frame.indexOf(NUMBER) };
}

function writeDigits(out: Buffer, at: number, number: number): void {
  for (let i = NUMBER.length - 1, left = number; i >= 0; i--, left = Math.floor(left / 10))
    out[at + i] = 48 + (left % 10);
}

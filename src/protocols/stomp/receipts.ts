// Answers the frames that ask for a receipt: in order, and only when all the work up to each is on disk.
// The receipts of one read share one wait, so a message costs no callback.

import { ByteBuffer } from "../../base/byte-buffer.ts";
import { Fifo } from "../../base/fifo.ts";
import type { Session } from "../../session/session.ts";
import { ABSENT, HeaderList } from "../text/header-list.ts";
import { Header } from "../text/standard-headers.ts";
import type { FrameWriter } from "./frame-writer.ts";
import { LF, NUL, readHeaders, writeEscaped } from "./syntax.ts";

const BEFORE_ID = Buffer.from("RECEIPT\nreceipt-id:");
const AFTER_ID = Buffer.from("\n\n\0");

export class Receipts {
  /** Whether the frame that is being read asks for one. */
  isAsked = false;
  readonly #writer: FrameWriter;
  readonly #askedId = new ByteBuffer();
  readonly #earned = new ByteBuffer();
  readonly #waiting = new Fifo<Buffer>();
  #earnedCount = 0;

  constructor(writer: FrameWriter) {
    this.#writer = writer;
  }

  get askedId(): string | undefined {
    return this.isAsked ? this.#askedId.view().toString() : undefined;
  }

  /** For the frame that is being read: how many receipts come before it, and whether it asks for one. */
  get mark(): number {
    return 2 * this.#earnedCount + Number(this.isAsked);
  }

  get areOwed(): boolean {
    return this.#waiting.size > 0 || this.#earned.length > 0;
  }

  onHead(headers: HeaderList): void {
    const index = headers.find(Header.receipt);
    this.isAsked = index !== ABSENT;
    this.#askedId.length = 0;
    if (this.isAsked) this.#askedId.append(headers.bytes, headers.valueStart(index), headers.valueEnd(index));
  }

  onFrameDone(): void {
    if (!this.isAsked) return;
    const earned = this.#earned;
    this.isAsked = false;
    this.#earnedCount++;
    earned.append(BEFORE_ID);
    writeEscaped(earned, this.#writer.dialect.inValues, this.#askedId.bytes, 0, this.#askedId.length);
    earned.append(AFTER_ID);
  }

  sendWhenDurable(session: Session): void {
    if (!this.isAsked) this.#askedId.release();
    if (this.#earned.length === 0) return;
    this.#waiting.push(this.#earned.take());
    session.flush(this.#sendOldest);
  }

  /** Some earlier frame has failed after all, so none of those that wait can be given. */
  withdraw(): void {
    this.isAsked = false;
    this.#earned.release();
    while (this.#waiting.size > 0) this.#waiting.shift();
  }

  /**
   * The frame with this mark has been refused. Takes back its receipt and all later ones, and returns its id.
   * The earlier ones then wait for `sendAll`.
   */
  withdrawFrom(mark: number): string | undefined {
    if (mark === this.mark) return this.askedId;
    const batches: Buffer[] = [];
    while (this.#waiting.size > 0) batches.push(this.#waiting.shift()!);
    const unsent = Buffer.concat([...batches, this.#earned.take()]);
    let end = unsent.length;
    for (; this.#earnedCount > Math.floor(mark / 2); this.#earnedCount--) end = unsent.lastIndexOf(NUL, end - 2) + 1;
    this.isAsked = false;
    this.#earned.append(unsent, 0, end);
    if (mark % 2 === 0) return undefined;
    const headers = new HeaderList();
    readHeaders(headers, this.#writer.dialect, unsent, unsent.indexOf(LF, end) + 1, unsent.indexOf(NUL, end));
    const id = headers.value(0);
    headers.release();
    return id;
  }

  /** For when all the work up to them is on disk. */
  sendAll(): void {
    if (!this.isAsked) this.#askedId.release();
    while (this.#waiting.size > 0) this.#sendOldest();
    if (this.#earned.length > 0) this.#writer.addBodiless(this.#earned.take());
  }

  readonly #sendOldest = (): void => {
    const frames = this.#waiting.shift();
    if (frames !== undefined) this.#writer.addBodiless(frames);
  };
}

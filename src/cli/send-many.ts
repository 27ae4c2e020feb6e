// Sends the messages of some sources, many at a time, and on a failure says exactly how far it got.
// Invariant: it ends only once every message that it began to send has had its answer.

import { WaybillError } from "../base/errors.ts";
import { counted } from "../base/text.ts";
import type { OutgoingMessage, Producer } from "../client/index.ts";
import { linesOf, textOfLine } from "./lines.ts";
import type { Progress } from "./progress.ts";
import type { Source } from "./sources.ts";

/** One message for each source, or one for each line that is not blank. */
export type Reading =
  { readonly whole: (bytes: Buffer) => OutgoingMessage } | { readonly line: (text: string) => OutgoingMessage };

export class Sending {
  confirmed = 0;
  readonly #producer: Producer;
  readonly #sources: readonly Source[];
  readonly #stopping = new AbortController();
  /** Counts the messages that were begun. */
  #begun = 0;
  #unanswered = 0;
  #onAnswered: (() => void) | undefined;
  /** The failure that is earliest in the input. */
  #failure: { readonly error: unknown; readonly position: number; readonly where: string } | undefined;

  constructor(producer: Producer, sources: readonly Source[]) {
    this.#producer = producer;
    this.#sources = sources;
  }

  get bytesRead(): number {
    return this.#sources.reduce((sum, source) => sum + source.bytesRead, 0);
  }

  get progress(): Progress {
    const size = this.#sources.reduce((sum, source) => sum + (source.size ?? Number.NaN), 0);
    return { messages: this.confirmed, share: size > 0 ? this.bytesRead / size : undefined };
  }

  /** Reads no further. */
  stop(reason: unknown): void {
    this.#stopping.abort(reason);
  }

  async run(reading: Reading): Promise<void> {
    for (const source of this.#sources) if (this.#failure === undefined) await this.#read(source, reading);
    await new Promise<void>((resolve) => {
      if (this.#unanswered === 0) resolve();
      else this.#onAnswered = resolve;
    });
    if (this.#failure === undefined) return;
    const { error, position, where } = this.#failure;
    if (!(error instanceof WaybillError)) throw error;
    const later = this.confirmed - position;
    const before = position === 0 ? "" : ` Everything before it was sent (${counted(position, "message")}).`;
    const following = `${this.#begun - position - 1} that followed it`;
    const inDoubt = (error.code === "CONNECTION_LOST" || error.code === "TIMEOUT") && this.#begun > position + 1;
    const taken = later === 0 ? "" : ` The broker also took ${later} of the ${following}.`;
    const after = inDoubt ? ` Some of the ${following} may have arrived too.` : taken;
    throw new WaybillError(error.code, `Stopped at ${where}: ${error.message}${before}${after}`, { cause: error });
  }

  async #read(source: Source, reading: Reading): Promise<void> {
    const { signal } = this.#stopping;
    let lineNumber = 0;
    try {
      if ("whole" in reading) {
        this.#send(reading.whole(await source.whole(signal)), source, 0);
        await this.#producer.ready();
        return;
      }
      lineNumber = 1;
      for await (const lines of linesOf(source.chunks(signal))) {
        for (const line of lines) {
          const text = textOfLine(line);
          if (text.trim() !== "") this.#send(reading.line(text), source, lineNumber);
          lineNumber++;
          // This also lets a refusal be heard before the next line goes.
          await this.#producer.ready();
          signal.throwIfAborted();
        }
      }
    } catch (error) {
      this.#fail(error, this.#begun, source, lineNumber);
    }
  }

  #send(message: OutgoingMessage, source: Source, lineNumber: number): void {
    const position = this.#begun++;
    this.#unanswered++;
    this.#producer.send(message).then(this.#onConfirmed, (error) => {
      this.#fail(error, position, source, lineNumber);
      this.#count();
    });
  }

  readonly #onConfirmed = (): void => {
    this.confirmed++;
    this.#count();
  };

  #count(): void {
    if (--this.#unanswered === 0) this.#onAnswered?.();
  }

  #fail(error: unknown, position: number, source: Source, lineNumber: number): void {
    if (this.#failure !== undefined && this.#failure.position <= position) return;
    this.#failure = {
      error,
      position,
      where: lineNumber === 0 ? source.label : `line ${lineNumber} of ${source.label}`,
    };
    this.stop(error);
  }
}

// What each client was told about each message, held against what is delivered.

type Fate = "in doubt" | "confirmed" | "void" | "consumed";

interface Copy {
  readonly size: number;
  fate: Fate;
  wasSeen: boolean;
}

export interface Sighting {
  readonly id: string;
  readonly body: string;
  readonly isMarked: boolean;
  readonly address: string;
  /** Empty for a queue. */
  readonly subscription: string;
}

/** An id is the name of a stream of messages that must keep their order, "#", and the place in it. */
export function bodyOf(id: string, size: number): string {
  return "".padEnd(Math.max(size, id.length + 1), `${id};`);
}

export class Audit {
  readonly #violations: string[] = [];
  /** By id, and then by subscription. */
  readonly #copies = new Map<string, Map<string, Copy>>();
  readonly #counts = new Map<string, number>();
  readonly #newest = new Map<string, number>();

  /** Gives the id of a message that is about to be sent. */
  issue(stream: string, size: number, subscriptions: readonly string[] = [""]): string {
    const index = this.#counts.get(stream) ?? 0;
    this.#counts.set(stream, index + 1);
    const id = `${stream}#${index}`;
    this.#copies.set(id, new Map(subscriptions.map((name) => [name, { size, fate: "in doubt", wasSeen: false }])));
    return id;
  }

  confirmed(id: string): void {
    for (const copy of this.#copies.get(id)!.values()) if (copy.fate === "in doubt") copy.fate = "confirmed";
  }

  /** Refused, rolled back, or removed for a reason that the scenario has found on record. */
  voided(id: string): void {
    for (const copy of this.#copies.get(id)!.values()) copy.fate = "void";
  }

  /** Its acknowledgement was sent, and a crash may or may not undo that. */
  acknowledged(id: string, subscription = ""): void {
    this.#setFate(id, subscription, "in doubt");
  }

  /** The broker has confirmed its acknowledgement. */
  consumed(id: string, subscription = ""): void {
    this.#setFate(id, subscription, "consumed");
  }

  see({ id, body, isMarked, address, subscription }: Sighting): void {
    const blame = (what: string) => void this.#violations.push(`${id} from ${subscription || address} ${what}`);
    const copy = this.#copies.get(id)?.get(subscription);
    if (copy === undefined) {
      blame("was never sent");
      return;
    }
    if (copy.fate === "void" || copy.fate === "consumed") blame(`came though it was ${copy.fate}`);
    if (body !== bodyOf(id, copy.size)) blame("is damaged");
    if (copy.wasSeen && !isMarked) blame("came again unmarked");
    if (!copy.wasSeen) {
      const [stream, index] = id.split("#");
      const line = [address, subscription, stream].join();
      if (Number(index) < (this.#newest.get(line) ?? 0)) blame(`came after #${this.#newest.get(line)}`);
      this.#newest.set(line, Number(index));
    }
    copy.wasSeen = true;
  }

  /** For when all that is stored has been consumed. */
  findings(): string[] {
    const lost = [...this.#copies].flatMap(([id, copies]) =>
      [...copies].filter(([, { fate }]) => fate === "confirmed").map(([name]) => `${id} is lost ${name}`.trim()),
    );
    return [...this.#violations, ...lost].slice(0, 20);
  }

  #setFate(id: string, subscription: string, fate: Fate): void {
    const copy = this.#copies.get(id)?.get(subscription);
    if (copy !== undefined) copy.fate = fate;
  }
}

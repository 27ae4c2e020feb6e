// Holds what consumers got against what senders were told: the promises that a cluster keeps through any fault.

export interface Sighting {
  readonly unit: string;
  /** Its place in the unit. */
  readonly index: number;
  readonly isMarked: boolean;
  /** It was held up on its way, so it may be the first delivery although its repeat has been seen. */
  readonly wasHeldUp?: boolean;
}

export class DeliveryAudit {
  readonly name: string;
  readonly violations: string[] = [];
  repeats = 0;
  readonly #seen = new Set<string>();
  readonly #seenUnmarked = new Set<string>();
  readonly #newest = new Map<string, number>();
  readonly #owed = new Set<string>();

  constructor(name: string) {
    this.name = name;
  }

  get seen(): ReadonlySet<string> {
    return this.#seen;
  }

  /** Confirmed, and not yet delivered. */
  get owed(): string[] {
    return [...this.#owed];
  }

  confirm(unit: string, index: number): void {
    if (!this.#seen.has(`${unit}#${index}`)) this.#owed.add(`${unit}#${index}`);
  }

  see({ unit, index, isMarked, wasHeldUp }: Sighting): void {
    const id = `${unit}#${index}`;
    const mayBeFirst = wasHeldUp && !this.#seenUnmarked.has(id);
    if (!isMarked) this.#seenUnmarked.add(id);
    if (this.#seen.has(id)) {
      this.repeats++;
      if (!isMarked && !mayBeFirst) this.violations.push(`${this.name}: ${id} came again unmarked`);
      return;
    }
    const newest = this.#newest.get(unit) ?? -1;
    if (index < newest) this.violations.push(`${this.name}: ${id} came after #${newest}`);
    this.#newest.set(unit, Math.max(newest, index));
    this.#seen.add(id);
    this.#owed.delete(id);
  }
}

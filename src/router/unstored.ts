// Which of a queue's newest messages are not on disk yet. Only a queue with several priorities needs to know:
// under steady traffic one of the top priority always is on its way there, and the others would never get a turn.

import type { SyncWaiter } from "../store/journal.ts";
import type { Row } from "../store/row.ts";
import type { Store } from "../store/store.ts";
import type { DeliveryGate } from "./delivery-gate.ts";

export class Unstored implements SyncWaiter {
  readonly #store: Store;
  readonly #gate: DeliveryGate;
  #from = 0;
  #below = 0;

  constructor(store: Store, gate: DeliveryGate) {
    this.#store = store;
    this.#gate = gate;
  }

  get any(): boolean {
    return this.#from < this.#below;
  }

  add({ sequence }: Row): void {
    if (!this.any) this.#from = sequence;
    this.#below = sequence + 1;
    this.#store.whenSynced(this, sequence + 1);
  }

  onSynced(storedBelow: number): void {
    this.#from = storedBelow;
  }

  readonly lacks = (row: Row): boolean => row.sequence < this.#from || !this.#gate.guards(row);
}

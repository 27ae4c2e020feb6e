// The messages of one group as they come in logical order, each as a stream.

import { WaybillError } from "../../base/errors.ts";
import { MessageFlag, Reason } from "../../message/mq/constants.ts";
import type { Intake } from "./intake.ts";
import { Reader } from "./reader.ts";
import { incomplete, type Segment, StreamReader, segmentOf, sharesGroup } from "./stream-reader.ts";

export class GroupReader extends Reader<StreamReader> {
  readonly groupId: string | undefined;
  readonly #intake: Intake;
  #current: StreamReader;
  #hasBegun = false;

  /** The first segment is held already. */
  constructor(intake: Intake, first: Segment) {
    super();
    this.#intake = intake;
    this.groupId = first.delivery.groupId;
    this.#current = new StreamReader(intake, first);
  }

  get isRead(): boolean {
    return this.#hasBegun && this.#isAtLast && this.#current.isRead;
  }

  override get failure(): Error | undefined {
    return super.failure ?? this.#current.failure;
  }

  override async stop(reason: Error): Promise<void> {
    await super.stop(reason);
    await this.#current.stop(reason);
  }

  protected async read(): Promise<StreamReader | undefined> {
    if (!this.#hasBegun) {
      this.#hasBegun = true;
      return this.#current;
    }
    // Asking for the next passes over what is left of the one before.
    const { first: before, isRead } = this.#current;
    await this.#current.skipRest();
    if (!isRead)
      await this.#current.stop(new WaybillError("USAGE", "The group has moved on. Read each message before the next."));
    if (this.#isAtLast) return undefined;

    const delivery = await this.#intake.following(true);
    const next = delivery && segmentOf(delivery);
    if (
      next === undefined ||
      !sharesGroup(before, next) ||
      next.offset > 0 ||
      next.sequenceNumber > before.sequenceNumber + 1
    ) {
      if (delivery !== undefined) this.#intake.putBack(delivery);
      throw incomplete(before, `its message ${before.sequenceNumber + 1}`, Reason.incompleteGroup);
    }
    this.#intake.hold(next.delivery);
    this.#current = new StreamReader(this.#intake, next);
    return this.#current;
  }

  get #isAtLast(): boolean {
    const { flags } = this.#current.first;
    return (flags & MessageFlag.lastInGroup) !== 0 || (flags & MessageFlag.inGroup) === 0;
  }
}

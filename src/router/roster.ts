// Which of a queue's consumers are to be served: the active ones, unless overdue or busy with a suspect message.

import type { Timer } from "../base/clock.ts";
import { type Consumer, Restraint } from "./consumer.ts";
import type { RouterContext } from "./context.ts";
import type { Lines } from "./lines.ts";
import type { Policy } from "./policy.ts";

const CHECKS_PER_DEADLINE = 4;

/** A consumer's oldest message, and how things stood when it was first seen to be that. */
interface Watch {
  readonly tag: number;
  readonly settlements: number;
  checks: number;
}

type RosterHost = Pick<RouterContext, "clock" | "node">;

export class Roster {
  /** In order of arrival. Browsers are not among them. */
  readonly consumers = new Set<Consumer>();
  readonly #host: RosterHost;
  readonly #lines: Lines;
  readonly #policy: Policy;
  /** The first message is the one that is overdue, and the rest were merely with it. */
  readonly #onOverdue: (sequences: number[]) => void;
  readonly #watches = new Map<Consumer, Watch>();
  /** The client of each suspect that is out on its last attempt. Undefined rather than empty. */
  #suspects: Map<number, object> | undefined;
  #anyOverdue = false;
  #timer: Timer | undefined;

  constructor(host: RosterHost, lines: Lines, policy: Policy, onOverdue: (sequences: number[]) => void) {
    this.#host = host;
    this.#lines = lines;
    this.#policy = policy;
    this.#onOverdue = onOverdue;
  }

  add(consumer: Consumer): void {
    this.consumers.add(consumer);
    if (this.#onlyRankCounts)
      consumer.restrain(Restraint.backup, this.consumers.size > this.#policy.maxActiveConsumers);
    else this.#review();
    if (this.#policy.ackDeadline > 0 && this.#timer === undefined) this.#checkLater();
  }

  remove(consumer: Consumer): void {
    this.consumers.delete(consumer);
    this.#watches.delete(consumer);
    if (this.#onlyRankCounts) this.#promote();
    else this.#review();
  }

  /** A crash takes a whole process, so all of the client's consumers wait until this message is settled. */
  isolate(consumer: Consumer, sequence: number): void {
    this.#suspects ??= new Map();
    this.#suspects.set(sequence, consumer.client);
    this.#review();
  }

  onResolved(sequence: number): void {
    if (!this.#suspects?.delete(sequence)) return;
    if (this.#suspects.size === 0) this.#suspects = undefined;
    this.#review();
  }

  onRecovered(consumer: Consumer): void {
    consumer.overdue = false;
    this.#review();
  }

  onPolicyChanged(): void {
    const { ackDeadline, consumerFlowLimit } = this.#policy;
    this.#timer?.cancel();
    this.#timer = undefined;
    this.#watches.clear();
    if (ackDeadline > 0 && this.consumers.size > 0) this.#checkLater();
    for (const consumer of this.consumers) {
      consumer.overdue &&= ackDeadline > 0;
      consumer.maxUnsettled = consumerFlowLimit;
      consumer.resume();
    }
    this.#review();
  }

  /** Then one who comes or goes changes nothing for most, and thousands can without each visiting all the rest. */
  get #onlyRankCounts(): boolean {
    return this.#suspects === undefined && !this.#anyOverdue && !this.#policy.localDeliveryPreferred;
  }

  /** Makes active the one that may have just moved up to the last active place. */
  #promote(): void {
    let place = this.#policy.maxActiveConsumers;
    if (place > this.consumers.size) return;
    for (const consumer of this.consumers) {
      if (--place > 0) continue;
      consumer.restrain(Restraint.backup, false);
      return;
    }
  }

  #review(): void {
    const { maxActiveConsumers, localDeliveryPreferred } = this.#policy;
    const consumers = [...this.consumers];
    this.#anyOverdue = consumers.some(({ overdue }) => overdue);
    const isolated = new Set(this.#suspects?.values());
    const displaced = localDeliveryPreferred ? this.#displaced(consumers.slice(0, maxActiveConsumers)) : undefined;
    const anyHealthy = consumers.some((consumer, place) => place < maxActiveConsumers && !consumer.overdue);
    for (const [place, consumer] of consumers.entries()) {
      consumer.restrain(Restraint.backup, place >= maxActiveConsumers || (displaced?.has(consumer) ?? false));
      consumer.restrain(Restraint.overdue, consumer.overdue && anyHealthy);
      consumer.restrain(Restraint.isolated, isolated.has(consumer.client));
    }
  }

  /** Those on other nodes, as far as one on this node asks for all that they do. Any other message would be stranded. */
  #displaced(consumers: readonly Consumer[]): Set<Consumer> {
    const isHere = ({ client }: Consumer) => client.details.node === this.#host.node;
    const selectorOf = (consumer: Consumer) => this.#lines.of(consumer).selector?.text;
    const served = new Set(consumers.filter((consumer) => isHere(consumer) && !consumer.overdue).map(selectorOf));
    return new Set(consumers.filter((one) => !isHere(one) && (served.has(undefined) || served.has(selectorOf(one)))));
  }

  #checkLater(): void {
    this.#timer = this.#host.clock.after(this.#policy.ackDeadline / CHECKS_PER_DEADLINE, () => {
      this.#timer = undefined;
      for (const consumer of this.consumers) this.#check(consumer);
      if (this.consumers.size > 0) this.#checkLater();
    });
  }

  #check(consumer: Consumer): void {
    const watch = this.#watches.get(consumer);
    if (watch === undefined || consumer.sequenceOf(watch.tag) === undefined) {
      this.#watchOldest(consumer);
      return;
    }
    if (++watch.checks < CHECKS_PER_DEADLINE) return;
    const isStuck = consumer.settlements === watch.settlements;
    const tags = [watch.tag, ...(isStuck ? consumer.heldTags().filter((tag) => tag !== watch.tag) : [])];
    consumer.overdue = true;
    this.#review();
    this.#onOverdue(tags.map((tag) => consumer.lapse(tag)));
    this.#watchOldest(consumer);
  }

  #watchOldest(consumer: Consumer): void {
    const [tag] = consumer.heldTags();
    const { settlements } = consumer;
    if (tag === undefined) this.#watches.delete(consumer);
    else this.#watches.set(consumer, { tag, settlements, checks: 0 });
  }
}

// Drains a queue into a link to another broker, in order. It is handed a connection, and never makes one.
// Invariant, unless the quality is at-least-once: a message's number is on the disk before the message is sent, and
// the message leaves the queue only once its fate is known. So either end may be killed at any moment.

import { ProtocolError } from "../amqp/conditions.ts";
import { Capability, LinkProperty, NUMBERS_REMEMBERED } from "../amqp/extensions.ts";
import type { Ending } from "../amqp/link.ts";
import type { Attach, DeliveryState, Open } from "../amqp/performatives.ts";
import type { SenderHandler } from "../amqp/sender.ts";
import { numberOf, scalar, symbol, type Value } from "../amqp/values.ts";
import type { Task } from "../base/clock.ts";
import { WaybillError } from "../base/errors.ts";
import { refusal } from "../client/failures.ts";
import type { Client } from "../router/client.ts";
import { Restraint } from "../router/consumer.ts";
import type { Handover } from "../router/handover.ts";
import { isLackOfRoom, isWorthWaiting } from "../router/outbound.ts";
import type { Queue } from "../router/queue.ts";
import type { Router } from "../router/router.ts";
import type { DestinationKind, WhenFarFull } from "../router/shard.ts";
import type { Selector } from "../selector/selector.ts";
import { Backoff, type RetryOptions } from "./backoff.ts";
import { Fates } from "./fates.ts";
import { Feeder, type Outlet } from "./feeder.ts";
import { waitBriefly } from "./finishing.ts";
import type { Adapter } from "./outfitter.ts";
import { type Qualities, type Quality, qualityOfLink } from "./quality.ts";
import { type ForwardingLink, Stage } from "./stage.ts";

export interface ForwarderOptions {
  /** Tells it from any other on the same queue, and stays the same across restarts. */
  readonly id: string;
  readonly queue: Queue;
  readonly selector?: Selector | undefined;
  /** For operators: where it leads, without any login. */
  readonly peer: string;
  readonly retry: RetryOptions;
  /** Default: wait, unless the message asks for an exception report or to be discarded. */
  readonly whenFarFull?: WhenFarFull | undefined;
  /** The largest body that the far side takes, if it does not say. */
  readonly maxMessageSize?: number | undefined;
  /** Its queue has been deleted or become another's outbox, and it has stopped. */
  onClosed?(error: WaybillError): void;
}

/** An open connection, and what to do on it. */
export interface FarEnd extends Qualities {
  /** It throws a ProtocolError if the far side allows no more. */
  readonly session: { newSender(name: string): ForwardingLink };
  /** What the far side said of itself. */
  readonly remote: Pick<Open, "offeredCapabilities">;
  /** Without one, `adapt` gives each message its "to". */
  readonly address: string | undefined;
  readonly kind?: DestinationKind | undefined;
  /** If not, they go with an MQMDE. Default: true. It is read once the link is attached. */
  readonly knowsSegments?: boolean | undefined;
  readonly adapt?: Adapter | undefined;
  /** Added to those of each attach. */
  readonly properties?: ReadonlyMap<string, Value> | undefined;
  /** Given the far side's answer, before any message is adapted. */
  onAttached?(answer: Attach): void;
}

export function offersExactlyOnce({ offeredCapabilities = [] }: FarEnd["remote"]): boolean {
  return offeredCapabilities.includes(Capability.forwarding);
}

export class Forwarder {
  readonly queue: Queue;
  /** For a link that was refused or ended, and for messages that were refused. */
  readonly backoff: Backoff;
  readonly fates: Fates;
  readonly #router: Router;
  readonly #options: ForwarderOptions;
  readonly #client: Client;
  readonly #handover: Handover;
  readonly #drainsOutbox: boolean;
  #feeder: Feeder;
  #far: FarEnd | undefined;
  #run: Run | undefined;
  /** How many messages may be on their way. After a refusal it grows again from one, since the rest are wasted. */
  #window = NUMBERS_REMEMBERED;
  #links = 0;
  #isStopped = false;

  /** Throws if the queue takes no more consumers. */
  constructor(router: Router, options: ForwarderOptions) {
    const { id, queue, peer } = options;
    const onReplaced = (error: WaybillError): void => this.#onEvicted(error);
    const identity = { user: { name: id, admin: false }, clientId: id, service: "forwarding", peer };
    this.queue = queue;
    this.backoff = new Backoff(router.clock, options.retry);
    this.#router = router;
    this.#options = options;
    this.#drainsOutbox = queue.policy.outbound !== undefined;
    this.#client = router.admit({ ...identity, rivals: "allow", unrestricted: true, sharable: false, onReplaced });
    try {
      this.#feeder = this.#newFeeder();
    } catch (error) {
      this.#client.close();
      throw error;
    }
    this.#handover = router.handovers.open(id, queue);
    this.#handover.isClaimed = true;
    this.fates = new Fates(router, this.#handover, this.#feeder.consumer, this.backoff);
  }

  get peer(): string {
    return this.#options.peer;
  }

  /** Whether its link is up and takes messages. */
  get isForwarding(): boolean {
    return this.#feeder.outlet !== undefined;
  }

  /** The far side wants nothing more for now. */
  get lacksCredit(): boolean {
    return this.#run?.link.credit === 0 && this.#handover.size === 0;
  }

  /** Sent, or about to be, and not answered. */
  get inFlight(): number {
    return this.#handover.size;
  }

  /** Forwards over this connection from now on, in place of any other. */
  connect(far: FarEnd): void {
    this.disconnect();
    if (this.#isStopped) return;
    this.#far = far;
    this.#attach();
  }

  /** Call this when the connection has ended. */
  disconnect(): void {
    this.#far = undefined;
    this.backoff.cancel();
    this.#endRun();
  }

  setPaused(paused: boolean): void {
    this.#client.setPaused(paused);
  }

  /** Takes no more messages, and calls back once those on their way have been answered, or that has taken too long. */
  finish(done: Task): void {
    this.#feeder.consumer.restrain(Restraint.paused, true);
    waitBriefly(this.#router.clock, () => this.#run === undefined || this.inFlight === 0, done);
  }

  /** What is in doubt stays held, for the next forwarder with this id to settle. */
  stop(): void {
    if (this.#isStopped) return;
    this.#isStopped = true;
    this.disconnect();
    this.#feeder.close();
    this.#client.close();
    this.#handover.isClaimed = false;
  }

  /** Stops for good. What is in doubt is on offer again, although the far side may have it. */
  abandon(): void {
    this.stop();
    this.fates.settleAll(() => "again");
    this.#router.handovers.erase(this.queue.table, this.#options.id);
  }

  #newFeeder(): Feeder {
    const { queue, selector } = this.#options;
    return new Feeder(this.#router, {
      queue,
      selector,
      client: this.#client,
      onUndeliverable: (sequence, error) => this.fates.bury(sequence, error),
      onClosed: (error) => this.#onEvicted(error),
    });
  }

  /** If it was an operator who closed its consumer or connection, it comes back, as any client would. */
  #onEvicted(error: WaybillError): void {
    if (this.#isStopped) return;
    if (this.queue.table.dropped || (this.queue.policy.outbound !== undefined && !this.#drainsOutbox)) {
      this.stop();
      this.#options.onClosed?.(error);
      return;
    }
    if (this.#run !== undefined) this.#retryLater(error.message);
    this.#feeder.close();
    this.#feeder = this.#newFeeder();
  }

  #attach(): void {
    const far = this.#far!;
    const { session, remote, address, kind } = far;
    const quality = qualityOfLink(far);
    const handover = this.#handover;
    const properties = new Map(far.properties);
    if (offersExactlyOnce(remote)) {
      properties.set(LinkProperty.forwarding, symbol(this.#options.whenFarFull ?? "wait"));
    } else if (quality === "exactly-once") {
      const key = far.quality === quality ? "quality" : "nonPersistentQuality";
      this.#retryLater(`The far side is no Waybill, and cannot tell duplicates. Set ${key} to at-least-once.`);
      return;
    }
    if (quality === "exactly-once") {
      properties.set(LinkProperty.sender, handover.sender);
      properties.set(LinkProperty.next, scalar("ulong", BigInt(handover.next)));
    }
    let link: ForwardingLink;
    try {
      link = session.newSender(`${handover.sender}-${++this.#links}`);
    } catch (error) {
      if (!(error instanceof ProtocolError)) throw error;
      this.#retryLater(error.message);
      return;
    }
    const stage = new Stage(this.#router, link, quality !== "at-least-once", () => this.#feeder.consumer.resume());
    const run: Run = { link, stage, quality, promised: far, halt: undefined };
    this.#run = run;
    const target = { kind: "target" as const, address, capabilities: kind && [kind] };
    link.attach({ source: { kind: "source" }, target, properties }, this.#handlerOf(run));
  }

  #handlerOf(run: Run): SenderHandler {
    return {
      onAttached: () => this.#onAttached(run),
      onSendable: () => {
        run.stage.flow();
        this.#feeder.consumer.resume();
      },
      onOutcome: (number, deliveryId, state, settled) => {
        if (!settled) run.link.settle(deliveryId, state);
        this.#onOutcome(run, number, state);
      },
      onDetached: (ending) => this.#run === run && this.#onDetached(run, ending),
    };
  }

  #onAttached(run: Run): void {
    const { link, stage, quality } = run;
    const handover = this.#handover;
    const { properties, maxMessageSize } = link.remote!;
    const saves = quality !== "at-least-once";
    this.#far!.onAttached?.(link.remote!);
    this.fates.resolve(run.promised, link.remote);
    if (quality === "exactly-once" && handover.isInherited) {
      this.#changeName(run);
      return;
    }
    if (this.#window === NUMBERS_REMEMBERED) this.backoff.failures = 0;
    const stated = numberOf(properties?.get(LinkProperty.maxBodySize)) ?? Number.POSITIVE_INFINITY;
    let isDraining = false;
    this.#feeder.outlet = {
      maxBodyBytes: Math.min(stated, this.#options.maxMessageSize ?? stated),
      maxMessageBytes: maxMessageSize || Number.POSITIVE_INFINITY,
      knowsSegments: this.#far!.knowsSegments ?? true,
      adapt: this.#far!.adapt,
      canTake: (isNew) =>
        stage.hasRoom &&
        (!isNew ||
          (run.halt === undefined && link.credit > stage.unsent && handover.span < (isDraining ? 1 : this.#window))),
      drain() {
        isDraining = handover.size > 0;
        return !isDraining;
      },
      begin: (sequence) => {
        isDraining = false;
        if (saves) handover.save();
        return handover.add(sequence);
      },
      add: (number, bytes, start, end, isLast) => stage.add(number, bytes, start, end, isLast),
    } satisfies Outlet;
    this.#feeder.consumer.resume();
  }

  /** If a copy of this broker sent under the same name, each would take the other's messages for its own. */
  #changeName(run: Run): void {
    const { store, uniqueName } = this.#router;
    const onSynced = (): void => {
      if (this.#run !== run) return;
      this.#run = undefined;
      // The far side may forget the old name, now that no start will ask about it again.
      run.link.close();
      this.#attach();
    };
    this.#handover.rename(uniqueName());
    store.whenSynced({ onSynced }, 0);
  }

  #onOutcome(run: Run, number: number, state: DeliveryState | undefined): void {
    if (state?.kind === "accepted") {
      this.fates.settle(number, "arrived");
      if (this.#window < NUMBERS_REMEMBERED) this.#window++;
      this.backoff.failures = 0;
    } else {
      this.#onRefused(run, number, state?.kind === "rejected" ? refusal(state.error) : GIVEN_BACK);
    }
    if (run.halt === undefined) this.#feeder.consumer.resume();
    else if (this.#handover.size === 0) this.#retryLater(run.halt.error.message, run.halt.isOver);
  }

  #onRefused(run: Run, number: number, error: WaybillError): void {
    // After a halt the far side repeats that refusal, which says nothing about this message.
    if (run.halt !== undefined) {
      this.fates.settle(number, "again");
    } else if (!isWorthWaiting(error, this.#options.whenFarFull ?? "wait")) {
      this.fates.settle(number, error);
    } else {
      const isOver = isLackOfRoom(error) && this.fates.asksNotToWait(number);
      this.fates.settle(number, isOver ? error : "again");
      run.halt = { error, isOver };
      this.#window = 1;
    }
  }

  #onDetached({ link, quality }: Run, { error }: Ending): void {
    if (!link.isDetachedByPeer) {
      // The connection has ended, and whoever made it knows why.
      this.#endRun();
      return;
    }
    const refused = refusal(error);
    if (refused.code === "USAGE" && quality === "exactly-once" && !this.isForwarding) this.fates.startAfresh();
    this.#retryLater(refused.message);
  }

  #retryLater(reason: string, atOnce = false): void {
    this.#endRun();
    if (this.#far === undefined) return;
    if (atOnce) {
      this.#attach();
    } else if (this.backoff.fail(reason, () => this.#attach())) {
      const fields = { destination: this.queue.address, url: this.#options.peer, reason };
      this.#router.logger.warn(
        { event: "forwarding.refused", ...fields },
        "The far side takes no messages. It will be tried again.",
      );
    }
  }

  #endRun(): void {
    const run = this.#run;
    if (run === undefined) return;
    this.#run = undefined;
    this.#feeder.outlet = undefined;
    // Closing it would tell the far side to forget its numbers.
    if (run.quality === "exactly-once") run.link.suspend();
    else run.link.close();
    this.fates.onLinkEnded(run.promised, run.stage.unsent);
    this.#feeder.consumer.resume();
  }
}

/** One link. */
interface Run {
  readonly link: ForwardingLink;
  readonly stage: Stage;
  readonly quality: Quality;
  readonly promised: Qualities;
  /** The refusal after which it sends no more. `isOver` says that there is no need to wait before the next link. */
  halt: { readonly error: WaybillError; readonly isOver: boolean } | undefined;
}

const GIVEN_BACK = new WaybillError(
  "REFUSED",
  "The far side gave a message back. Check that its address exists and has room.",
);

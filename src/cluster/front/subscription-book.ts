// The cluster's durable subscriptions by name. Their messages are in the journals of their topics' members.

import { WaybillError } from "../../base/errors.ts";
import type { SubscriptionDefinition } from "../../router/definitions.ts";
import type { ClientDetails, ConsumerRequest, Reply, SubscriptionName } from "../../router/shard.ts";
import {
  isSameSubscription,
  keyOf,
  noSuchSubscription,
  refusalOfJoining,
  refusalOfRequest,
  refusalOfUser,
  termsOf,
} from "../../router/subscription-rules.ts";
import { compileSelector } from "../../selector/selector.ts";
import type { MirroredSpace } from "../database/registry.ts";
import { allOf, orFail, update } from "./calls.ts";
import type { Connection } from "./connection.ts";
import { type FrontOptions, isAtHand } from "./context.ts";
import type { Placements } from "./placements.ts";

/** Stored in the database, under the subscription's key. */
export interface SubscriptionFact {
  readonly live?: SubscriptionDefinition | undefined;
  /** The members that it is on, unless it is on all. */
  readonly only?: readonly string[] | undefined;
  /** The serials of earlier ones with this key, until each shard in `toClear` has ended its part of them. */
  readonly ended: readonly string[];
  readonly toClear: readonly string[];
}

export interface Entry {
  readonly serials: NonNullable<ConsumerRequest["serials"]>;
  readonly isNew: boolean;
  readonly home: string | undefined;
  readonly key: string;
}

export class SubscriptionBook {
  readonly space: MirroredSpace<SubscriptionFact>;
  readonly #options: FrontOptions;
  readonly #placements: Placements;

  constructor(options: FrontOptions, placements: Placements) {
    this.#options = options;
    this.#placements = placements;
    this.space = options.registry.space("subscriptions");
    options.peers.answer("catch-up", (_, reply) => options.registry.catchUp(reply));
  }

  shardsOf({ live, only }: SubscriptionFact): string[] {
    const members = (live && this.#placements.find({ kind: "topic", name: live.topic })?.members) ?? [];
    return members.map(({ shard }) => shard).filter((shard) => only?.includes(shard) ?? true);
  }

  /** Finds or makes the subscription, and ends one of the same name that it replaces. */
  enter(connection: Connection, request: ConsumerRequest, member: string | undefined, reply: Reply<Entry>): void {
    const { details } = connection;
    const key = keyOf(details, request.subscription, true);
    const terms = refusalOfRequest(request) ?? checkedTermsOf(details, request);
    if (terms instanceof WaybillError) {
      reply(terms);
      return;
    }
    const serial = this.#options.uniqueName();
    const created = {
      type: "subscription",
      key,
      user: details.user.name,
      ...terms,
      serial,
      home: request.home,
    } as const;
    const change = (fact: SubscriptionFact = { ended: [], toClear: [] }): SubscriptionFact | WaybillError => {
      const { live, only } = fact;
      if (live === undefined) return { ...fact, live: created, only: member === undefined ? undefined : [member] };
      const isSame = isSameSubscription(live, terms);
      // One that an operator made for nobody goes to the first who asks for just that.
      const taken = live.user === "" && isSame && !details.user.admin ? { ...live, user: details.user.name } : live;
      const refusal = refusalOfJoining(details, taken, request.subscription);
      if (refusal !== undefined || !isSame) return refusal ?? fact;
      const isThere = only === undefined || (member !== undefined && only.includes(member));
      if (isThere) return taken === live ? fact : { ...fact, live: taken };
      return { ...fact, live: taken, only: member === undefined ? undefined : [...only, member] };
    };
    const onEntered = (fact: SubscriptionFact | undefined): void => {
      const live = fact!.live!;
      if (isSameSubscription(live, terms)) {
        reply({
          key,
          home: live.home,
          isNew: live.serial === serial,
          serials: { own: live.serial, ended: fact!.ended },
        });
        return;
      }
      this.unsubscribe(connection, request.subscription, (error) =>
        error === undefined || error.code === "NOT_FOUND"
          ? this.enter(connection, request, member, reply)
          : reply(error),
      );
    };
    this.space.read(
      key,
      orFail(reply, (known) => update(this.space, key, known, change, orFail(reply, onEntered))),
    );
  }

  /** For an operator. Answers false if the name is taken, and otherwise once the members that are at hand have it. */
  create(live: SubscriptionDefinition, reply: Reply<boolean>): void {
    const { view, peers } = this.#options;
    const add = (fact: SubscriptionFact = { ended: [], toClear: [] }) => (fact.live ? fact : { ...fact, live });
    const onWritten = (fact: SubscriptionFact | undefined): void => {
      const isNew = fact!.live!.serial === live.serial;
      const owners = (isNew ? this.shardsOf(fact!) : []).flatMap((shard) => view.shards.get(shard)?.owner ?? []);
      // One that cannot be asked will hear of it a moment later.
      allOf(
        new Set(owners),
        (node, done) => peers.ask(node, "catch-up", null, done),
        () => reply(isNew),
      );
    };
    this.space.read(
      live.key,
      orFail(reply, (known) => update(this.space, live.key, known, add, orFail(reply, onWritten))),
    );
  }

  find(details: ClientDetails, name: SubscriptionName, reply: Reply<SubscriptionFact>): void {
    this.space.read(
      keyOf(details, name, true),
      orFail(reply, (fact) => {
        const live = fact?.value.live;
        reply(live === undefined ? noSuchSubscription(name) : (refusalOfUser(details, live, name.name) ?? fact!.value));
      }),
    );
  }

  /** One member says whether it is in use. The others end theirs when they hear of it, however late. */
  unsubscribe(connection: Connection, name: SubscriptionName, reply: Reply<undefined>): void {
    const end = (fact: SubscriptionFact): void => {
      const shards = this.shardsOf(fact);
      const judge = shards.find((shard) => isAtHand(this.#options.view, shard)) ?? shards[0];
      const proceed: Reply<undefined> = (error) =>
        error === undefined || error.code === "NOT_FOUND" ? this.end(fact.live!, reply) : reply(error);
      if (judge === undefined) proceed(undefined);
      else connection.clientOn(judge).unsubscribe(name, proceed);
    };
    this.find(connection.details, name, orFail(reply, end));
  }

  end({ key, serial }: Pick<SubscriptionDefinition, "key" | "serial">, reply: Reply<undefined>): void {
    const toClear = [...this.#options.view.shards.keys()];
    const ended = (fact: SubscriptionFact | undefined) =>
      fact?.live?.serial === serial ? { ended: [...fact.ended, serial], toClear } : fact;
    const done = orFail(reply, () => reply(undefined));
    this.space.read(
      key,
      orFail(reply, (known) => update(this.space, key, known, ended, done)),
    );
  }
}

function checkedTermsOf(details: ClientDetails, request: ConsumerRequest): ReturnType<typeof termsOf> | WaybillError {
  try {
    return termsOf(details, request, compileSelector(request.selector ?? ""));
  } catch (error) {
    if (error instanceof WaybillError) return error;
    throw error;
  }
}

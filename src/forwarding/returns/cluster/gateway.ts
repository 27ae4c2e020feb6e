// The sites that are connected to this node, whichever end dialled. It lends their connections to the shards, a link to each.
// It stores nothing: each shard numbers its own messages, so whatever fails here is only a lost link.

import { ProtocolError } from "../../../amqp/conditions.ts";
import type { Connection } from "../../../amqp/connection.ts";
import type { Ending, LinkOptions } from "../../../amqp/link.ts";
import type { DeliveryState, Open } from "../../../amqp/performatives.ts";
import type { Sender, SenderHandler } from "../../../amqp/sender.ts";
import type { Clock, Task } from "../../../base/clock.ts";
import { Fifo } from "../../../base/fifo.ts";
import type { Visit, Visits } from "../../../protocols/service.ts";
import type { Signer } from "../addresses.ts";
import { Lane, type Site } from "../lane.ts";
import type { ReceptionHost } from "../reception.ts";
import { farIdIn } from "../reply-edits.ts";
import { answer, ask, type Load, type News, type Nodes } from "./errands.ts";

const GONE: News = {
  answer: undefined,
  outcomes: [],
  credit: 0,
  ending: { error: { condition: "amqp:link:detach-forced", description: "The site's connection has ended." } },
};

interface Guest {
  readonly lane: Lane;
  readonly since: number;
  readonly links: Map<string, LentLink>;
}

export class Gateway implements Visits {
  readonly #nodes: Nodes;
  readonly #signer: Signer;
  readonly #clock: Clock;
  readonly #front: ReceptionHost;
  /** The latest connection of each site, by its id. */
  readonly #guests = new Map<string, Guest>();

  constructor(nodes: Nodes, signer: Signer, clock: Clock, front: ReceptionHost) {
    const guests = this.#guests;
    this.#nodes = nodes;
    this.#signer = signer;
    this.#clock = clock;
    this.#front = front;
    answer(nodes, "find", ({ id }, reply) => {
      const guest = guests.get(id);
      reply(guest && { since: guest.since, knowsSegments: guest.lane.site.knowsSegments });
    });
    answer(nodes, "attach", ({ id, link, options }, reply) => {
      const guest = guests.get(id);
      if (guest === undefined) return reply(GONE);
      try {
        const lent = new LentLink(guest.lane.session.newSender(link), () => guest.links.delete(link));
        guest.links.set(link, lent);
        lent.attach(options, reply);
      } catch (error) {
        if (!(error instanceof ProtocolError)) throw error;
        reply({ ...GONE, ending: { error: { condition: error.condition, description: error.message } } });
      }
    });
    answer(nodes, "carry", ({ id, link, loads }, reply) => {
      const lent = guests.get(id)?.links.get(link);
      if (lent === undefined) reply(GONE);
      else lent.carry(loads, reply);
    });
    answer(nodes, "detach", ({ id, link, closes }, reply) => {
      guests.get(id)?.links.get(link)?.sender[closes ? "close" : "suspend"]();
      reply(undefined);
    });
  }

  receive(user: string, peer: string, remote: Open, connection: Connection): Visit | undefined {
    const farId = farIdIn(remote.properties);
    if (farId === undefined) return undefined;
    const id = this.#signer.idOf(["visitor", user, farId]);
    return this.open(id, { connection, remote, peer, knowsSegments: true }, this.#front);
  }

  /** `host` takes in what comes back from the site. */
  open(id: string, site: Site, host: ReceptionHost): Lane {
    this.#guests.get(id)?.lane.close();
    const lane = new Lane(host, this.#signer, id, site, () => {
      this.#guests.delete(id);
      this.#announce(id);
    });
    this.#guests.set(id, { lane, since: this.#clock.now(), links: new Map() });
    this.#announce(id);
    return lane;
  }

  #announce(id: string): void {
    for (const node of this.#nodes.names()) ask(this.#nodes, node, "changed", { id });
  }
}

/** Runs one errand at a time. */
class LentLink implements SenderHandler {
  readonly sender: Sender;
  readonly #onEnded: Task;
  readonly #loads = new Fifo<Load>();
  #outcomes: News["outcomes"][number][] = [];
  #unanswered = 0;
  #awaits: "attach" | "outcomes" | "credit" = "attach";
  #ending: News["ending"];
  #reply: ((news: News) => void) | undefined;

  constructor(sender: Sender, onEnded: Task) {
    this.sender = sender;
    this.#onEnded = onEnded;
  }

  attach(options: LinkOptions, reply: (news: News) => void): void {
    this.#reply = reply;
    this.sender.attach(options, this);
  }

  carry(loads: readonly Load[], reply: (news: News) => void): void {
    this.#reply = reply;
    this.#awaits = loads.length > 0 ? "outcomes" : "credit";
    for (const load of loads) this.#loads.push(load);
    this.onSendable();
  }

  onAttached(): void {
    this.#report();
  }

  onSendable(): void {
    while (this.#loads.first !== undefined && this.sender.canSend()) {
      const { bytes, number, continues } = this.#loads.shift()!;
      if (!continues) this.#unanswered++;
      this.sender.send(bytes, 0, bytes.length, number, continues);
    }
    this.#reportIfDone();
  }

  onOutcome(number: number, deliveryId: number, state: DeliveryState | undefined, settled: boolean): void {
    if (!settled) this.sender.settle(deliveryId, state);
    this.#outcomes.push([number, state]);
    this.#unanswered--;
    this.#reportIfDone();
  }

  onDetached({ error }: Ending): void {
    this.#ending = error === undefined ? GONE.ending : { error };
    this.#onEnded();
    this.#report();
  }

  #reportIfDone(): void {
    const isCarried = this.#loads.first === undefined && this.#unanswered <= 0;
    if (this.#awaits === "outcomes" ? isCarried : this.#awaits === "credit" && this.sender.credit > 0) this.#report();
  }

  #report(): void {
    const [reply, outcomes, ending] = [this.#reply, this.#outcomes, this.#ending];
    if (reply === undefined) return;
    const answer = this.#awaits === "attach" && ending === undefined ? this.sender.remote : undefined;
    this.#reply = undefined;
    this.#outcomes = [];
    reply({ answer, outcomes, credit: this.sender.credit, ending });
  }
}

// A connection's Session, with what may have to outlast the connection: XA branches that have ended but are not yet
// prepared, and the temporary destinations of a client that will reconnect. Whoever comes back takes the seat again.

import type { Task, Timer } from "../../base/clock.ts";
import { WaybillError } from "../../base/errors.ts";
import { quote } from "../../base/text.ts";
import type { Identity } from "../../security/authenticator.ts";
import { type DestinationKind, type Reply, Session, type Temporary } from "../../session/session.ts";
import type { ServiceContext } from "../service.ts";
import type { Branch } from "./branch.ts";
import { fromOpenMqName, isTemporary, type Named, toOpenMqName } from "./conversion/names.ts";

const RECONNECT_GRACE_MS = 30_000;
const BRANCH_GRACE_MS = 300_000;

export interface Claim {
  readonly clientId: string;
  readonly isShared: boolean;
  /** Within one namespace, which is one application server, even a shared id has one holder. */
  readonly namespace: string | undefined;
}

export interface Occupant {
  readonly id: number;
  readonly isClosed: boolean;
  onReplaced(error: WaybillError): void;
}

/** What the Open MQ services of one broker share. Every key begins with a user's name. */
class Hall {
  readonly byConnection = new Map<string, Seat>();
  readonly vacantByClientId = new Map<string, Seat>();
  readonly inNamespaces = new Map<string, Seat>();
  /** From the names that clients gave to the broker's. */
  readonly temporaryNames = new Map<string, string>();
  readonly clientNames = new Map<string, string>();
  readonly branches = new Map<string, Branch>();
}

const halls = new WeakMap<object, Hall>();

function hallOf({ shard }: ServiceContext): Hall {
  if (!halls.has(shard)) halls.set(shard, new Hall());
  return halls.get(shard)!;
}

const keyOf = (user: Identity, name: string | number): string => `${user.name}\n${name}`;

export class Seat {
  session!: Session;
  readonly claim: Claim | undefined;
  readonly #options: ServiceContext;
  readonly #hall: Hall;
  readonly #user: Identity;
  readonly #temporaries = new Map<string, Temporary>();
  readonly #ownNames = new Map<string, string>();
  readonly #branches = new Set<Branch>();
  #occupant: Occupant | undefined;
  /** It may still wait for a flush, which will not come if the Session is lost. */
  #leaver: Occupant | undefined;
  #connectionKey = "";
  #timers: Timer[] = [];
  #isClosed = false;
  #onClosed: Task | undefined;

  /** Sends the earlier connection away, if it still looks alive, and gives its seat if that is still there. */
  static reclaim(options: ServiceContext, user: Identity, connectionId: number): Seat | undefined {
    const seat = hallOf(options).byConnection.get(keyOf(user, connectionId));
    if (seat === undefined) return undefined;
    seat.#occupant?.onReplaced(new WaybillError("CONNECTION_LOST", "The client has connected again."));
    return seat.#ifUsable(options);
  }

  static open(
    options: ServiceContext,
    user: Identity,
    peer: string,
    claim: Claim | undefined,
    reply: Reply<Seat>,
  ): void {
    const hall = hallOf(options);
    const vacant = claim && hall.vacantByClientId.get(keyOf(user, claim.clientId));
    if (vacant !== undefined) {
      vacant.#dropTemporaries();
      const isAlike = vacant.claim!.isShared === claim!.isShared && vacant.claim!.namespace === claim!.namespace;
      if (isAlike && vacant.#ifUsable(options)) {
        reply(vacant);
        return;
      }
      vacant.close();
    }
    const seat = new Seat(options, user, claim);
    if (hall.inNamespaces.has(seat.#namespaceKey())) {
      const message = `The client id ${quote(claim!.clientId)} is in use in this application server. Choose another.`;
      reply(new WaybillError("CLIENT_ID_IN_USE", message));
      return;
    }
    const request = {
      user,
      peer,
      host: undefined,
      clientId: claim?.clientId ?? options.uniqueName(),
      rivals: claim === undefined || claim.isShared ? ("allow" as const) : ("refuse-this" as const),
      sharable: claim?.isShared,
      onReplaced(error: WaybillError): void {
        seat.#leaver?.onReplaced(error);
        seat.#occupant?.onReplaced(error);
        seat.close();
      },
    };
    Session.open(options, request, (session) => {
      if (session instanceof WaybillError) return reply(session);
      seat.session = session;
      if (claim?.namespace !== undefined) hall.inNamespaces.set(seat.#namespaceKey(), seat);
      reply(seat);
    });
  }

  private constructor(options: ServiceContext, user: Identity, claim: Claim | undefined) {
    this.#options = options;
    this.#hall = hallOf(options);
    this.#user = user;
    this.claim = claim;
  }

  get temporaryCount(): number {
    return this.#temporaries.size;
  }

  occupy(occupant: Occupant): void {
    this.#leaveLists();
    this.#occupant = occupant;
    this.#connectionKey = keyOf(this.#user, occupant.id);
    this.#hall.byConnection.set(this.#connectionKey, this);
  }

  /** Its producers and consumers have ended, or are ending. `lingering` holds it for as long as it stays open. */
  vacate(expectsReconnect: boolean, lingering: Set<Seat>): void {
    const { clock } = this.#options;
    this.#leaver = this.#occupant?.isClosed ? this.#occupant : undefined;
    this.#occupant = undefined;
    if (!expectsReconnect) this.#dropTemporaries();
    this.#closeIfIdle();
    if (this.#isClosed) return;
    if (this.claim !== undefined) this.#hall.vacantByClientId.set(keyOf(this.#user, this.claim.clientId), this);
    lingering.add(this);
    this.#onClosed = () => lingering.delete(this);
    const endGrace = (): void => {
      this.#dropTemporaries();
      this.#closeIfIdle();
    };
    this.#timers = [clock.after(RECONNECT_GRACE_MS, endGrace), clock.after(BRANCH_GRACE_MS, () => this.close())];
  }

  close(): void {
    if (this.#isClosed) return;
    this.#isClosed = true;
    this.#leaveLists();
    removeIf(this.#hall.inNamespaces, this.#namespaceKey(), this);
    for (const branch of this.#branches) branch.rollBack("mark");
    this.#dropTemporaries();
    this.session.close();
  }

  /** Any connection of the same user may finish a branch. */
  findBranch(xid: string): Branch | undefined {
    return this.#hall.branches.get(keyOf(this.#user, xid));
  }

  addBranch(branch: Branch): void {
    this.#branches.add(branch);
    this.#hall.branches.set(keyOf(this.#user, branch.xid!), branch);
  }

  removeBranch(branch: Branch): void {
    if (!this.#branches.delete(branch)) return;
    this.#hall.branches.delete(keyOf(this.#user, branch.xid!));
    this.#closeIfIdle();
  }

  get branchCount(): number {
    return this.#branches.size;
  }

  owns(clientName: string): boolean {
    return this.#temporaries.has(clientName);
  }

  createTemporary(clientName: string, kind: DestinationKind, reply: Reply<undefined>): void {
    this.session.createTemporary(kind, "close", (temporary) => {
      if (temporary instanceof WaybillError) return reply(temporary);
      if (this.#isClosed) return reply(undefined);
      this.#temporaries.set(clientName, temporary);
      this.#ownNames.set(temporary.name, clientName);
      // Clients on two hosts can make up the same name. Others then know the later one by the broker's name.
      if (!this.#hall.temporaryNames.has(keyOf(this.#user, clientName))) {
        this.#hall.temporaryNames.set(keyOf(this.#user, clientName), temporary.name);
        this.#hall.clientNames.set(keyOf(this.#user, temporary.name), clientName);
      }
      reply(undefined);
    });
  }

  deleteTemporary(clientName: string): void {
    const temporary = this.#temporaries.get(clientName);
    if (temporary === undefined) return;
    this.#temporaries.delete(clientName);
    this.#ownNames.delete(temporary.name);
    removeIf(this.#hall.temporaryNames, keyOf(this.#user, clientName), temporary.name);
    this.#hall.clientNames.delete(keyOf(this.#user, temporary.name));
    temporary.letGo();
  }

  /** A temporary name is easy to guess and to claim, so it means something only to its maker's user. */
  readonly fromOpenMqName = (name: string): string => {
    if (!isTemporary(name)) return fromOpenMqName(name);
    const known = this.#temporaries.get(name)?.name ?? this.#hall.temporaryNames.get(keyOf(this.#user, name));
    return known ?? fromOpenMqName(name);
  };

  readonly toOpenMqName = (destination: Named): string => {
    const own = this.#ownNames.get(destination.name);
    if (own !== undefined) return own;
    const known = this.#hall.clientNames.get(keyOf(this.#user, destination.name));
    return known === undefined || this.owns(known) ? toOpenMqName(destination) : known;
  };

  /** Another service has other rules, and the user's rights may have changed since. */
  #ifUsable(options: ServiceContext): Seat | undefined {
    // Whoever takes the seat again must find its subscriptions free.
    this.session.endings.finishNow();
    if (options.gate !== this.#options.gate) this.close();
    else if (!this.#isClosed) this.session.reviewRights();
    return this.#isClosed ? undefined : this;
  }

  #namespaceKey(): string {
    return keyOf(this.#user, JSON.stringify([this.claim?.namespace, this.claim?.clientId]));
  }

  #leaveLists(): void {
    for (const timer of this.#timers.splice(0)) timer.cancel();
    this.#onClosed?.();
    removeIf(this.#hall.byConnection, this.#connectionKey, this);
    if (this.claim !== undefined) removeIf(this.#hall.vacantByClientId, keyOf(this.#user, this.claim.clientId), this);
  }

  #dropTemporaries(): void {
    for (const name of this.#temporaries.keys()) this.deleteTemporary(name);
  }

  #closeIfIdle(): void {
    if (this.#occupant === undefined && this.#branches.size === 0 && this.#temporaries.size === 0) this.close();
  }
}

function removeIf<Value>(map: Map<string, Value>, key: string, value: Value): void {
  if (map.get(key) === value) map.delete(key);
}

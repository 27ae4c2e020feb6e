// The transaction requests of one connection, local and XA.

import { WaybillError } from "../../base/errors.ts";
import { limitCount } from "../refusals.ts";
import { Branch } from "./branch.ts";
import { awaiting, type OpenMqContext } from "./context.ts";
import type { Request } from "./request.ts";
import { Flag } from "./wire/constants.ts";
import type { Packet } from "./wire/packet.ts";
import { int, long } from "./wire/properties.ts";
import { readXid, xidBytes } from "./wire/xid.ts";

const XaFlag = { join: 0x20_0000, startScan: 0x100_0000, resume: 0x800_0000, fail: 0x2000_0000, onePhase: 0x4000_0000 };

export class Transactions {
  readonly #context: OpenMqContext;
  readonly #byId = new Map<number, Branch>();
  readonly #bySession = new Map<number, Branch>();

  constructor(context: OpenMqContext) {
    this.#context = context;
  }

  /** Whether one that has not ended has sent or acknowledged anything. */
  get haveWork(): boolean {
    return [...this.#byId.values()].some((branch) => branch.hasWork && !branch.isEnded);
  }

  find(id: number): Branch | undefined {
    return this.#byId.get(id);
  }

  /** For a send or an acknowledgement. */
  join(id: number): Branch {
    const branch = this.#byId.get(id);
    if (branch !== undefined) return branch;
    throw new WaybillError(
      "TRANSACTION_UNKNOWN",
      "The transaction has ended, or is another connection's. Start again.",
    );
  }

  start(request: Request, packet: Packet): void {
    const xid = xidOf(packet);
    const existing = xid === undefined ? undefined : this.#context.seat.findBranch(xid);
    if (request.id("JMQXAFlags") & (XaFlag.join | XaFlag.resume)) {
      if (existing === undefined) throw unknown();
      if (this.#byId.get(existing.id) !== existing)
        throw wrongState("was started on another connection. Give each connection a branch of its own");
      existing.isEnded = false;
    } else if (existing !== undefined) throw wrongState("has been started already. Use a new Xid");
    request.answer({ JMQTransactionID: long((existing ?? this.#begin(xid, request.id("JMQSessionID"))).id) });
  }

  end(request: Request, packet: Packet): void {
    const branch = this.#named(request, packet);
    if (branch === undefined) throw unknown();
    if (request.id("JMQXAFlags") & XaFlag.fail)
      branch.transaction.fail(new WaybillError("TRANSACTION_ROLLED_BACK", "It was ended as failed. Roll it back."));
    if (!request.properties.isTrue("JMQNoOp")) branch.isEnded = branch.xid !== undefined;
    request.answer({ JMQTransactionID: long(branch.id) });
  }

  prepare(request: Request, packet: Packet): void {
    const branch = this.#named(request, packet);
    if (this.#putsOff("prepare", branch, request, packet)) return;
    if (branch === undefined) throw unknown();
    if (!branch.isEnded) throw wrongState("has not been ended. End it first");
    branch.prepare((error) => (error ? request.refuse(error) : request.answer({ JMQTransactionID: long(branch.id) })));
  }

  commit(request: Request, packet: Packet): void {
    const branch = this.#named(request, packet);
    if (this.#putsOff("commit", branch, request, packet)) return;
    if (branch === undefined) {
      this.#decide(request, packet, true);
      return;
    }
    if (branch.xid !== undefined && !(branch.isEnded && request.id("JMQXAFlags") & XaFlag.onePhase))
      throw wrongState("is not ready for that commit. End it, then prepare it or commit it in one phase");
    branch.commit((error) => {
      if (error !== undefined) return request.refuse(error);
      const startsNext = request.properties.isTrue("JMQStartNextTransaction") && branch.xid === undefined;
      const next = startsNext ? long(this.#begin(undefined, branch.sessionId).id) : undefined;
      request.answer({ JMQTransactionID: long(branch.id), JMQNextTransactionID: next });
    });
  }

  rollBack(request: Request, packet: Packet): void {
    const branch = this.#named(request, packet);
    if (this.#putsOff("rollBack", branch, request, packet)) return;
    if (branch === undefined) {
      this.#decide(request, packet, false);
      return;
    }
    branch.rollBack("fail");
    request.answer({ JMQTransactionID: long(branch.id) });
  }

  recover(request: Request): void {
    const listed = awaiting<string[]>(this.#context, (xids) => {
      if (xids instanceof WaybillError) return request.refuse(xids);
      const bodies = xids.flatMap((xid) => xidBytes(xid) ?? []);
      request.answer({ JMQQuantity: int(bodies.length) }, Buffer.concat(bodies));
    });
    if (request.id("JMQXAFlags") & XaFlag.startScan) this.#context.seat.session.recover(listed);
    else listed([]);
  }

  onSessionClosed(sessionId: number): void {
    this.#bySession.get(sessionId)?.rollBack("fail");
  }

  /** XA branches that have ended stay with the seat, since their manager may finish them on another connection. */
  close(claimed: "fail" | "mark"): void {
    for (const branch of this.#byId.values()) if (!branch.isEnded) branch.rollBack(claimed);
  }

  #begin(xid: string | undefined, sessionId: number): Branch {
    const context = this.#context;
    const { seat } = context;
    limitCount(Math.max(this.#byId.size, seat.branchCount), "transactions");
    const onFinished = (): void => {
      this.#byId.delete(branch.id);
      if (this.#bySession.get(sessionId) === branch) this.#bySession.delete(sessionId);
      seat.removeBranch(branch);
    };
    const session = () => (xid === undefined ? context.seat : seat).session;
    const branch = new Branch({ session, onFinished }, context.nextId(), xid, sessionId);
    this.#byId.set(branch.id, branch);
    if (xid === undefined) this.#bySession.set(sessionId, branch);
    else seat.addBranch(branch);
    return branch;
  }

  #named(request: Request, packet: Packet): Branch | undefined {
    const xid = xidOf(packet);
    return xid === undefined ? this.#byId.get(request.id("JMQTransactionID")) : this.#context.seat.findBranch(xid);
  }

  /** While an XA branch's prepare or commit is on its way to the disk, no answer about it would be true. */
  #putsOff(
    verb: "prepare" | "commit" | "rollBack",
    branch: Branch | undefined,
    request: Request,
    packet: Packet,
  ): boolean {
    if (branch?.xid === undefined || !branch.awaitsAnswer) return false;
    const context = this.#context;
    const copy = packet.copy();
    const release = context.hold();
    const again = (): void => {
      try {
        if (!context.isClosed) this[verb](request, copy);
      } catch (error) {
        if (!(error instanceof WaybillError)) throw error;
        request.refuse(error);
      }
      release();
    };
    branch.whenAnswered(() => context.clock.defer(again));
    return true;
  }

  #decide(request: Request, packet: Packet, commit: boolean): void {
    const xid = xidOf(packet);
    if (xid === undefined) throw unknown();
    // A one-phase commit that is unknown may as well have been lost, so only a second phase can be "already done".
    const isRepeat = packet.has(Flag.repeated) && (request.id("JMQXAFlags") & XaFlag.onePhase) === 0;
    this.#context.seat.session.decide(xid, commit, (error) =>
      request.conclude(isRepeat && error?.code === "NOT_FOUND" ? undefined : error),
    );
  }
}

function xidOf(packet: Packet): string | undefined {
  return packet.bodyBytes === 0 ? undefined : readXid(packet.body);
}

function unknown(): WaybillError {
  return new WaybillError("NOT_FOUND", "There is no such transaction. It has been finished, or was rolled back.");
}

function wrongState(problem: string): WaybillError {
  return new WaybillError("REFUSED", `The transaction ${problem}.`);
}

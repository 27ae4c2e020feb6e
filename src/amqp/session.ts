// One session: its links by handle, and the frames that are meant for them.

import type { Task } from "../base/clock.ts";
import { NumberPool } from "../base/number-pool.ts";
import { Channel, type Wire } from "./channel.ts";
import { Condition, ProtocolError } from "./conditions.ts";
import { Descriptor } from "./descriptors.ts";
import { DispositionFrame, TransferFrame } from "./hot-frames.ts";
import type { Ending } from "./link.ts";
import {
  type AmqpError,
  type Attach,
  attach,
  type Begin,
  begin,
  detach,
  end,
  type Flow,
  flow,
} from "./performatives.ts";
import type { Reader } from "./reader.ts";
import { Receiver } from "./receiver.ts";
import { Sender } from "./sender.ts";

export const MAX_LINKS = 65_536;

export interface SessionOwner extends Wire {
  /** The peer asks for a link. Answer with `attach` or `close`. */
  onLink(link: Sender | Receiver): void;
  /** May run the task later, so that ending them all holds up no other connection. */
  endLink(task: Task): void;
  /** Links on the whole connection. */
  linkCount: number;
}

const transferFrame = new TransferFrame();
const dispositionFrame = new DispositionFrame();

export class Session {
  readonly channel: Channel;
  /** Whether the peer's `begin` has arrived. */
  isAnswered = false;
  readonly #owner: SessionOwner;
  readonly #links = new Set<Sender | Receiver>();
  readonly #byPeerHandle = new Map<number, Sender | Receiver>();
  /** Links that this end asked for, by role and name. */
  readonly #unanswered = new Map<string, Sender | Receiver>();
  readonly #handles = new NumberPool();
  #peerHandleMax = Number.POSITIVE_INFINITY;

  /** `peerChannel` is given when the peer began the session. */
  constructor(owner: SessionOwner, number: number, peerChannel?: number) {
    this.#owner = owner;
    this.channel = new Channel(owner, number);
    owner.send(number, begin, { ...this.channel.windows, remoteChannel: peerChannel, handleMax: MAX_LINKS - 1 });
  }

  newSender(name: string): Sender {
    return this.#expectAnswer(this.#newLink(Sender, name));
  }

  newReceiver(name: string): Receiver {
    return this.#expectAnswer(this.#newLink(Receiver, name));
  }

  onBegin(fields: Begin): void {
    this.isAnswered = true;
    this.#peerHandleMax = fields.handleMax ?? this.#peerHandleMax;
    this.channel.onBegin(fields);
  }

  onFrame(descriptor: number, reader: Reader): void {
    if (descriptor === Descriptor.transfer) {
      transferFrame.read(reader);
      this.channel.onTransferFrame();
      const link = this.#link(transferFrame.handle);
      if (!link.isReceiver)
        throw new ProtocolError(Condition.notAllowed, "A receiver sent a transfer. Attach as a sender.");
      link.onTransfer(transferFrame, reader.bytes, reader.position, reader.end);
    } else if (descriptor === Descriptor.disposition) {
      dispositionFrame.read(reader);
      // A receiver here always settles first, so what a sender says of its deliveries changes nothing.
      if (dispositionFrame.isReceiver) this.channel.onDisposition(dispositionFrame);
    } else if (descriptor === Descriptor.flow) {
      this.#onFlow(flow.readFields(reader));
    } else if (descriptor === Descriptor.attach) {
      this.#onAttach(attach.readFields(reader));
    } else {
      const { handle, closed, error } = detach.readFields(reader);
      const link = this.#link(handle);
      this.#byPeerHandle.delete(handle);
      link.onDetach(closed ?? false, error);
    }
  }

  /** Answers the peer's `end`, then calls back. */
  onEnd(error: AmqpError | undefined, ended: () => void): void {
    this.stopLinks({ orderly: error === undefined, closed: false, error });
    this.#owner.whenQuiet(() => {
      for (const link of this.#links) link.onSessionEnded();
      this.#owner.linkCount -= this.#links.size;
      this.#owner.send(this.channel.number, end, {});
      ended();
    });
  }

  stopLinks(ending: Ending): void {
    for (const link of this.#links) {
      link.active = false;
      if (link.isEnding) link.handler?.onPeerGone?.(ending.orderly);
      else this.#owner.endLink(() => link.onSessionEnding(ending));
    }
  }

  #onFlow(fields: Flow): void {
    this.channel.onFlow(fields);
    if (fields.handle !== undefined) this.#link(fields.handle).onFlow(fields);
    else if (fields.echo) this.channel.sendFlow({});
    this.channel.wake();
  }

  #onAttach(fields: Attach): void {
    if (this.#byPeerHandle.has(fields.handle)) {
      throw new ProtocolError(Condition.handleInUse, `Handle ${fields.handle} is in use. Detach its link first.`);
    }
    const key = keyOf(!fields.isReceiver, fields.name);
    const asked = this.#unanswered.get(key);
    this.#unanswered.delete(key);
    const link =
      asked ?? (fields.isReceiver ? this.#newLink(Sender, fields.name) : this.#newLink(Receiver, fields.name));
    this.#byPeerHandle.set(fields.handle, link);
    link.onAttach(fields);
    if (asked === undefined) this.#owner.onLink(link);
  }

  #link(peerHandle: number): Sender | Receiver {
    const link = this.#byPeerHandle.get(peerHandle);
    if (link !== undefined) return link;
    throw new ProtocolError(Condition.unattachedHandle, `Handle ${peerHandle} names no link. Attach it first.`);
  }

  #newLink<L extends Sender | Receiver>(
    Role: new (channel: Channel, name: string, handle: number, onHandleFree: () => void) => L,
    name: string,
  ): L {
    const handle = this.#handles.take();
    if (this.#owner.linkCount >= MAX_LINKS || handle > this.#peerHandleMax) {
      throw new ProtocolError(
        Condition.resourceLimitExceeded,
        `Too many links: a connection may have ${MAX_LINKS}, within its handle-max. Close those no longer needed.`,
      );
    }
    const link = new Role(this.channel, name, handle, () => {
      this.#links.delete(link);
      this.#handles.giveBack(handle);
      this.#owner.linkCount--;
    });
    this.#links.add(link);
    this.#owner.linkCount++;
    return link;
  }

  #expectAnswer<L extends Sender | Receiver>(link: L): L {
    this.#unanswered.set(keyOf(link.isReceiver, link.name), link);
    return link;
  }
}

function keyOf(isReceiver: boolean, name: string): string {
  return `${isReceiver ? "r" : "s"}${name}`;
}

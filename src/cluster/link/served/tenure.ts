// One other node's use of a shard that is open here. Each object here has its twin in ../remote.

import type { Task } from "../../../base/clock.ts";
import type { Reply } from "../../../router/shard.ts";
import type { LocalTenure } from "../local-tenure.ts";
import type { Tenant } from "../tenure.ts";
import type { FromTenure, ToTenure } from "../wire/vocabulary.ts";
import { ServedClient } from "./client.ts";
import { Served } from "./served.ts";

export class ServedTenure extends Served<ToTenure> implements Tenant {
  readonly #tenure: LocalTenure;
  #onStepTaken: Task | undefined;

  constructor(node: Served<never>, handle: number, tenure: LocalTenure) {
    super(node.exchange, node, handle);
    this.#tenure = tenure;
    tenure.tenants.add(this);
  }

  onNotice(notice: ToTenure, reply: Reply<unknown>): void {
    const tenure = this.#tenure;
    if (notice.is === "admit") new ServedClient(this, notice.handle, tenure, notice.details);
    else if (notice.is === "recover") tenure.recover(notice.user, reply, notice.only);
    else if (notice.is === "decide") tenure.decide(notice.xid, notice.commit, notice.user, reply);
    else if (notice.is === "flush") tenure.flush(() => reply(undefined));
    else this.dispose();
  }

  pause(done: Task): void {
    this.#await("pause", done);
  }

  leave(done: Task): void {
    this.#await("leave", done);
  }

  onEnded(): void {
    this.exchange.tell<FromTenure>(this.handle, { is: "ended" });
    this.exchange.forgetCallsOf(this);
    this.forget();
  }

  protected release(): void {
    this.#tenure.tenants.delete(this);
    this.#endStep();
  }

  #await(is: "pause" | "leave", done: Task): void {
    this.#onStepTaken = done;
    this.exchange.ask<FromTenure, undefined>(this, this.handle, { is }, () => this.#endStep());
  }

  #endStep(): void {
    const done = this.#onStepTaken;
    this.#onStepTaken = undefined;
    done?.();
  }
}

// An operator moves, replays, deletes and cancels messages in two queues of their own, while a client works on them.
// Through every fault a parcel is in one place at most, and is lost only by being accepted or deleted.

import { message } from "../../messages.ts";
import { operatorOf } from "../../operator.ts";
import type { ScriptedLink } from "../../scripted-peer.ts";
import type { Part } from "../part.ts";
import type { Simulation } from "../simulation.ts";

const QUEUES = ["desk.in", "desk.out"];
const DEAD = "mq.sys.dmq";
const FAIR_REFUSALS = ["IN_USE", "NOT_FOUND", "LIMIT_EXCEEDED", "STORE_FULL", "REFUSED"];

interface Parcel {
  readonly body: Buffer;
  readonly answers: { kind: string }[];
  /** A consumer has accepted it, or a deletion has been asked for. */
  mayBeGone?: boolean;
  isDeleted?: boolean;
}

export default (simulation: Simulation): Part => {
  const { random, settings } = simulation;
  const parcels: Parcel[] = [];
  let links: { senders: ScriptedLink[]; receivers: ScriptedLink[] } | undefined;
  let isBusy = false;
  let isCalm = false;
  settings.destinations = [...(settings.destinations ?? []), ...QUEUES.map((name) => ({ name, maxAttempts: 1000 }))];

  const parcelOf = (id: string | undefined): Parcel | undefined => parcels[Number(id?.split("parcel-")[1])];
  const list = async (queue: string, manage = operatorOf(simulation.broker)) =>
    (await manage("message.list", { queue, limit: 1000 })).items.filter(({ id }) => parcelOf(id));

  function connect() {
    const session = simulation.broker.session();
    return {
      senders: QUEUES.map((name) => session.sender(name)),
      receivers: QUEUES.map((name) => session.receiver(name)),
    };
  }

  function send(): void {
    links ??= connect();
    const sender = random.pick(links.senders);
    if (sender.credit <= 0 || sender.detached) return;
    const body = Buffer.alloc(random.chance(0.03) ? 300_000 : random.below(1500), `${parcels.length};`);
    const unit = random.chance(0.3) ? { JMS_BEA_UnitOfOrder: `${random.below(2)}` } : {};
    const annotations = random.chance(0.2) ? { "x-opt-delivery-delay": { type: "long", value: 3000n } } : undefined;
    const parts = {
      fields: { messageId: `parcel-${parcels.length}` },
      properties: { ...unit, JMS_SUN_TRUNCATE_MSG_BODY: false },
      annotations,
    };
    parcels.push({ body, answers: sender.send(message(body, parts)).answers });
  }

  function consume(): void {
    for (const receiver of links?.receivers ?? []) {
      for (const received of receiver.messages.splice(0)) {
        const kind = random.pick(["accepted", "released", "rejected", "rejected"]);
        inspect(received).mayBeGone ||= kind === "accepted";
        receiver.settle(received, { kind });
      }
      receiver.grant(random.below(3));
    }
  }

  function inspect({ fields, body }): Parcel {
    const parcel = parcelOf(fields.messageId)!;
    simulation.check(parcel.body.equals(body), `${fields.messageId} is damaged`);
    simulation.check(!parcel.isDeleted, `${fields.messageId} came after it was deleted`);
    return parcel;
  }

  /** It goes on beside the later steps, and a restart may cut it short. */
  async function operate(): Promise<void> {
    const manage = operatorOf(simulation.broker);
    const verb = random.pick(["move", "move", "move all", "replay", "replay", "delete", "cancel"]);
    const [queue, to] = random.chance(0.5) ? QUEUES : QUEUES.toReversed();
    const listed = await list(verb === "replay" ? DEAD : queue, manage);
    const chosen = listed.filter(({ state }) => (verb === "cancel" ? state === "scheduled" : random.chance(0.5)));
    if (chosen.length === 0 || isCalm) return;
    simulation.note(
      `the operator asks to ${verb} from ${queue}`,
      chosen.map(({ id }) => id),
    );
    const input = { ...(verb === "move all" ? { all: true } : { refs: chosen.map(({ ref }) => ref) }), confirm: true };
    const doomed = verb === "delete" || verb === "cancel" ? chosen.map(({ id }) => parcelOf(id)!) : [];
    for (const parcel of doomed) parcel.mayBeGone = true;
    if (verb === "replay") await manage("message.replay", input);
    else if (doomed.length === 0) await manage("message.move", { queue, to, ...input });
    else await manage(verb === "delete" ? "message.delete" : "scheduled.cancel", { queue, ...input });
    for (const parcel of doomed) parcel.isDeleted = true;
    simulation.reach(`an operator's ${verb}`);
  }

  function begin(): void {
    if (isBusy) return;
    isBusy = true;
    const { restarts } = simulation;
    operate()
      .catch((error) => {
        simulation.check(FAIR_REFUSALS.includes(error.code), `an operator was refused: ${error.stack}`);
        simulation.reach("an operator's choice that was spoilt", error.code === "IN_USE");
      })
      .then(() => (isBusy &&= restarts !== simulation.restarts));
  }

  return {
    optional: true,
    reaches: [
      ...["move", "move all", "replay", "delete", "cancel"].map((verb) => `an operator's ${verb}`),
      "an operator's choice that was spoilt",
    ],
    actions: [
      [4, () => Array.from({ length: 3 }, send)],
      [6, consume],
      [6, begin],
    ],
    afterRestart() {
      [links, isBusy] = [undefined, false];
    },
    async calmDown() {
      const { broker } = simulation;
      isCalm = true;
      await broker.until(() => !isBusy);
      if (links) await broker.leave(links.senders[0].session.peer);
    },
    // The other parts would not know these messages among the dead.
    async beforeDraining() {
      const { broker } = simulation;
      const manage = operatorOf(broker);
      const found = [...(await broker.drain(QUEUES[0])), ...(await broker.drain(QUEUES[1]))].map(inspect);
      for (const { id, ref } of await broker.clock.finish(list(DEAD))) {
        simulation.check(!parcelOf(id)!.isDeleted, `${id} is dead after it was deleted`);
        found.push(parcelOf(id)!);
        await broker.clock.finish(manage("message.delete", { queue: DEAD, refs: [ref], confirm: true }));
      }
      simulation.check(new Set(found).size === found.length, "a parcel is in two places");
      const lost = parcels.findIndex(
        (parcel) => parcel.answers[0]?.kind === "accepted" && !parcel.mayBeGone && !found.includes(parcel),
      );
      simulation.check(lost < 0, `parcel ${lost} is lost`);
    },
  };
};

// A client numbers its sends and commits, and asks after each loss which took effect. What it is told is true for good.

import { numberOf, scalar } from "../../../../src/amqp/values.ts";
import { message } from "../../messages.ts";
import { within } from "../../scripted-coordinator.ts";
import type { ScriptedLink } from "../../scripted-peer.ts";
import { interrupt } from "../interruption.ts";
import type { Part } from "../part.ts";
import { declareQueues, SideClient } from "../side-client.ts";
import type { Simulation } from "../simulation.ts";

const QUEUE = "numbered";
const LARGEST = 50;

type Kind = "send" | "commit";

export default (simulation: Simulation): Part => {
  const { random } = simulation;
  /** By number less one: whether it took effect, once the broker has said. */
  const verdicts: Record<Kind, (boolean | undefined)[]> = { send: [], commit: [] };
  const clients: SideClient[] = [];
  const found: string[] = [];
  let links: { client: SideClient; numbered: ScriptedLink; plain: ScriptedLink } | undefined;
  const whenLive = (act: (live: NonNullable<typeof links>) => unknown) => () => links?.client.isLive && act(links);
  declareQueues(simulation, { name: QUEUE, maxMessageSize: LARGEST });

  function learn(kind: Kind, number: number, tookEffect: boolean): void {
    const before = verdicts[kind][number - 1];
    simulation.check((before ?? tookEffect) === tookEffect, `numbered ${kind} ${number} was ${before}, and is not now`);
    if (before === undefined) simulation.note(`numbered ${kind} ${number} took effect: ${tookEffect}`);
    verdicts[kind][number - 1] = tookEffect;
  }

  function attach(client: SideClient, kind: Kind): ScriptedLink {
    const next = verdicts[kind].length + 1;
    const properties = new Map().set("waybill:sender", kind).set("waybill:next", scalar("ulong", BigInt(next)));
    const link =
      kind === "send" ? client.session.sender(QUEUE, { properties }) : client.coordinate({ properties }).link;
    client.watch(() => {
      // A link that is refused has no target, and is told nothing.
      if (link.attached?.target === undefined) return false;
      const told = link.attached.properties;
      simulation.check(told || next === 1, `the numbered ${kind}s are forgotten`);
      const [last, ...gaps] = told ? [told.get("waybill:last"), ...told.get("waybill:gaps")].map(numberOf) : [];
      for (let number = 1; told && number < next; number++) {
        const tookEffect =
          number <= last && !gaps.some((from, i) => i % 2 === 0 && from <= number && number <= gaps[i + 1]);
        const wasInDoubt = verdicts[kind][number - 1] === undefined;
        simulation.reach(`a numbered ${kind} in doubt that ${tookEffect ? "took effect" : "did not"}`, wasInDoubt);
        learn(kind, number, tookEffect);
      }
      return true;
    });
    return link;
  }

  /** The older connection may still be open, as one whose loss the broker has not noticed. */
  function connect(): void {
    simulation.note("the numbered client connects");
    const client = new SideClient(simulation);
    clients.push(client);
    attach(client, "commit");
    links = { client, numbered: attach(client, "send"), plain: client.session.sender(QUEUE) };
  }

  async function act(kind: Kind, client: SideClient, start: (body: string) => { answers: unknown[] }) {
    const number = verdicts[kind].push(undefined);
    simulation.note(`numbered ${kind} ${number} goes out`);
    const body = `${kind} ${number}`.padEnd(random.chance(0.15) ? 2 * LARGEST : 0);
    client.onAnswer(start(body), (isAccepted) => learn(kind, number, isAccepted));
    if (random.chance(0.15)) client.leave(false);
    else if (random.chance(0.08)) await interrupt(simulation);
  }

  async function commit({ client, plain }): Promise<void> {
    if (client.askForTransaction()) await simulation.broker.run(0);
    const id = plain.credit > 0 ? client.takeTransaction() : undefined;
    if (id === undefined) return;
    await act("commit", client, (body) => {
      plain.send(message(body), { state: within(id) });
      return client.coordinate().discharge(id, false);
    });
  }

  async function send({ client, numbered }): Promise<void> {
    if (numbered.credit > 0) await act("send", client, (body) => numbered.send(message(body)));
  }

  return {
    optional: true,
    reaches: ["send", "commit"].flatMap((kind) =>
      ["took effect", "did not"].map((fate) => `a numbered ${kind} in doubt that ${fate}`),
    ),
    actions: [
      [6, () => (!links?.client.isLive || random.chance(0.2)) && connect()],
      [5, whenLive(send)],
      [5, whenLive(commit)],
    ],
    async beforeDraining() {
      connect();
      await simulation.broker.run();
    },
    async drain() {
      found.push(...(await simulation.broker.drain(QUEUE)).map(({ body }) => body));
    },
    audit() {
      for (const [kind, all] of Object.entries(verdicts)) {
        for (const [index, tookEffect] of all.entries()) {
          const name = `${kind} ${index + 1}`;
          const copies = found.filter((body) => body === name).length;
          simulation.check(
            copies === Number(tookEffect),
            `numbered ${name} was ${tookEffect}, and is there ${copies} times`,
          );
        }
      }
    },
    cleanUp: () => clients.filter(({ isLive }) => isLive).map((client) => client.leave(true)),
  };
};

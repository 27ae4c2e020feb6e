// STOMP clients work on a queue of their own, through the same faults. A receipt is their only proof of anything.

import type { Frame, Headers } from "../../../support/stomp-frames.ts";
import { StompPeer } from "../../stomp-peer.ts";
import type { Part } from "../part.ts";
import { declareQueues } from "../side-client.ts";
import type { Simulation } from "../simulation.ts";

const destination = "/queue/stomp.work";
const FAIR_REFUSALS = ["CLOSED", "LIMIT_EXCEEDED", "STORE_FULL", "TRANSACTION_TIMEOUT"];

interface Letter {
  readonly body: Buffer;
  /** False while its transaction has not been committed. */
  mayArrive: boolean;
  isConfirmed?: boolean;
  wasDelivered?: boolean;
  ack?: "sent" | "confirmed";
}

/** What follows from a frame: at once, and when its receipt comes. */
type Effect = [sent: () => void, confirmed: () => void];

interface Talker {
  readonly name: string;
  readonly peer: StompPeer;
  readonly restarts: number;
  readonly isCumulative: boolean;
  readonly held: Frame[];
  /** By receipt id. */
  readonly awaited: (() => void)[];
  transaction?: Effect[];
  receipts: number;
  hasLeft?: boolean;
  wasSentAway?: boolean;
}

export default (simulation: Simulation): Part => {
  const { random } = simulation;
  const letters: Letter[] = [];
  const talkers: Talker[] = [];
  const live = () => talkers.filter((each) => !each.hasLeft && each.restarts === simulation.restarts);
  // The other parts would not know these messages if they died.
  declareQueues(simulation, { name: "stomp.*", maxAttempts: 1000 });

  async function connect(): Promise<void> {
    const peer = await StompPeer.dial(simulation.broker);
    const [name, { restarts }, isCumulative] = [`stomp-${talkers.length}`, simulation, random.chance(0.5)];
    const talker: Talker = { name, peer, restarts, isCumulative, held: [], awaited: [], receipts: 0 };
    talkers.push(talker);
    peer.afterWrite = () => peer.frames.splice(0).map((frame) => hear(talker, frame));
    peer.send("CONNECT", { "accept-version": "1.2", login: "admin", passcode: "secret" });
    const ack = isCumulative ? "client" : "client-individual";
    say(talker, "SUBSCRIBE", { id: 0, destination, ack, "prefetch-count": random.pick([1, 5, 100]) });
  }

  function say(talker: Talker, command: string, headers: Headers, effects: Effect[] = [], body?: Buffer): void {
    const receipt = talker.awaited.push(() => effects.map(([, confirmed]) => confirmed())) - 1;
    simulation.note(`${talker.name} says ${command}`, { ...headers, receipt });
    for (const [sent] of effects) sent();
    talker.peer.send(command, { ...headers, receipt }, body);
  }

  function work(talker: Talker, command: string, headers: Headers, effects: Effect[], body?: Buffer): void {
    const { transaction } = talker;
    transaction?.push(...effects);
    say(talker, command, { ...headers, transaction: transaction && "t" }, transaction ? [] : effects, body);
  }

  function hear(talker: Talker, { command, headers, body }: Frame): void {
    if (talker.restarts < simulation.restarts) return;
    simulation.note(`${talker.name} hears ${command}`, headers.letter ?? headers["receipt-id"] ?? headers.message);
    if (command === "RECEIPT") {
      simulation.check(Number(headers["receipt-id"]) === talker.receipts, `${talker.name} got a receipt out of turn`);
      talker.awaited[talker.receipts++]();
    } else if (command === "ERROR") {
      simulation.check(FAIR_REFUSALS.includes(headers.code), `${talker.name} was sent away: ${headers.message}`);
      Object.assign(talker, { hasLeft: true, wasSentAway: true });
    } else if (command === "MESSAGE") {
      const letter = letters[Number(headers.letter)];
      const what = `letter ${headers.letter}`;
      simulation.check(letter.mayArrive && letter.body.equals(body), `${what} is damaged or was never committed`);
      simulation.check(letter.ack !== "confirmed", `${what} came again after the receipt for its ACK`);
      simulation.check(!letter.wasDelivered || headers.redelivered === "true", `${what} came again unmarked`);
      simulation.reach("a STOMP redelivery", letter.wasDelivered);
      Object.assign(letter, { wasDelivered: true, ack: undefined });
      talker.held.push({ command, headers, body } as Frame);
    }
  }

  function send(talker: Talker): void {
    const size = random.chance(0.01) ? 300_000 : random.below(1500);
    const letter: Letter = { body: Buffer.alloc(size, `${letters.length};`), mayArrive: false };
    const effect: Effect = [() => (letter.mayArrive = true), () => (letter.isConfirmed = true)];
    work(talker, "SEND", { destination, letter: letters.push(letter) - 1 }, [effect], letter.body);
  }

  function settle(talker: Talker, command: "ACK" | "NACK"): void {
    const { held, isCumulative } = talker;
    if (held.length === 0) return;
    const index = random.below(held.length);
    const settled = isCumulative ? held.splice(0, index + 1) : held.splice(index, 1);
    const acked = command === "ACK" ? settled.map(({ headers }) => letters[Number(headers.letter)]) : [];
    const effects = acked.map((letter): Effect => [() => (letter.ack = "sent"), () => (letter.ack = "confirmed")]);
    work(talker, command, { id: settled.at(-1)!.headers.ack }, effects);
  }

  function transact(talker: Talker): void {
    const { transaction: effects } = talker;
    const command = effects === undefined ? "BEGIN" : random.chance(0.7) ? "COMMIT" : "ABORT";
    talker.transaction = effects === undefined ? [] : undefined;
    simulation.reach(`a STOMP ${command}`, effects?.length);
    say(talker, command, { transaction: "t" }, command === "COMMIT" ? effects : []);
  }

  function leave(talker: Talker, inOrder = true): void {
    talker.hasLeft = true;
    if (inOrder) say(talker, "DISCONNECT", {});
    else talker.peer.endpoint.inputEnded();
  }

  return {
    optional: true,
    reaches: ["a STOMP redelivery", "a STOMP COMMIT", "a STOMP ABORT"],
    actions: [
      [3, () => live().length < 2 && connect()],
      [10, () => simulation.withAny(live(), send)],
      [8, () => simulation.withAny(live(), (talker) => settle(talker, "ACK"))],
      [1, () => simulation.withAny(live(), (talker) => settle(talker, "NACK"))],
      [3, () => simulation.withAny(live(), transact)],
      [1, () => simulation.withAny(live(), (talker) => leave(talker, random.chance(0.5)))],
    ],
    async calmDown() {
      for (const talker of live()) leave(talker);
      await connect();
    },
    drain() {
      for (const talker of live()) while (talker.held.length > 0) settle(talker, "ACK");
    },
    audit() {
      const lost = letters.findIndex(({ isConfirmed, ack }) => isConfirmed && ack === undefined);
      simulation.check(lost < 0, `letter ${lost} is lost`);
      for (const { name, restarts, awaited, receipts, wasSentAway } of talkers) {
        const isExcused = wasSentAway || restarts < simulation.restarts;
        simulation.check(isExcused || receipts === awaited.length, `${name} lacks a receipt`);
      }
    },
    cleanUp: () => live().map((talker) => leave(talker)),
  };
};

// Moving, replaying and deleting messages. Those named by their refs change together or not at all.
// Those chosen by a rule change in steps, each of them atomic, so that any number can without holding others up.

import { MIB } from "../../base/bytes.ts";
import { WaybillError } from "../../base/errors.ts";
import { counted, quote } from "../../base/text.ts";
import { type Criteria, Scan, stateOf } from "../../router/operator/scan.ts";
import { areFree, type Planner, removeAll, Transfer } from "../../router/operator/transfer.ts";
import type { Queue } from "../../router/queue.ts";
import type { Router } from "../../router/router.ts";
import { Step } from "../../router/trace/history.ts";
import { Row, RowFlag } from "../../store/row.ts";
import type { Call, Checked, Handlers, Plan } from "../host.ts";
import { findQueue, refOf, sequenceOf, titleOf } from "../places.ts";
import { diedIn, plannerForMove, plannerForReplay } from "../routes.ts";
import type { OutputOf } from "../table/index.ts";
import { asOperator, sendTestMessage } from "./message-send.ts";
import { criteriaOf, gone, ROWS_PER_PAGE } from "./message-views.ts";

type Choice = Pick<Checked<"message.delete">, "refs" | "selector" | "id" | "all">;
type Outcome = OutputOf<"message.delete">;
type Changes =
  "message.send" | `message.${"move" | "replay" | "delete"}` | "scheduled.cancel" | `parked.${"retry" | "skip"}`;

interface Deed {
  readonly source: Queue;
  /** What a message must be, however it is chosen. */
  readonly criteria?: Criteria;
  /** Without one, the messages are deleted. */
  readonly planner?: Planner;
  /** As in "This moves 3 messages to there", and "Moved 3 messages to there". */
  readonly words: readonly [does: string, did: string, where: string];
}

/** How far one step got among the sequences that it was given. */
interface Progress {
  readonly tried: number;
  readonly refusals: readonly WaybillError[];
}

const MESSAGES_PER_STEP = 500;
const BYTES_PER_STEP = 8 * MIB;

const row = new Row();

export const messageChangeHandlers: Handlers<Changes> = {
  "message.send": sendTestMessage,

  "message.move"(input, call) {
    const source = findQueue(call.router, input.queue);
    const { planner, address } = plannerForMove(call.router, source, input.to);
    const where = `from ${titleOf(source)} to ${quote(address)}`;
    return planDeed(call, input, { source, planner, words: ["moves", "Moved", where] });
  },

  "message.replay"({ from, ...input }, call) {
    const { router } = call;
    const criteria = from === undefined ? undefined : { test: diedIn(from) };
    return planDeed(call, input, {
      source: router.catalogue.deadMessages,
      criteria,
      planner: plannerForReplay(router),
      words: ["replays", "Replayed", "from the dead message queue"],
    });
  },

  "message.delete"(input, call) {
    const source = findQueue(call.router, input.queue);
    return planDeed(call, input, { source, words: ["deletes for good", "Deleted", `from ${titleOf(source)}`] });
  },

  "scheduled.cancel"(input, call) {
    const source = findQueue(call.router, input.queue);
    const words = ["cancels", "Cancelled", `scheduled in ${titleOf(source)}`] as const;
    return planDeed(call, input, { source, criteria: { state: "scheduled" }, words });
  },

  async "parked.retry"({ queue, unit }, { router }) {
    const source = findQueue(router, queue);
    const count = await unpark(router, source, unit, "retry");
    return { done: `Gave ${counted(count, "parked message")} of ${titleOf(source)} a fresh start.`, count };
  },

  "parked.skip"({ queue, unit }, { router }) {
    const source = findQueue(router, queue);
    const which =
      unit === undefined ? counted(source.parkedCount, "parked message") : `the parked message of ${quote(unit)}`;
    const fate = source.policy.keepDead ? "to the dead message queue" : "away for good, since keepDead is off";
    return {
      warning: () =>
        `This sends ${which} in ${titleOf(source)} ${fate}. Later messages of the same unit then overtake.`,
      async run() {
        const count = await unpark(router, source, unit, "skip");
        return { done: `Skipped ${counted(count, "parked message")} of ${titleOf(source)}.`, count };
      },
    };
  },
};

function planDeed(call: Call, choice: Choice, deed: Deed): Plan<Outcome> {
  const { router } = call;
  const { source, words } = deed;
  const [does, did, where] = words;
  const criteria = { ...criteriaOf(choice), ...deed.criteria };
  const named = choice.refs?.length ? [...new Set(choice.refs.map((ref) => sequenceOf(source, ref)))] : undefined;
  const isByRule = (criteria.selector ?? criteria.ids ?? criteria.test) !== undefined;
  if ([named !== undefined, isByRule, choice.all].filter(Boolean).length !== 1) {
    throw new WaybillError(
      "USAGE",
      "Choose the messages in one way. Give their refs, or --selector or --id, or --all.",
    );
  }
  if (named !== undefined)
    checkNamed(
      router,
      deed,
      named.sort((a, b) => a - b),
    );
  return {
    async warning() {
      const count = named ? counted(named.length, "message") : await estimate(router, source, criteria);
      return `This ${does} ${count} ${where}.`;
    },
    async run() {
      const { count, left, why } = await (named ? changeNamed(call, deed, named) : changeByRule(call, deed, criteria));
      const rest = left === 0 ? "" : ` Left ${counted(left, "message")}. ${why}`;
      return { done: `${did} ${counted(count, "message")} ${where}.${rest}`, count, left };
    },
  };
}

function checkNamed(router: Router, { source, criteria }: Deed, sequences: readonly number[]): void {
  for (const sequence of sequences) {
    const ref = refOf(router, source, sequence);
    if (source.table.dropped || !source.table.find(sequence, row)) throw gone(source, ref);
    if (row.has(RowFlag.held)) {
      const problem = `The message ${quote(ref)} is held by a consumer or a transaction, so nothing was changed.`;
      throw new WaybillError("IN_USE", `${problem} See \`waybill why\` for how to free it.`);
    }
    if (criteria?.state !== undefined && stateOf(row, router.clock.now()) !== criteria.state) {
      const problem = `The message ${quote(ref)} is not ${criteria.state}, so nothing was changed.`;
      throw new WaybillError("REFUSED", `${problem} List the messages again.`);
    }
  }
}

async function estimate(router: Router, { table }: Queue, criteria: Criteria): Promise<string> {
  if (Object.values(criteria).every((criterion) => criterion === undefined))
    return `up to ${counted(table.count, "message")}`;
  const scan = new Scan(router, table, criteria);
  let count = 0;
  await scan.rows(() => ++count > 0, ROWS_PER_PAGE);
  return scan.isDone ? counted(count, "message") : `the matching messages (${count} among the first ${ROWS_PER_PAGE})`;
}

async function changeNamed(call: Call, deed: Deed, sequences: readonly number[]) {
  if ((await step(call, deed, sequences, true)) !== undefined) return { count: sequences.length, left: 0, why: "" };
  checkNamed(call.router, deed, sequences);
  throw new WaybillError(
    "IN_USE",
    "A message or its destination changed meanwhile, so nothing was changed. Try again.",
  );
}

async function changeByRule(call: Call, deed: Deed, criteria: Criteria) {
  const { router } = call;
  const { source } = deed;
  const scan = new Scan(router, source.table, criteria);
  const outcome = { count: 0, left: 0, why: "They are held by consumers or transactions." };
  const longest = Math.min(MESSAGES_PER_STEP, router.transactions.options.maxMessages);
  // A consumer that takes one of its messages spoils a step, so steps are kept short while that happens.
  let most = longest;
  let chosen: number[] = [];
  while (chosen.length > 0 || !scan.isDone) {
    if (chosen.length === 0) await scan.rows(({ sequence }) => chosen.push(sequence) < MESSAGES_PER_STEP);
    chosen = chosen.filter((sequence) => {
      if (source.table.dropped || !source.table.find(sequence, row)) return false;
      if (row.has(RowFlag.held)) outcome.left++;
      const state = stateOf(row, router.clock.now());
      return state !== "held" && (criteria.state ?? state) === state;
    });
    const progress = await step(call, deed, chosen.slice(0, most), false);
    most = progress === undefined ? Math.ceil(most / 4) : Math.min(longest, most * 2);
    const { tried = 0, refusals = [] } = progress ?? {};
    chosen = chosen.slice(tried);
    outcome.count += tried - refusals.length;
    outcome.left += refusals.length;
    outcome.why = refusals[0]?.message ?? outcome.why;
    await new Promise<void>((resume) => router.clock.nextTurn(resume));
  }
  return outcome;
}

/** One atomic change. Undefined, with nothing changed, if a message or a destination has gone meanwhile. */
async function step(
  call: Call,
  deed: Deed,
  sequences: readonly number[],
  isWhole: boolean,
): Promise<Progress | undefined> {
  const { router, caller } = call;
  const { source, planner, words } = deed;
  const remark = `${words[1]} ${words[2]} by ${quote(caller.user)}.`;
  if (planner === undefined) {
    if (!areFree(source, sequences)) return undefined;
    removeAll(router, source, sequences, Step.deleted, remark);
    router.countDiscards("deleted", sequences.length);
    return { tried: sequences.length, refusals: [] };
  }
  return asOperator(call, async (client) => {
    const transfer = new Transfer(router, client, source, planner);
    const refusals: WaybillError[] = [];
    let tried = 0;
    try {
      while (tried < sequences.length && (isWhole || transfer.stagedBytes < BYTES_PER_STEP)) {
        const refusal = await transfer.stage(sequences[tried++]!);
        if (refusal !== undefined && isWhole)
          throw new WaybillError(refusal.code, `Nothing was changed. ${refusal.message}`);
        if (refusal !== undefined) refusals.push(refusal);
      }
      return transfer.commit(remark) ? { tried, refusals } : undefined;
    } finally {
      transfer.close();
    }
  });
}

async function unpark(router: Router, queue: Queue, unit: string | undefined, action: "retry" | "skip") {
  let count = 0;
  // Bounded, since a message that is retried may be parked again at once.
  for (let left = queue.parkedCount; left > 0; left -= MESSAGES_PER_STEP) {
    const done = queue.returns.unpark(unit, action, Math.min(left, MESSAGES_PER_STEP));
    count += done;
    if (done < MESSAGES_PER_STEP) break;
    await new Promise<void>((resume) => router.flush(() => router.clock.nextTurn(resume)));
  }
  if (count > 0) return count;
  const which = unit === undefined ? "" : ` of the unit ${quote(unit)}`;
  throw new WaybillError(
    "NOT_FOUND",
    `No message${which} is parked in ${titleOf(queue)}. See \`waybill parked list\`.`,
  );
}

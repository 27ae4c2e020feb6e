// Runs the operations of the table: checks each input, asks for confirmation, and writes the audit log.

import type { Task } from "../base/clock.ts";
import { messageOf, WaybillError } from "../base/errors.ts";
import { openDirectory } from "../directory/index.ts";
import { objectsFileIn } from "../directory/place.ts";
import { type AuditLog, auditedInput, openAuditLog } from "./audit-log.ts";
import { acrossCluster } from "./cluster/across.ts";
import { Dispatch } from "./cluster/dispatch.ts";
import { clusterRefusals } from "./cluster/operations.ts";
import { bridgeHandlers } from "./handlers/bridges.ts";
import { brokerHandlers } from "./handlers/broker.ts";
import { clientHandlers } from "./handlers/clients.ts";
import { destinationHandlers } from "./handlers/destinations.ts";
import { directoryOf, fileHandlers } from "./handlers/files.ts";
import { memberHandlers } from "./handlers/members.ts";
import { messageChangeHandlers } from "./handlers/message-changes.ts";
import { messageViewHandlers } from "./handlers/message-views.ts";
import { objectHandlers } from "./handlers/objects.ts";
import { remoteHandlers } from "./handlers/remotes.ts";
import { subscriptionHandlers } from "./handlers/subscriptions.ts";
import { trace } from "./handlers/trace.ts";
import { transactionHandlers } from "./handlers/transactions.ts";
import type { Call, Caller, Handlers, Host, Plan } from "./host.ts";
import { checkInput } from "./table/check-input.ts";
import { type Manage, type OperationName, operations } from "./table/index.ts";
import { TotalsHistory } from "./totals-history.ts";
import { why } from "./why/why.ts";

type Done = { readonly done: string };

/** For reads, which are not audited. */
const NOBODY: Caller = { user: "", peer: "" };

export class Management {
  readonly host: Host;
  readonly history: TotalsHistory;
  /** In a cluster. */
  readonly dispatch: Dispatch | undefined;
  readonly #audit: AuditLog;
  readonly #handlers: Handlers;

  constructor(host: Host) {
    this.host = host;
    this.#audit = openAuditLog(host.directory);
    this.history = new TotalsHistory(() => this.as(NOBODY)("broker.show", {}));
    const handlers: Handlers = {
      ...clusterRefusals,
      ...brokerHandlers,
      ...destinationHandlers,
      ...memberHandlers,
      ...subscriptionHandlers,
      ...remoteHandlers,
      ...bridgeHandlers,
      ...messageViewHandlers,
      ...messageChangeHandlers,
      ...clientHandlers,
      ...transactionHandlers,
      ...fileHandlers,
      ...objectHandlers({
        open: () => openDirectory(objectsFileIn(directoryOf(host)), { env: {} }),
        clock: host.router.clock,
        givesPasswords: false,
      }),
      why,
      trace,
      "broker.history": () => ({ samples: this.history.samples() }),
      "audit.list": (input) => this.#audit.list(input),
    };
    this.dispatch = host.cluster && new Dispatch(host, host.cluster, handlers, this.#audit);
    this.#handlers = this.dispatch === undefined ? handlers : acrossCluster(this.dispatch, handlers);
  }

  as(caller: Caller): Manage {
    return (name, input) => this.#run(name, input, caller) as Promise<never>;
  }

  async #run(name: OperationName, given: unknown, caller: Caller): Promise<unknown> {
    const input = checkInput(name, given);
    const { effect } = operations[name];
    const { router } = this.host;
    const tasks: Task[] = [];
    const call: Call = { ...this.host, caller, afterwards: (task) => tasks.push(task) };
    const handle = async () => this.#handlers[name](input as never, call);
    if (effect === "read") return handle();

    const audit = (outcome: "started" | "done" | "failed", result: string) =>
      this.record({ ...caller, operation: name, input: auditedInput(name, input), outcome, result });
    const plan = handle as () => Promise<Plan<Done>>;
    if (effect === "destroy" && !input.confirm)
      throw new WaybillError("CONFIRMATION_NEEDED", await (await plan()).warning());
    const destroy = async (): Promise<Done> => {
      await plan();
      // Written first, since a crash halfway would otherwise leave no word of who it was.
      await audit("started", "It was confirmed.");
      // Planned again, as the broker may have changed while that was written.
      return (await plan()).run();
    };
    try {
      const output = effect === "destroy" ? await destroy() : ((await handle()) as Done);
      await new Promise<void>((resolve) => router.flush(resolve));
      await audit("done", output.done);
      for (const task of tasks) router.clock.nextTurn(task);
      return output;
    } catch (error) {
      await audit("failed", messageOf(error));
      throw error;
    }
  }

  /** A full disk must not keep an operator from the purge that would mend it. */
  async record(entry: Omit<Parameters<AuditLog["append"]>[0], "time">): Promise<void> {
    const { clock, logger } = this.host.router;
    const { result, outcome, ...fields } = entry;
    if (outcome === "done") logger.info({ event: "operator.change", ...fields }, result);
    await this.#audit.append({ time: clock.now(), ...entry }).catch((error) => {
      logger.error(
        { event: "operator.audit-failed", ...entry, reason: messageOf(error) },
        "The audit log could not be written.",
      );
    });
  }
}

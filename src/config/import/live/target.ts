// Makes in Waybill what Open MQ has. Nothing that an operator or the settings gave a destination is replaced.

import { WaybillError } from "../../../base/errors.ts";
import { quote } from "../../../base/text.ts";
import { parseSize } from "../../../base/units.ts";
import {
  type Attributes,
  attributesOf,
  Bit,
  limitsToLift,
  type Shown,
  type Values,
} from "../../../management/imqcmd/attributes.ts";
import { unlessGone } from "../../../management/imqcmd/verb.ts";
import { allItems } from "../../../management/table/all-items.ts";
import type { InputOf, Manage } from "../../../management/table/index.ts";
import type { Named } from "../../../protocols/openmq/conversion/names.ts";
import type { Findings } from "../findings.ts";
import { describe } from "../plan.ts";

export const OWN_PREFIX = "waybill.import.";
/** Room for what AMQP adds to a message. */
const GROWTH_BYTES = 256;
const NO_LIMITS = attributesOf({ maxMessages: 0, maxMessageBytes: 0, maxMessageSize: 0 }, "queue", Bit.sizes).unlimited;

export class Target {
  readonly manage: Manage;
  readonly #findings: Findings;

  constructor(manage: Manage, findings: Findings) {
    this.manage = manage;
    this.#findings = findings;
  }

  /** Limits are only lifted here. They are set by `finish`, since one could refuse or drop what is being moved. */
  async prepare(destination: Named, { settings: { keepExpired }, unlimited }: Attributes): Promise<void> {
    const { kind, name } = destination;
    const found = await unlessGone(this.manage(`${kind}.show`, { name }));
    if (found === undefined || found.origin === "automatic") await this.manage(`${kind}.create`, { name });
    const shown = await this.manage(`${kind}.show`, { name });
    await this.#update(destination, shown, { ...limitsToLift(shown, unlimited), ...(keepExpired && { keepExpired }) });
  }

  async finish(destination: Named, { settings }: Attributes): Promise<void> {
    const { kind, name } = destination;
    const set = await this.#update(destination, await this.manage(`${kind}.show`, { name }), settings);
    this.#findings.add("carried", `${kind} ${name}`, describe(set) || "no limits to set");
  }

  /** A queue of the import's own, which no client consumes from and no pattern in the settings can spoil. */
  async prepareOwn(name: string): Promise<string> {
    await this.prepare({ kind: "queue", name }, { settings: { keepExpired: true }, unlimited: NO_LIMITS });
    // Being a change, this is answered only once all that a killed import had committed is on the disk.
    await this.manage("queue.update", { name, settings: { paused: ["consumption"] } });
    const { settings } = await this.manage("queue.show", { name });
    const override = settings.find(({ key, value }) => /^override(TimeToLive|Delay|Persistent)/.test(key) && value);
    if (override === undefined) return `/queue/${name}`;
    const problem = `A pattern in the settings gives ${override.key} to the import's own queue ${quote(name)}.`;
    throw new WaybillError("SETTING_INVALID", `${problem} Take it out until the import is done.`);
  }

  /** Resolves to its id. One that is there must be the same. */
  async subscribe(wanted: InputOf<"subscription.create">): Promise<string> {
    const { name, clientId, topic, selector = "", shared } = wanted;
    const alike = await allItems((page) => this.manage("subscription.list", { ...page, search: name }));
    const found = alike.find((one) => one.durable && one.name === name && one.clientId === clientId);
    if (found === undefined) return (await this.manage("subscription.create", wanted)).id;
    const isSame =
      found.topic === topic && (found.selector ?? "").trim() === selector.trim() && found.shared === shared;
    if (isSame) return found.id;
    throw new WaybillError(
      "IN_USE",
      "Waybill has one by that name, with another topic, selector or sharing. Delete that.",
    );
  }

  /** Only a destination that drops old messages for new ones needs this. Any other refuses for itself. */
  async checkRoom(address: string, messages: number, bytes: number, subscription?: string): Promise<void> {
    const isTopic = address.startsWith("/topic/");
    const shown = await this.manage(isTopic ? "topic.show" : "queue.show", { name: address });
    const value = (key: string) => shown.settings.find((one) => one.key === key)?.value ?? "";
    const [maxMessages = Infinity, maxSize = Infinity] = ["maxMessages", "maxSize"].map((key) => parseSize(value(key)));
    const held = subscription ? await this.manage("subscription.show", { id: subscription }) : shown;
    const fits = held.messages + messages <= maxMessages && held.bytes + bytes + messages * GROWTH_BYTES <= maxSize;
    if (fits || value("whenFull") === "reject-newest") return;
    throw new WaybillError(
      "LIMIT_EXCEEDED",
      `${quote(address)} has no room in Waybill. Raise its maxMessages or maxSize.`,
    );
  }

  /** Resolves to what it has set. */
  async #update({ kind, name }: Named, shown: Shown, wanted: Values): Promise<Values> {
    const settings: Values = {};
    for (const { key, value, source } of shown.settings) {
      const own = wanted[key];
      if (own === undefined || `${own}` === value || own === parseSize(value ?? "")) continue;
      const isKept = source === "operator" || (source === "settings" && shown.origin === "declared");
      if (isKept) this.#findings.add("left", `${kind} ${name}`, `${key} stays ${value}, as it was set in Waybill.`);
      else settings[key] = own;
    }
    if (Object.keys(settings).length > 0) await this.manage(`${kind}.update`, { name, settings });
    return settings;
  }
}

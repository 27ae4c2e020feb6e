// The objects of a running broker, as any of its users may look them up over AMQP.

import { decodeValue } from "../amqp/decode.ts";
import { Capability, LinkProperty, OBJECTS_PREFIX } from "../amqp/extensions.ts";
import { Reader } from "../amqp/reader.ts";
import type { Receiver, ReceiverHandler } from "../amqp/receiver.ts";
import { type Described, scalar } from "../amqp/values.ts";
import { WaybillError } from "../base/errors.ts";
import { quote } from "../base/text.ts";
import { parseBrokerUrl } from "../client/broker-url.ts";
import { KeptLink } from "../client/kept-link.ts";
import { Line } from "../client/line.ts";
import { type ConnectSettings, resolveOptions } from "../client/options.ts";
import { Deferred, ignore, within } from "../client/waiting.ts";
import type { Wire } from "../client/wire.ts";
import { fieldsOf } from "./definition.ts";
import type { Entry, Place } from "./place.ts";

const TIMEOUT_MS = 10_000;
const LONGEST_ANSWER = 2 ** 20;

export class BrokerPlace implements Place {
  readonly label: string;
  readonly #settings: ConnectSettings;

  /** Takes one URL, or several with commas between them. */
  constructor(location: string, settings: ConnectSettings) {
    const urls = location.split(/,\s*(?=\w+:\/\/)/);
    this.label = quote(urls.map((url) => parseBrokerUrl(url).href).join());
    this.#settings = { connectTimeoutMs: TIMEOUT_MS, ...settings, urls, reconnectAttempts: 0 };
  }

  async read(name: string, hops = 0): Promise<Entry> {
    const line = new Line(resolveOptions(this.#settings, { onError: ignore }));
    try {
      await line.open();
      if (!line.latest.offers(Capability.objects)) {
        const problem = `${this.label} is ${line.latest.product ?? "a broker"}, which has no objects to look up.`;
        throw new WaybillError("NOT_SUPPORTED", `${problem} To connect to it, add a factory with that URL.`);
      }
      return this.#entryOf(await new Question(line, name, hops).ask());
    } catch (cause) {
      const { code, message } = cause as WaybillError;
      if (!["CONNECTION_FAILED", "CONNECTION_LOST", "TIMEOUT"].includes(code)) throw cause;
      throw new WaybillError("DIRECTORY_UNAVAILABLE", message, { cause });
    } finally {
      await line.close();
    }
  }

  list(): Promise<never> {
    return this.change();
  }

  async change(): Promise<never> {
    const remedy = "An administrator lists and changes them with `waybill object --url`.";
    throw new WaybillError("NOT_SUPPORTED", `The objects of ${this.label} can only be looked up by name. ${remedy}`);
  }

  #entryOf(message: Buffer): Entry {
    const origin = `The broker ${this.label}`;
    try {
      const { value } = decodeValue(new Reader().reset(message)) as Described;
      const { name, type, readOnly, attributes } = JSON.parse(value as string);
      return { name: String(name), origin, fields: fieldsOf({ ...attributes, type, readOnly }, origin) };
    } catch (cause) {
      throw new WaybillError("PROTOCOL_VIOLATION", `${origin} answered with no object. Check its URL.`, { cause });
    }
  }
}

class Question extends KeptLink<Receiver> implements ReceiverHandler {
  readonly #name: string;
  readonly #hops: number;
  readonly #answer = new Deferred<Buffer>();
  #bytes = Buffer.alloc(0);

  constructor(line: Line, name: string, hops: number) {
    super(line);
    this.#name = name;
    this.#hops = hops;
  }

  ask(): Promise<Buffer> {
    this.restore();
    return within(this.line.settings.timeoutMs, this.#answer.promise);
  }

  protected attach(wire: Wire): Receiver {
    const link = wire.session.newReceiver(this.line.newName());
    const properties = new Map([[LinkProperty.hops, scalar("uint", this.#hops)]]);
    const source = { kind: "source", address: OBJECTS_PREFIX + this.#name } as const;
    link.attach({ source, target: { kind: "target" }, properties }, this);
    return link;
  }

  override onAttached(): void {
    this.link!.grant(1);
  }

  override onRefused(error: WaybillError): void {
    this.#answer.reject(error);
  }

  onPayload(bytes: Buffer, start: number, end: number, more: boolean): void {
    this.#bytes = Buffer.concat([this.#bytes, bytes.subarray(start, end)]).subarray(0, LONGEST_ANSWER);
    if (!more) this.#answer.resolve(this.#bytes);
  }

  onAborted(): void {}
}

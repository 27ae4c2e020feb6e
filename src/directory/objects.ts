// The objects that a program looks up. Neither kind can be changed: `with` gives a changed copy.

import { readFile } from "node:fs/promises";
import { resolve } from "node:path";
import { WaybillError } from "../base/errors.ts";
import { describeFileFailure } from "../base/files.ts";
import { quote } from "../base/text.ts";
import {
  type Connection,
  type ConnectOptions,
  type ConnectSettings,
  connect,
  type NamedDestination,
} from "../client/index.ts";
import { keyMeantBy } from "./attributes.ts";
import { type Attributes, type Definition, define, fieldsOf, withChanges } from "./definition.ts";
import { type Entry, type Field, invalidObject } from "./place.ts";

/** Who the program is and how it is told of events are its own business, even with a read-only factory. */
const PROGRAM_OPTIONS = [
  "user",
  "password",
  "cert",
  "key",
  "passphrase",
  "signal",
  "onError",
  "onDisconnect",
  "onReconnect",
];
type Certificates = Pick<ConnectSettings, "ca" | "cert" | "key">;

const USER_MARK = /^\$\{u\}/;

/** An override or a program may change anything about an object but what it is. */
export function changedEntry(entry: Entry, changes: readonly Field[]): Entry {
  const fixed = changes.find(({ key }) => ["type", "readonly", "lockclientid"].includes(keyMeantBy(key)));
  if (fixed) throw invalidObject(fixed.origin, `${quote(fixed.key)} cannot be overridden. Update the stored object.`);
  return withChanges(entry, changes);
}

abstract class AdministeredObject {
  /** The name that it was looked up by. */
  readonly lookupName: string;
  readonly description: string | undefined;
  readonly readOnly: boolean;
  readonly #entry: Entry;

  constructor(entry: Entry, { attributes, readOnly }: Definition) {
    this.#entry = entry;
    this.lookupName = entry.name;
    this.description = attributes.description as string | undefined;
    this.readOnly = readOnly;
  }

  protected entryWith(changes: Attributes): Entry {
    if (this.readOnly) throw this.refusal("It is read-only");
    return changedEntry(this.#entry, fieldsOf(changes, `Cannot change ${quote(this.lookupName)}`));
  }

  protected refusal(reason: string): WaybillError {
    const message = `Cannot change ${quote(this.lookupName)}. ${reason}. Ask its administrator to update it.`;
    return new WaybillError("OBJECT_READ_ONLY", message);
  }
}

/** The client takes it wherever it takes an address. */
export class Destination extends AdministeredObject implements NamedDestination {
  readonly kind: "queue" | "topic";
  /** Of the queue or topic in the broker. */
  readonly name: string;

  constructor(entry: Entry, definition = define(entry)) {
    super(entry, definition);
    this.kind = definition.type as "queue" | "topic";
    this.name = definition.attributes.name as string;
    Object.freeze(this);
  }

  with(changes: Attributes): Destination {
    return new Destination(this.entryWith(changes));
  }
}

export class ConnectionFactory extends AdministeredObject {
  readonly kind = "factory";
  // Private, so that logging the factory shows no password.
  readonly #attributes: Definition["attributes"];

  constructor(entry: Entry, definition = define(entry)) {
    super(entry, definition);
    this.#attributes = definition.attributes;
    Object.freeze(this);
  }

  /** A copy of its settings as the client names them, without those that `connect` reads from files. */
  get options(): ConnectSettings {
    const { description, lockClientId, passwordGroups, caFile, certFile, keyFile, ...settings } = structuredClone(
      this.#attributes,
    );
    const options: Record<string, unknown> = {};
    for (const [dotted, value] of Object.entries(settings)) {
      const [key, inner] = dotted.split(".") as [string, string?];
      options[key] = inner === undefined ? value : { ...(options[key] as object), [inner]: value };
    }
    return options;
  }

  with(changes: Attributes): ConnectionFactory {
    const changed = new ConnectionFactory(this.entryWith(changes));
    if (changed.#attributes.clientId !== this.#attributes.clientId) this.#requireOpenClientId();
    return changed;
  }

  /**
   * `given` outranks the factory's attributes. A read-only factory takes only a login, callbacks, a signal and,
   * if it has none, a client id. The connection can make sessions of every kind, XA included.
   */
  async connect(given: ConnectOptions = {}): Promise<Connection> {
    const own = Object.entries(given).filter(([, value]) => value !== undefined);
    const stored = this.options;
    for (const [key] of own) {
      if (key === "clientId") this.#requireOpenClientId();
      const isAllowed = PROGRAM_OPTIONS.includes(key) || (key === "clientId" && stored.clientId === undefined);
      if (this.readOnly && !isAllowed) throw this.refusal(`It is read-only, so ${quote(key)} cannot be given`);
    }
    return connect({
      ...stored,
      clientId: this.#clientIdFor(given.user ?? stored.user),
      ...Object.fromEntries(own),
      defaults: { ...stored.defaults, ...given.defaults },
      overrides: { ...stored.overrides, ...given.overrides },
      ...(await this.certificates(undefined, given)),
    });
  }

  /** The content of its `caFile`, `certFile` and `keyFile`, unless that is given. A relative path starts at `folder`. */
  async certificates(folder?: string, given: Certificates = {}): Promise<Certificates> {
    const read = (name: keyof Certificates) => given[name] ?? readPem(this.lookupName, this.#attributes, name, folder);
    return { ca: await read("ca"), cert: await read("cert"), key: await read("key") };
  }

  #requireOpenClientId(): void {
    if (this.#attributes.lockClientId) throw this.refusal("Its clientId is locked");
  }

  /** A leading `${u}` gives each user a client id of its own, spelled as Open MQ spells it. */
  #clientIdFor(user: string | undefined): string | undefined {
    return (this.#attributes.clientId as string | undefined)?.replace(USER_MARK, () => {
      if (user !== undefined) return `\${u:${user}}`;
      throw new WaybillError("USAGE", `The clientId of ${quote(this.lookupName)} depends on the user. Give one.`);
    });
  }
}

/** The content of the file that an object names as its `caFile`, `certFile` or `keyFile`. */
export async function readPem(object: string, attributes: Definition["attributes"], which: string, folder = "") {
  const path = attributes[`${which}File`] as string | undefined;
  try {
    return path === undefined ? undefined : await readFile(resolve(folder, path), "utf8");
  } catch (cause) {
    const problem = `Cannot read ${quote(path!)}, the ${which}File of ${quote(object)}`;
    throw new WaybillError("OBJECT_INVALID", `${problem}: ${describeFileFailure(cause)}. Check its path.`, { cause });
  }
}

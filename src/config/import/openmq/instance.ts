// The files of an Open MQ instance. Its properties remember whether they were read, so that the rest can be reported.

import { existsSync } from "node:fs";
import { basename, dirname, isAbsolute, join, resolve } from "node:path";
import { WaybillError } from "../../../base/errors.ts";
import { quote } from "../../../base/text.ts";
import { parseBoolean, parseSize } from "../../../base/units.ts";
import { pairsOf } from "../../../security/access-file.ts";
import { checkDecoded, isFile, readSourceText, sourceError } from "../source-file.ts";

export class Instance {
  readonly directory: string;
  readonly #path: string;
  readonly #properties = new Map<string, { value: string; line: number }>();
  readonly #read = new Set<string>();

  constructor(directory: string) {
    this.directory = resolve(directory);
    const path = this.find("props", "config.properties");
    if (path === undefined) {
      const isAbove = existsSync(join(directory, "instances"));
      const remedy = isAbove
        ? "Name one of the folders in its instances/"
        : "Name a folder such as var/instances/imqbroker";
      throw new WaybillError("INPUT_FAILED", `There is no props/config.properties in ${quote(directory)}. ${remedy}.`);
    }
    this.#path = path;
    for (const { key, value, line } of pairsOf(readSourceText(path))) {
      this.#properties.set(checkDecoded(key, path, line), { value, line });
    }
  }

  /** A file in its usual folder or, in a copy of just the files, beside the others. */
  find(folder: string, name: string): string | undefined {
    return [resolve(this.directory, folder, name), resolve(this.directory, basename(name))].find(isFile);
  }

  /** A file that two properties name. In a copy of an instance the folder may be gone, so `etc` is tried too. */
  fileNamedBy(folderKey: string, nameKey: string, usualName: string): { name: string; path: string | undefined } {
    const name = this.get(nameKey) ?? usualName;
    const folder = this.get(folderKey);
    return {
      name,
      path: (folder && this.find(folder, name)) || this.find("etc", isAbsolute(name) ? basename(name) : name),
    };
  }

  /** Undefined if it is missing or empty. */
  get(key: string): string | undefined {
    this.#read.add(key);
    const found = this.#properties.get(key);
    return found && (checkDecoded(this.#expand(found.value), this.#path, found.line) || undefined);
  }

  has(key: string): boolean {
    return Boolean(this.#properties.get(key)?.value);
  }

  flag(key: string): boolean | undefined {
    return this.#parsed(key, "true or false", parseBoolean);
  }

  number(key: string): number | undefined {
    return this.#parsed(key, "a whole number in plain digits", (text) =>
      /^[+-]?\d+$/.test(text) ? Number(text) : undefined,
    );
  }

  size(key: string): number | undefined {
    return this.#parsed(key, "a size such as 70m, or -1", (text) => (/^-1[bkm]?$/i.test(text) ? -1 : parseSize(text)));
  }

  choice<const Choice extends string>(key: string, ...choices: Choice[]): Choice | undefined {
    return this.#parsed(key, choices.join(" or "), (text) => choices.find((choice) => choice === text.toLowerCase()));
  }

  list(key: string): string[] | undefined {
    return this.get(key)?.match(/[^\s,]+/g) ?? undefined;
  }

  get keys(): string[] {
    return [...this.#properties.keys()];
  }

  get unread(): string[] {
    return this.keys.filter((key) => !this.#read.has(key));
  }

  #parsed<Value>(key: string, form: string, parse: (text: string) => Value | undefined): Value | undefined {
    const text = this.get(key);
    const value = text === undefined ? undefined : parse(text);
    if (text === undefined || value !== undefined) return value;
    throw sourceError(this.#path, this.#properties.get(key)!.line, `${key} is ${quote(text)}, but must be ${form}.`);
  }

  /** One level deep, so that no value can grow without end. */
  #expand(value: string): string {
    const builtIn = new Map([
      ["/", "/"],
      ["imq.instancename", basename(this.directory)],
      ["imq.instanceshome", dirname(this.directory)],
      ["imq.varhome", dirname(dirname(this.directory))],
    ]);
    let left = 16;
    return value.replace(/\$\{([^{}]*)\}/g, (whole, name: string) =>
      left-- > 0 ? (builtIn.get(name) ?? this.#properties.get(name)?.value ?? whole) : whole,
    );
  }
}

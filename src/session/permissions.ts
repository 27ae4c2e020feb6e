// The one check of what a session may do with a destination, when a link opens and again whenever rights change.

import { notAllowed, WaybillError } from "../base/errors.ts";
import type { Logger } from "../base/logger.ts";
import { coveringPatterns, isPattern, RESERVED_PREFIX } from "../base/name-pattern.ts";
import { quote } from "../base/text.ts";
import type { Address, Bar, DestinationKind, ShardClient } from "../router/shard.ts";
import type { Guest } from "../security/gate.ts";
import type { Rights } from "../security/rights.ts";
import { parseAddress } from "./address.ts";

const MOST_REMEMBERED_TARGETS = 256;
const LONGEST_REMEMBERED_TARGET = 1024;
const KINDS = ["queue", "topic"] as const;
const VERBS = { produce: "produce to", consume: "consume from", browse: "browse" } as const;

export type Use = keyof typeof VERBS;

export interface OpenLink {
  readonly use: Use;
  readonly name: string;
  readonly kind: DestinationKind;
  readonly owner: { onClosed(error: WaybillError): void };
}

interface Target {
  readonly kind: DestinationKind | undefined;
  readonly answer: Address | WaybillError;
  isLogged: boolean;
}

export class Permissions implements Guest {
  rights: Rights;
  readonly onExpelled: (error: WaybillError) => void;
  readonly #client: ShardClient;
  readonly #logger: Logger;
  readonly #links = new Set<OpenLink>();
  /** Spares a message that names its own address the reading and the rules. */
  #targets: Map<string, Target> | undefined;

  constructor(rights: Rights, client: ShardClient, logger: Logger, onExpelled: (error: WaybillError) => void) {
    this.rights = rights;
    this.onExpelled = onExpelled;
    this.#client = client;
    this.#logger = logger;
  }

  /** Only the shard knows what a bare name stands for and whether it is declared, so that much is left to it. */
  admit(address: Address | WaybillError, use: Use): Address | WaybillError {
    if (address instanceof WaybillError) return address;
    const kinds = address.kind === undefined ? KINDS : [address.kind];
    const bars = kinds.map((kind) => this.#bar(use, kind, address.name));
    if (bars.every((bar) => bar === undefined)) return address;
    if (bars.every((bar) => bar?.unlessDeclared === false)) return notAllowed(bars[0]!.explanation);
    return { ...address, barred: Object.fromEntries(kinds.map((kind, i) => [kind, bars[i]])) };
  }

  /** For an address that a message names. No link ends over a refusal, so it is logged here, once. */
  admitTarget(text: string, kind: DestinationKind | undefined): Address | WaybillError {
    const target = this.#target(text, kind);
    if (!target.isLogged) {
      target.isLogged = true;
      this.#ifRefused(target.answer, ({ message }) =>
        this.#logger.warn(
          { event: "client.refused", user: this.rights.user.name, reason: message },
          "A message was refused.",
        ),
      );
    }
    return target.answer;
  }

  /** Reports go out with the sender's rights, as they are now. Not even an administrator's reach the broker's own. */
  admitReplyTo(text: string, kind: DestinationKind | undefined): Address | WaybillError {
    const { answer } = this.#target(text, kind);
    if (answer instanceof WaybillError || !answer.name.startsWith(RESERVED_PREFIX)) return answer;
    return notAllowed(
      `Reports cannot go to ${quote(answer.name)}, which is the broker's own. Choose another reply-to.`,
    );
  }

  /** `admittedBy` are the rights of when the link was asked for, which may be out of date by now. */
  follow(link: OpenLink, admittedBy: Rights, start: () => void): void {
    this.#links.add(link);
    start();
    if (admittedBy !== this.rights) this.#review(link);
  }

  forget(link: OpenLink): void {
    this.#links.delete(link);
  }

  onRightsChanged(rights: Rights): void {
    this.rights = rights;
    this.#targets = undefined;
    for (const link of this.#links) this.#review(link);
  }

  #target(text: string, kind: DestinationKind | undefined): Target {
    const known = this.#targets?.get(text);
    if (known !== undefined && known.kind === kind) return known;
    const target = { kind, answer: this.admit(parseAddress(text, kind, false), "produce"), isLogged: false };
    if (this.#targets === undefined || this.#targets.size >= MOST_REMEMBERED_TARGETS) this.#targets = new Map();
    // An address too long to be valid is not worth its memory.
    if (text.length <= LONGEST_REMEMBERED_TARGET) this.#targets.set(text, target);
    return target;
  }

  #review(link: OpenLink): void {
    const { name, kind, use, owner } = link;
    this.#ifRefused(this.admit({ name, kind }, use), (error) => this.#links.delete(link) && owner.onClosed(error));
  }

  #ifRefused(answer: Address | WaybillError, react: (error: WaybillError) => void): void {
    if (answer instanceof WaybillError) react(answer);
    else if (answer.barred !== undefined) this.#client.checkBars(answer, (error) => error && react(error));
  }

  #bar(asked: Use, kind: DestinationKind, name: string): Bar | undefined {
    const { rights } = this;
    const use = asked === "browse" && kind === "topic" ? "consume" : asked;
    const mayUse = coveringPatterns(name).every((part) => rights.to(use, kind, part).allowed);
    if (mayUse && (isPattern(name) || rights.to("create", kind, name).allowed)) return undefined;
    const what = isPattern(name) ? `every topic that ${quote(name)} can match` : `the ${kind} ${quote(name)}`;
    let problem = `${VERBS[use]} ${what}. Ask for the right "${use}" in the access file`;
    if (mayUse) problem = `use ${what}, which is not declared. Have it declared, or ask for the right "create"`;
    else if (name.startsWith(RESERVED_PREFIX) && !rights.user.admin) {
      problem = `use ${quote(name)}: names that begin with "${RESERVED_PREFIX}" are for administrators`;
    }
    return { explanation: `${quote(rights.user.name)} may not ${problem}.`, unlessDeclared: mayUse };
  }
}

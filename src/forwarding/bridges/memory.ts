// What one bridge keeps in the journal. Each change is atomic with whatever else is done in the same turn.

import { hash } from "node:crypto";
import type { Entry, Ledger } from "../../router/ledger.ts";
import type { BridgeDefinition } from "./definition.ts";

/** Ten times the most that a source can have in doubt, since a source that crashes forgets some acceptances too. */
const IDS_REMEMBERED = 20_000;
const IDS_PER_PAGE = 64;
const PAGES = Math.ceil(IDS_REMEMBERED / IDS_PER_PAGE) + 1;
const DIGEST_LENGTH = 22;

/** Its shape is part of the store's format. */
export interface Stored {
  /** What other brokers know it by. */
  readonly id: string;
  /** Of one that an operator has added. */
  definition?: BridgeDefinition | undefined;
  /** An operator's word, which outranks the definition's. */
  paused?: boolean | undefined;
  /** The source's prepared transactions whose messages are here, and which it may not have been told to commit. */
  committed: string[];
}

/** A note that is read as its batch is sealed. */
function noteOf(value: unknown): { readonly text: string } {
  return {
    get text() {
      return JSON.stringify(value);
    },
  };
}

export class Memory {
  readonly stored: Stored;
  readonly #ledger: Ledger;
  readonly #name: string;
  readonly #entry: Entry;
  #seen: SeenIds | undefined;

  static namesIn(ledger: Ledger): string[] {
    return ledger.takeAll().flatMap(({ name }) => (name.includes("|") ? [] : [name]));
  }

  constructor(ledger: Ledger, name: string, uniqueName: () => string) {
    const found = ledger.take(name);
    this.stored = found ? JSON.parse(found.note.text) : { id: `${name}-${uniqueName().slice(0, 12)}`, committed: [] };
    this.#ledger = ledger;
    this.#name = name;
    this.#entry = Object.assign(found ?? ledger.add(name, noteOf(0)), { note: noteOf(this.stored) });
    if (!found) this.save();
  }

  get seen(): SeenIds {
    this.#seen ??= new SeenIds(this.#ledger, this.#name);
    return this.#seen;
  }

  save(): void {
    this.#ledger.save(this.#entry);
  }

  erase(): void {
    for (const entry of [this.#entry, ...pagesOf(this.#ledger, this.#name)]) this.#ledger.erase(entry);
  }
}

interface Page {
  readonly number: number;
  readonly digests: string[];
}

/** The ids of the latest messages, however long ago they came: a ring of pages, of which only the newest changes. */
export class SeenIds {
  readonly #ledger: Ledger;
  readonly #name: string;
  readonly #digests = new Set<string>();
  #page: Page = { number: -1, digests: [] };
  #entry: Entry | undefined;

  static digestOf(id: Uint8Array): string {
    return hash("sha256", id, "base64url").slice(0, DIGEST_LENGTH);
  }

  constructor(ledger: Ledger, name: string) {
    this.#ledger = ledger;
    this.#name = name;
    for (const entry of pagesOf(ledger, name)) {
      const page: Page = JSON.parse(entry.note.text);
      for (const digest of page.digests) this.#digests.add(digest);
      if (page.number > this.#page.number) this.#turnTo(page, entry);
    }
  }

  has(digest: string): boolean {
    return this.#digests.has(digest);
  }

  add(digest: string): void {
    if (this.#entry === undefined || this.#page.digests.length === IDS_PER_PAGE) this.#beginPage();
    this.#page.digests.push(digest);
    this.#digests.add(digest);
    this.#ledger.save(this.#entry!);
  }

  #beginPage(): void {
    const number = this.#page.number + 1;
    const key = pageKey(this.#name, number % PAGES);
    const oldest = this.#ledger.take(key);
    if (oldest) for (const digest of (JSON.parse(oldest.note.text) as Page).digests) this.#digests.delete(digest);
    this.#turnTo({ number, digests: [] }, oldest ?? this.#ledger.add(key, noteOf(0)));
  }

  #turnTo(page: Page, entry: Entry): void {
    this.#page = page;
    this.#entry = Object.assign(entry, { note: noteOf(page) });
  }
}

function pageKey(name: string, place: number): string {
  return `${name}|${place}`;
}

function pagesOf(ledger: Ledger, name: string): Entry[] {
  return Array.from({ length: PAGES }, (_, place) => ledger.take(pageKey(name, place)) ?? []).flat();
}

// What a consumer's get options ask of the messages that it is given, and what it took under them.

import type { GetOption } from "../shard.ts";

/** Those that ask the same share an object. */
export interface GetMode {
  readonly joins: boolean;
  readonly allSegments: boolean;
  readonly allMessages: boolean;
  readonly logicalOrder: boolean;
}

/** One delivery under get options. A prepared transaction stores it, so this shape is part of the store's format. */
export interface Taking {
  readonly mode: GetMode;
  /** Every row that it stands for, the one that gives it its head first. */
  readonly sequences: readonly number[];
  /** Set if those were joined: into all of their message, or into one run of it. */
  readonly joined?: "whole" | "run" | undefined;
}

const modes = new Map<string, GetMode>();

/** Undefined if there are no options. */
export function modeOf(options: readonly GetOption[]): GetMode | undefined {
  if (options.length === 0) return undefined;
  const joins = options.includes("complete");
  const allMessages = options.includes("all-messages");
  const allSegments = joins || allMessages || options.includes("all-segments");
  const mode = { joins, allSegments, allMessages, logicalOrder: options.includes("logical-order") };
  const name = JSON.stringify(mode);
  if (!modes.has(name)) modes.set(name, mode);
  return modes.get(name);
}

/** Under such a mode, a plain group-id is enough to make a group that can be incomplete. */
export function speaksOfGroups(mode: GetMode | undefined): boolean {
  return mode !== undefined && (mode.allMessages || mode.logicalOrder);
}

/** Under such a mode, a consumer may well need several deliveries before it can settle any. */
export function givesParts(mode: GetMode | undefined): boolean {
  return mode !== undefined && (!mode.joins || speaksOfGroups(mode));
}

// What a broker tells its clients of its own objects.
// Invariant: a password goes only to the groups that its object names, and only where nobody else can read it.

import { messageOf, WaybillError } from "../base/errors.ts";
import type { Logger } from "../base/logger.ts";
import { quote } from "../base/text.ts";
import type { ObjectRequest } from "../protocols/service.ts";
import { folded } from "../security/authenticator.ts";
import { define } from "./definition.ts";
import { FilePlace } from "./file-place.ts";
import { resolveName } from "./foreign.ts";
import { objectsFileIn } from "./place.ts";

/** Resolves to the object as JSON. `directory` is the broker's data directory. */
export async function publishedObject(directory: string | undefined, logger: Logger, request: ObjectRequest) {
  const { name, hops, user, isPrivate } = request;
  try {
    if (directory === undefined) throw new WaybillError("NOT_FOUND", "A broker in memory has no objects.");
    const { attributes, ...definition } = define(
      await resolveName(new FilePlace(objectsFileIn(directory)), name, hops),
    );
    const { password, passwordGroups = [], ...open } = attributes;
    const trusted = (passwordGroups as string[]).map(folded);
    const mayKnow = isPrivate && user.groups.some((group) => trusted.includes(folded(group)));
    return JSON.stringify({ ...definition, attributes: mayKnow ? { ...open, password } : open });
  } catch (error) {
    const code = error instanceof WaybillError ? error.code : "DIRECTORY_UNAVAILABLE";
    if (code === "NOT_SUPPORTED" || code === "LIMIT_EXCEEDED") throw error;
    // The reason tells of the broker's files and of the logins of its foreign servers.
    if (user.admin) throw new WaybillError(code, messageOf(error));
    if (code === "NOT_FOUND") throw new WaybillError(code, `The broker has no object ${quote(name)}. Check the name.`);
    logger.warn(
      { event: "client.lookup-failed", object: name, user: user.name, reason: messageOf(error) },
      "An object could not be looked up.",
    );
    throw new WaybillError("DIRECTORY_UNAVAILABLE", `The broker cannot look up ${quote(name)}. Its log says why.`);
  }
}

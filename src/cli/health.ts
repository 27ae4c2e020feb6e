// `waybill health`: succeeds if the broker is ready for clients. It is the container's health check.

import type { Command } from "commander";
import { READY_PATH } from "../monitoring/health.ts";
import type { CommonOptions } from "./common-options.ts";
import { addAdminOptions, findAdmin } from "./find-admin.ts";
import { answer } from "./output.ts";

export function addHealthCommand(program: Command): void {
  addAdminOptions(program.command("health").description("succeed if the broker is ready for clients")).action(health);
}

async function health(options: CommonOptions): Promise<void> {
  const { requestAdmin } = await import("./admin-client.ts");
  (await requestAdmin(await findAdmin(options), READY_PATH)).resume();
  await answer(options, { status: "ready" }, ["The broker is ready."]);
}

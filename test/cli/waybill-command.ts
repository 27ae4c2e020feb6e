// Runs the built `waybill` command as a user would.

import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { once } from "node:events";
import { buffer } from "node:stream/consumers";
import { expect, onTestFinished } from "vitest";
import { type BrokerProcess, startBrokerProcess, waybillCommand } from "../support/broker-process.ts";
import { testDirectory } from "../support/test-directory.ts";

export interface CommandOptions {
  readonly input?: string | Uint8Array;
  /** Leaves standard input for the test to write and end. */
  readonly keepsInputOpen?: boolean;
  readonly env?: NodeJS.ProcessEnv;
  /** By default an empty directory, so that no command finds a developer's own ./data. */
  readonly cwd?: string;
  /** Node's arguments up to the subcommand. */
  readonly launch?: readonly string[];
}

export interface Outcome {
  readonly code: number | null;
  readonly stdout: string;
  readonly stdoutBytes: Buffer;
  readonly stderr: string;
}

/** The process is killed when the test ends, if it is still there. */
export function spawnWaybill(args: readonly string[], options: CommandOptions = {}): ChildProcessWithoutNullStreams {
  const { cwd = testDirectory(), env, input, launch = [waybillCommand] } = options;
  const child = spawn(process.execPath, [...launch, ...args], { cwd, env: { PATH: process.env.PATH, ...env } });
  onTestFinished(() => void child.kill("SIGKILL"));
  // A command that fails early does not read its input.
  child.stdin.on("error", () => {});
  if (!options.keepsInputOpen) child.stdin.end(input);
  return child;
}

export async function waybill(args: readonly string[], options: CommandOptions = {}): Promise<Outcome> {
  const child = spawnWaybill(args, options);
  const [stdoutBytes, stderr, [code]] = await Promise.all([
    buffer(child.stdout),
    buffer(child.stderr),
    once(child, "close"),
  ]);
  return { code, stdout: stdoutBytes.toString(), stdoutBytes, stderr: stderr.toString() };
}

/** Runs a command that must succeed, and gives its standard output. */
export async function outputOf(args: readonly string[], options: CommandOptions = {}): Promise<string> {
  const { code, stdout, stderr } = await waybill(args, options);
  expect({ code, stderr }).toEqual({ code: 0, stderr: "" });
  return stdout;
}

/** Standard output up to and including the first chunk that holds `text`. */
export function outputUntil(child: ChildProcessWithoutNullStreams, text: string): Promise<string> {
  return new Promise((resolve, reject) => {
    let output = "";
    child.stdout.setEncoding("utf8").on("data", (chunk: string) => {
      output += chunk;
      if (output.includes(text)) resolve(output);
    });
    child.on("close", () => reject(new Error(`The command ended without writing "${text}". It wrote: ${output}`)));
  });
}

export function expectOneLineFailure(outcome: Outcome, code: number, causeAndRemedy: RegExp): void {
  expect(outcome.stderr).toMatch(/^waybill: \P{Cc}+\n$/u);
  expect(outcome.stderr).toMatch(causeAndRemedy);
  expect(outcome.code).toBe(code);
}

export async function runningBroker(
  dataDir = testDirectory(),
  settings: Record<string, string> = {},
): Promise<BrokerProcess> {
  const broker = await startBrokerProcess({ dataDir, settings });
  onTestFinished(async () => void (await broker.kill()));
  return broker;
}

// The stock clients that run as programs of their own. Each finds the broker through AMQP_PORT, AMQP_USER and
// AMQP_PASSWORD, and takes the same arguments:
//
//   send|receive  body|encoded  queue|topic  ADDRESS  FILE...
//
// One file is one message. A receiver prints "attached" once its link is, and ends when it has filled every file.

import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { buildMavenProject, buildProtonProgram } from "../../support/tools/build.ts";
import { Child, run } from "../../support/tools/child.ts";
import { QUICK_JVM } from "../../support/tools/java.ts";
import { projectRoot, scratchDirectory } from "../../support/tools/paths.ts";
import { ensureInstalled, PROTON_PYTHON, SYSTEM_PYTHON } from "../../support/tools/system-packages.ts";
import type { Client, Login, Node } from "./client.ts";

export const PROTON_DIRECTORY = join(projectRoot, "test", "interop", "proton");
export const JMS_PROJECT = join(projectRoot, "test", "interop", "jms");

const TIMEOUT_MS = 60_000;

export function loginEnvironment({ ports, user, password }: Login): NodeJS.ProcessEnv {
  return { AMQP_PORT: String(ports.amqp), AMQP_USER: user, AMQP_PASSWORD: password };
}

export const protonC = programClient("Proton C", async () => [
  await buildProtonProgram(join(PROTON_DIRECTORY, "proton-client.c")),
]);

export const protonPython = programClient("Proton Python", async () => {
  await ensureInstalled(PROTON_PYTHON);
  return [SYSTEM_PYTHON, join(PROTON_DIRECTORY, "client.py")];
});

/** Bodies only: JMS gives no access to encoded messages. */
export const qpidJms = programClient("Qpid JMS", async () => ["java", ...(await javaArguments("Client"))]);

/** Has Qpid JMS receive messages from one queue and send each on, decoded and encoded again, to another. */
export async function forwardThroughJms(login: Login, from: Node, to: Node, count: number): Promise<void> {
  const args = [...(await javaArguments("Forwarder")), from.address, to.address, String(count)];
  await run("java", args, { env: loginEnvironment(login), timeoutMs: TIMEOUT_MS });
}

export async function javaArguments(mainClass: string): Promise<string[]> {
  return [...QUICK_JVM, "-cp", await buildMavenProject(JMS_PROJECT), `waybill.interop.${mainClass}`];
}

type CommandLine = [command: string, ...args: string[]];

function programClient(name: string, prepare: () => Promise<CommandLine>): Client & { install(): Promise<unknown> } {
  let prepared: Promise<CommandLine> | undefined;
  const install = () => {
    prepared ??= prepare();
    return prepared;
  };
  const start = async (login: Login, ...args: string[]) => {
    const [command, ...leading] = await install();
    return new Child(command, [...leading, ...args], { env: loginEnvironment(login) });
  };
  const succeed = async (child: Child) => {
    if ((await child.finish(TIMEOUT_MS)).code !== 0) throw child.failure(`failed as ${name}`);
  };
  return {
    name,
    install,
    async send(login, { kind, address }, form, messages) {
      using directory = scratchDirectory("sent");
      const files = messages.map((message, index) => {
        const file = join(directory.path, String(index));
        writeFileSync(file, message);
        return file;
      });
      await succeed(await start(login, "send", form, kind, address, ...files));
    },
    async receive(login, { kind, address }, form, count) {
      const directory = scratchDirectory("received");
      const files = Array.from({ length: count }, (_, index) => join(directory.path, String(index)));
      const child = await start(login, "receive", form, kind, address, ...files);
      await child.until("attach", () => child.stdout.includes("attached"));
      const messages = succeed(child).then(() => files.map((file) => readFileSync(file)));
      return { messages: messages.finally(directory[Symbol.dispose]) };
    },
  };
}

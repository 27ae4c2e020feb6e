// Runs Open MQ's own `imqcmd`.

import { writeFileSync } from "node:fs";
import { join } from "node:path";
import type { OpenMq } from "../../support/peers/openmq.ts";
import { testDirectory } from "../../support/test-directory.ts";
import { Child } from "../../support/tools/child.ts";
import { QUICK_JVM } from "../../support/tools/java.ts";

/** The function that it gives takes a command's words, and resolves to its exit code and all that it printed. */
export function imqcmdFor({ home }: OpenMq, port: number, user = "admin", password = user) {
  const passfile = join(testDirectory(), "passfile");
  writeFileSync(passfile, `imq.imqcmd.password=${password}\n`);
  const program = ["-cp", join(home, "lib", "imqadmin.jar"), "com.sun.messaging.jmq.admin.apps.broker.BrokerCmd"];
  const login = ["-b", `127.0.0.1:${port}`, "-u", user, "-passfile", passfile, "-f"];
  return async (words: string) => {
    const child = new Child("java", [...QUICK_JVM, ...program, ...words.split(" "), ...login]);
    const { code } = await child.exited;
    return { code, output: child.output.replace(/^Warning \[A2016\].*\n\n/m, "").replaceAll(`${port}`, "PORT") };
  };
}

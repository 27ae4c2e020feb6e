// Finds the compilers and clients that tests need, and installs the missing ones from Debian's or Ubuntu's packages.

import { spawnSync } from "node:child_process";
import { run } from "./child.ts";
import { inTurn } from "./turns.ts";

export interface SystemTool {
  name: string;
  /** A command that succeeds only when the tool is usable. */
  check: readonly [string, ...string[]];
  packages: readonly string[];
}

/** Debian's packages serve its own interpreter, which need not be the first `python3` on PATH. */
export const SYSTEM_PYTHON = "/usr/bin/python3";

export const PROTON_C: SystemTool = {
  name: "a C compiler with Qpid Proton's headers",
  check: ["cc", "-fsyntax-only", "-include", "proton/connection_driver.h", "-xc", "/dev/null"],
  packages: ["gcc", "libc6-dev", "libqpid-proton11-dev"],
};
export const PROTON_PYTHON: SystemTool = {
  name: "Qpid Proton for Python",
  check: [SYSTEM_PYTHON, "-c", "import proton"],
  packages: ["python3-qpid-proton"],
};
export const PYTHON_BUILD: SystemTool = {
  name: "what pip needs to compile a package",
  check: ["sh", "-c", `${SYSTEM_PYTHON} -c 'import ensurepip' && cc --version && ${SYSTEM_PYTHON}-config --includes`],
  packages: ["gcc", "python3-dev", "python3-venv"],
};
export const JDK: SystemTool = {
  name: "a JDK, 17 or later",
  check: ["javac", "--release", "17", "-version"],
  packages: ["default-jdk-headless"],
};
export const MAVEN: SystemTool = { name: "Maven", check: ["mvn", "--version"], packages: ["maven"] };
export const SLAPD: SystemTool = { name: "OpenLDAP", check: ["/usr/sbin/slapd", "-VV"], packages: ["slapd"] };
export const CHROMIUM: SystemTool = { name: "Chromium", check: ["chromium", "--version"], packages: ["chromium"] };
export const CURL: SystemTool = { name: "curl", check: ["curl", "--version"], packages: ["curl"] };
export const STOMP_PYTHON: SystemTool = {
  name: "stomp.py",
  check: [SYSTEM_PYTHON, "-c", "import stomp"],
  packages: ["python3-stomp"],
};
export const POSTGRESQL: SystemTool = {
  name: "PostgreSQL",
  check: ["sh", "-c", "ls /usr/lib/postgresql/*/bin/initdb"],
  packages: ["postgresql"],
};
export const PROMTOOL: SystemTool = { name: "promtool", check: ["promtool", "--version"], packages: ["prometheus"] };
export const SYSTEMD: SystemTool = {
  name: "systemd's tools and Python",
  check: ["sh", "-c", `systemd-analyze --version && ${SYSTEM_PYTHON} --version`],
  packages: ["systemd", "python3"],
};
export const LIBAIO: SystemTool = {
  name: "libaio",
  check: ["sh", "-c", "/sbin/ldconfig -p | grep -q libaio.so"],
  // The library's own package has a different name in each release; this one depends on it in all of them.
  packages: ["libaio-dev"],
};

export function succeeds(command: string, ...args: string[]): boolean {
  return spawnSync(command, args, { stdio: "ignore" }).status === 0;
}

const found = new Set<SystemTool>();

export async function ensureInstalled(tool: SystemTool): Promise<void> {
  if (found.has(tool)) return;
  // A tool that another test is installing can pass its check before it is whole, so the check takes its turn too.
  await inTurn("apt", () => installIfMissing(tool));
  found.add(tool);
}

async function installIfMissing(tool: SystemTool): Promise<void> {
  if (succeeds(...tool.check)) return;
  const remedy = `Install ${tool.name} (on Debian or Ubuntu: sudo apt-get install ${tool.packages.join(" ")}).`;
  console.error(`Installing ${tool.name} with apt-get`);
  try {
    await aptGet("update");
    await aptGet("install", "--yes", "--no-install-recommends", ...tool.packages);
  } catch (cause) {
    throw new Error(`apt-get could not install a missing tool. ${remedy}`, { cause });
  }
  if (!succeeds(...tool.check)) throw new Error(`\`${tool.check.join(" ")}\` still fails after apt-get. ${remedy}`);
}

function aptGet(...args: string[]): Promise<string> {
  const command = ["DEBIAN_FRONTEND=noninteractive", "apt-get", "-o", "DPkg::Lock::Timeout=120", ...args];
  return process.getuid?.() === 0 ? run("env", command) : run("sudo", ["env", ...command]);
}

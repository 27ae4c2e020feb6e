// A real file system of a few megabytes. It is mounted in a namespace of its own, which needs no root and cannot
// outlive the process that holds it, and it is reached through that process's root.

import { appendFileSync, mkdirSync, realpathSync, rmSync, statfsSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Child, run } from "../../../support/tools/child.ts";
import { scratchDirectory } from "../../../support/tools/paths.ts";

const IS_ROOT = process.getuid?.() === 0;

export class SmallDisk implements AsyncDisposable {
  path = "";
  readonly #scratch = scratchDirectory("small-disk");
  // A symbolic link on the way would lead back out of the namespace.
  readonly #mountPoint = join(realpathSync(this.#scratch.path), "mount");
  #holder!: Child;

  /** Only root can mount ext4. */
  async mount(kind: "tmpfs" | "ext4", bytes: number): Promise<void> {
    mkdirSync(this.#mountPoint);
    const image = join(this.#scratch.path, "image");
    if (kind === "ext4") {
      writeFileSync(image, "");
      truncateSync(image, bytes);
      await run("/sbin/mkfs.ext4", ["-q", "-m", "0", "-b", "4096", image]);
    }
    const source = kind === "ext4" ? ["-o", "loop", image] : ["-t", "tmpfs", "-o", `size=${bytes}`, "tmpfs"];
    const script = 'mount "$@" && echo mounted && exec sleep 1800';
    this.#holder = new Child("unshare", [
      IS_ROOT ? "-m" : "-Urm",
      "sh",
      "-c",
      script,
      "sh",
      ...source,
      this.#mountPoint,
    ]);
    await this.#holder.until("mount a file system", () => this.#holder.stdout.includes("mounted"));
    const path = `/proc/${this.#holder.pid}/root${this.#mountPoint}`;
    const { blocks, bsize } = statfsSync(path);
    if (blocks * bsize > bytes) throw new Error(`${path} is not the small file system, and must not be filled.`);
    this.path = path;
  }

  get freeBytes(): number {
    const { bavail, bsize } = statfsSync(this.path);
    return bavail * bsize;
  }

  /** As another program would, until that much is left. */
  fill(leftBytes = 0): void {
    if (this.freeBytes === 0) return;
    for (const step of [2 ** 20, 4096]) {
      try {
        while (leftBytes === 0 || this.freeBytes - step >= leftBytes) {
          appendFileSync(join(this.path, "ballast"), Buffer.alloc(step), { flush: true });
        }
      } catch (error) {
        if (error.code !== "ENOSPC") throw error;
      }
    }
  }

  free(): void {
    rmSync(join(this.path, "ballast"), { force: true });
  }

  async remount(mode: "ro" | "rw"): Promise<void> {
    const entry = ["-t", String(this.#holder.pid), "-m", ...(IS_ROOT ? [] : ["-U", "--preserve-credentials"])];
    await run("nsenter", [...entry, "mount", "-o", `remount,bind,${mode}`, this.#mountPoint]);
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await this.#holder?.kill();
    this.#scratch[Symbol.dispose]();
  }
}

// A rolldown plugin that puts the licences of the packages in a bundle beside it.

import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";

const PACKAGE = /^.*node_modules[\\/]((?:@[^\\/]+[\\/])?[^\\/]+)/;

function licenceIn(folder) {
  const file = readdirSync(folder).find((name) => /^licen[cs]e/i.test(name));
  if (file === undefined) throw new Error(`${folder} has no licence file. Keep that package out of the bundle.`);
  return readFileSync(join(folder, file), "utf8");
}

export const licences = {
  name: "licences",
  generateBundle(_, files) {
    const found = Object.values(files).flatMap(({ moduleIds = [] }) => moduleIds.map((id) => PACKAGE.exec(id)));
    const folders = new Map(found.filter(Boolean).map(([folder, name]) => [name, folder]));
    const source = [...folders].map(([name, folder]) => `${name}\n\n${licenceIn(folder)}`).join("\n\n");
    this.emitFile({ type: "asset", fileName: "licences.txt", source });
  },
};

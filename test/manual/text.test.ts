// What can be checked of every page without running it. test/system/manual/ runs them.

import { existsSync, writeFileSync } from "node:fs";
import { join, posix } from "node:path";
import { describe, expect, test } from "vitest";
import { parse } from "yaml";
import { loadSettings } from "../../src/config/load-settings.ts";
import { knownKeys } from "../../src/config/settings.ts";
import { openDirectory } from "../../src/directory/index.ts";
import { compileSelector } from "../../src/selector/selector.ts";
import { testDirectory } from "../support/test-directory.ts";
import { projectRoot } from "../support/tools/paths.ts";
import { mistakesIn } from "./grammar.ts";
import { pages, readPage } from "./pages.ts";
import { plans } from "./plans.ts";
import { linesMissing } from "./shown-output.ts";
import { entryFor, planOf, treatmentOf } from "./treatment.ts";

const keys = new Set(knownKeys.map(({ key }) => key));

async function checkYaml(text: string): Promise<unknown> {
  const directory = testDirectory();
  const file = join(directory, "block.yaml");
  writeFileSync(file, text);
  const holdsObjects = Object.values(parse(text)).every((value) => value.type);
  return holdsObjects ? openDirectory(file).list() : loadSettings({ directory, file });
}

const PARSERS = {
  yaml: checkYaml,
  json: (text: string) => text.split("\n").map((line) => JSON.parse(line)),
  selector: compileSelector,
};

function resolves(from: string, link: string): boolean {
  const [file, anchor] = link.split("#");
  const path = file === "" ? from : posix.join(posix.dirname(from), file);
  if (anchor === undefined) return existsSync(join(projectRoot, path));
  return pages.some((page) => page.path === path && page.anchors.includes(anchor));
}

describe.each(pages.map((page) => [page.path, page] as const))("%s", (path, { steps, mentions, links }) => {
  const plan = planOf(path);

  test("its links lead to files and headings that exist", () => {
    expect(links.filter((link) => !/^https?:/.test(link) && !resolves(path, link))).toEqual([]);
  });

  test("each block is run, checked, or listed with a reason in test/manual/plans.ts", () => {
    expect(steps.filter((step) => !treatmentOf(step, plan)).map(({ text }) => text)).toEqual([]);
    const named = [plan.notRun, plan.saved, plan.before, plan.exitCodes].flatMap((list) => Object.keys(list ?? {}));
    expect(named.filter((part) => !steps.some((step) => entryFor(step, { [part]: true })))).toEqual([]);
  });

  test("its commands fit the grammar, and the settings that it names exist", async () => {
    const synopses = steps.filter((step) => treatmentOf(step, plan) === "synopsis");
    const inProse = [...mentions, ...synopses.flatMap(({ text }) => text.replace(/\n +/g, " ").split("\n"))];
    // Exit code 2 is bad usage, which a page may show on purpose.
    const commands = steps.filter((step) => step.language === "sh" && entryFor(step, plan.exitCodes) !== 2);
    const mistakes = await Promise.all([
      ...commands.map(({ text }) => mistakesIn(text, true)),
      ...inProse.map((text) => mistakesIn(text, false)),
    ]);
    expect(mistakes.flat()).toEqual([]);
    const settings = mentions.filter((text) => /^[a-z]\w*(\.[a-z]\w*)+$/.test(text) && keys.has(text.split(".")[0]));
    expect(settings.filter((key) => !keys.has(key) && !/\.(log|json|ts|md)$/.test(key))).toEqual([]);
  });

  test.each(steps.filter((step) => step.language in PARSERS && treatmentOf(step, plan) !== "listed"))(
    "its $language block %$ is valid",
    ({ language, text }) => PARSERS[language](text),
  );
});

test("the README leads to every page of the manual, and every plan has its page", () => {
  const { links } = pages.find(({ path }) => path === "README.md")!;
  const manual = pages.flatMap(({ path }) => (path.startsWith("docs/") ? path : []));
  expect(manual.filter((path) => !links.includes(path))).toEqual([]);
  expect(pages.map(({ path }) => path)).toEqual(expect.arrayContaining(Object.keys(plans)));
});

describe("the checks themselves", () => {
  test.each([
    ["waybill queue lst", 'no command "lst"'],
    ["sudo -u waybill waybill user add ana --root", "no option --root"],
    ["echo x | node bin/waybill.js send", "an argument is missing"],
    ["waybill why a b > out", "too many arguments"],
    ["waybill start --set log.lvl=debug", "no setting log.lvl"],
  ])("find the mistake in `%s`", async (line, mistake) => {
    expect(await mistakesIn(line, true)).toEqual([expect.stringContaining(mistake)]);
  });

  test("find a wrong verb in a table, an unknown program, and a line that was not printed", async () => {
    const page = readPage("", "| `waybill bridge` |\n|---|\n| `halt NAME` |\n\n```sh\nsystemctl stop waybill\n```");
    expect((await Promise.all(page.mentions.map((text) => mistakesIn(text, false)))).flat()).toHaveLength(1);
    expect(page.steps.map((step) => treatmentOf(step, {}))).toEqual([undefined]);
    expect(linesMissing("Sent ... at :5672.\nGot 2.", "Sent it at :40001.\nGot 3.")).toEqual(["Got 2."]);
  });

  test("refuse a setting or an attribute that does not exist", async () => {
    await expect(checkYaml("log: { lvl: debug }")).rejects.toThrow("no setting");
    await expect(checkYaml("orders: { type: queue, nam: x }")).rejects.toThrow("nam");
  });
});

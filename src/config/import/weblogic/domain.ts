// The files of one WebLogic domain: its modules and, if `config.xml` is among them, where their resources run.

import { basename, dirname, resolve, sep } from "node:path";
import { quote } from "../../../base/text.ts";
import type { Findings } from "../findings.ts";
import { isFile } from "../source-file.ts";
import { type Element, readXml } from "./xml.ts";

export class Module {
  readonly name: string;
  readonly root: Element;
  /** Its `jms-system-resource` in `config.xml`. */
  readonly resource: Element | undefined;
  readonly #byName = new Map<string, Map<string, Element>>();

  constructor(root: Element, resource: Element | undefined) {
    this.root = root;
    this.resource = resource;
    this.name = resource?.name ?? basename(root.path).replace(/(-jms)?\.xml$/i, "");
  }

  /** The element that `from` names in `at`, as a queue names its template. */
  referred(from: Element, at: string, ...tags: string[]): Element | undefined {
    const name = from.get(at);
    if (name === undefined) return undefined;
    const found = this.find(name, ...tags);
    if (found) return found;
    throw from.error(`there is no <${tags[0]}> named ${quote(name)} in this module. Check the name in <${at}>.`);
  }

  find(name: string, ...tags: string[]): Element | undefined {
    const key = tags.join();
    if (!this.#byName.has(key)) this.#byName.set(key, new Map(this.root.all(...tags).map((one) => [one.name, one])));
    return this.#byName.get(key)!.get(name);
  }
}

export class Domain {
  readonly modules: Module[] = [];
  readonly config: Element | undefined;
  readonly #findings: Findings;
  readonly #named = new Map<string, Map<string, Element>>();

  constructor(paths: readonly string[], findings: Findings) {
    this.#findings = findings;
    const roots = [...new Set(paths.map((path) => resolve(path)))].map(readXml);
    const stranger = roots.find(({ tag }) => tag !== "domain" && tag !== "weblogic-jms");
    if (stranger) throw stranger.error(`this holds <${stranger.tag}>. Name a *-jms.xml file or config.xml.`);
    const [config, another] = roots.filter(({ tag }) => tag === "domain");
    if (another) throw another.error("this is a second config.xml. Import one domain at a time.");
    this.config = config;
    const given = new Set(roots.filter((root) => root !== config));
    for (const resource of config?.all("jms-system-resource", "jms-interop-module") ?? []) {
      const root = this.#rootOf(resource, given);
      given.delete(root!);
      if (root) this.modules.push(new Module(root, resource));
    }
    for (const root of given) this.modules.push(new Module(root, undefined));
  }

  /** The JMS servers or SAF agents that a resource is on. Empty if the files do not say. */
  hostsOf(module: Module, element: Element, tag: "jms-server" | "saf-agent"): Element[] {
    const subject = `${module.name}: ${element.label}`;
    const name = element.get("sub-deployment-name");
    const risk = "which risks losing messages in WebLogic. Check that it holds none that you miss";
    if (element.flag("default-targeting-enabled")) {
      this.#findings.add("warnings", subject, `It used default targeting, ${risk}.`);
    }
    const deployments = module.resource?.all("sub-deployment") ?? [];
    const deployment = deployments.find((one) => one.name === (name ?? element.name));
    const targets = (deployment ?? module.resource)?.list("target") ?? [];
    const hosts = targets.flatMap((target) => this.#find(tag, target) ?? []);
    if (deployment && hosts.length < targets.length) {
      this.#findings.add("warnings", subject, `It was targeted at a server or cluster and not a ${tag}, ${risk}.`);
    }
    if (module.resource && name !== undefined && !deployment) {
      this.#findings.add("warnings", subject, `config.xml has no sub-deployment ${name}, so it may not be in use.`);
    }
    return deployment ? hosts : [];
  }

  /** The server that a JMS server prefers. Undefined for one that runs on a whole cluster. */
  serverOf(jmsServer: Element): string | undefined {
    const [target = ""] = jmsServer.list("target");
    return this.#find("migratable-target", target)?.get("user-preferred-server") ?? this.#find("server", target)?.name;
  }

  /** Whether these are all the servers of one cluster. */
  isWholeCluster(servers: readonly string[]): boolean {
    const cluster = this.#find("server", servers[0]!)?.get("cluster");
    const members = this.config!.all("server").filter((server) => cluster && server.get("cluster") === cluster);
    return members.length === new Set(servers).size && members.every(({ name }) => servers.includes(name));
  }

  #find(tag: string, name: string): Element | undefined {
    if (!this.#named.has(tag)) this.#named.set(tag, new Map(this.config?.all(tag).map((one) => [one.name, one])));
    return this.#named.get(tag)!.get(name);
  }

  /** A module that was not named is read from where `config.xml` says, if that is in its own folder. */
  #rootOf(resource: Element, given: ReadonlySet<Element>): Element | undefined {
    const file = resource.get("descriptor-file-name") ?? `jms/${resource.name.toLowerCase()}-jms.xml`;
    const folder = dirname(resource.path);
    const path = resolve(folder, file.replaceAll("\\", "/"));
    const isAlike = (root: Element) => basename(root.path).toLowerCase() === basename(path).toLowerCase();
    const named = [...given].find((root) => root.path === path) ?? [...given].find(isAlike);
    const root = named ?? (path.startsWith(folder + sep) && isFile(path) ? readXml(path) : undefined);
    if (root?.tag === "weblogic-jms") return root;
    this.#findings.add("left", resource.label, `Its module ${file} was not found. Name that file too.`);
    return undefined;
  }
}

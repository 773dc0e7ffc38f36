import { execFile, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";

export const ROOT = fileURLToPath(new URL("../..", import.meta.url));
export const BIN = join(ROOT, "bin/armature.js");
export const SHARED = join(ROOT, "../shared");

/** No display, and none of the developer's own secrets or home. */
export const BARE_ENV = { PATH: process.env.PATH };

export function temporaryFolder() {
  return realpathSync(mkdtempSync(join(tmpdir(), "armature-test-")));
}

export async function until(condition, what = "a condition", seconds = 30, everyMillis = 10) {
  for (const deadline = performance.now() + 1000 * seconds; performance.now() < deadline; await sleep(everyMillis)) {
    const value = await condition();
    if (value) return value;
  }
  throw new Error(`Gave up waiting for ${what}.`);
}

export function isAlive(pid) {
  try {
    return !execFileSync("ps", ["-o", "stat=", "-p", String(pid)], { encoding: "utf8" }).startsWith("Z");
  } catch {
    return false;
  }
}

/** A home and a project of its own, and the real command line and host on them. */
export class Site {
  folder = temporaryFolder();
  home = join(this.folder, "home");
  project = join(this.folder, "project");
  log = "";
  /** What the host is started from. */
  bin = BIN;
  info;
  child;

  constructor({ limits, env } = {}) {
    this.env = env;
    mkdirSync(this.home);
    mkdirSync(this.project);
    if (limits) this.configure({ limits });
  }

  static async start(options = {}) {
    const site = new Site(options);
    if (options.project) site.project = options.project;
    await site.startHost();
    return site;
  }

  configure(config) {
    writeFileSync(join(this.home, "config.json"), JSON.stringify(config));
  }

  write(path, content) {
    mkdirSync(dirname(join(this.project, path)), { recursive: true });
    writeFileSync(join(this.project, path), content);
    return path;
  }

  cli(args, { env = {}, cwd = this.folder, input = "" } = {}) {
    return new Promise((resolve) => {
      const options = {
        env: { ...BARE_ENV, ARMATURE_HOME: this.home, ...env },
        cwd,
        timeout: 100_000,
        maxBuffer: 2 ** 28,
      };
      const child = execFile(process.execPath, [BIN, ...args], options, (error, stdout, stderr) =>
        resolve({ status: error ? error.code : 0, stdout, stderr }),
      );
      child.stdin.end(input);
    });
  }

  async json(...args) {
    const { status, stdout, stderr } = await this.cli([...args, "--json"]);
    if (status !== 0) throw new Error(`${args.join(" ")} failed: ${stderr}${stdout}`);
    return JSON.parse(stdout);
  }

  async journal() {
    return (await this.cli(["journal"])).stdout.trim().split("\n").filter(Boolean).map(JSON.parse);
  }

  async startHost(...extra) {
    const args = [this.bin, "host", "--home", this.home, "--project", this.project, "--port", "0", ...extra];
    const child = spawn(process.execPath, args, {
      env: { ...BARE_ENV, ...this.env },
      stdio: ["ignore", "ignore", "pipe"],
    });
    this.child = child;
    child.stderr.on("data", (text) => {
      this.log += text;
    });
    this.info = await until(() => {
      if (child.exitCode !== null) throw new Error(`The host ended: ${this.log}`);
      return this.hostFile()?.pid === child.pid && this.hostFile();
    }, "the host to listen");
  }

  hostFile() {
    const path = join(this.home, "host.json");
    return existsSync(path) ? JSON.parse(readFileSync(path, "utf8")) : undefined;
  }

  async stopHost(signal = "SIGTERM") {
    const { child } = this;
    if (!child || child.exitCode !== null || child.signalCode !== null) return;
    child.kill(signal);
    await once(child, "exit");
  }

  /** The host's own children, with their memory in MiB. */
  workers() {
    const rows = execFileSync("ps", ["-A", "-o", "pid=,ppid=,rss=,args="], { encoding: "utf8" }).trim().split("\n");
    return rows
      .map((row) => /(\d+)\s+(\d+)\s+(\d+)\s+(.*)/.exec(row))
      .filter((match) => Number(match[2]) === this.info.pid)
      .map((match) => ({ pid: Number(match[1]), mib: match[3] / 1024, command: match[4] }));
  }

  async agent(name) {
    return new Agent(this, await this.json("principal", "add", name));
  }

  anonymous() {
    return new Agent(this, {});
  }

  async close() {
    await this.stopHost();
    // One that a relay started.
    if (this.hostFile()) await this.cli(["shutdown"]);
    rmSync(this.folder, { recursive: true, force: true });
  }
}

/** A principal, calling over /control. */
class Agent {
  constructor(site, secrets) {
    Object.assign(this, secrets, { site });
  }

  async post(tool, input = {}, { signal } = {}) {
    const response = await fetch(`${this.site.info.hostUrl}/control/${tool}`, {
      method: "POST",
      headers: this.credential ? { authorization: `Bearer ${this.credential}` } : {},
      body: typeof input === "string" ? input : JSON.stringify(input),
      signal,
    });
    return { status: response.status, body: await response.json() };
  }

  async call(tool, input, options) {
    const { status, body } = await this.post(tool, input, options);
    if (status !== 200)
      throw Object.assign(new Error(`${tool}: ${JSON.stringify(body.error)}`), { code: body.error.code });
    return body;
  }

  /** The error, with its HTTP status. It throws if the call succeeds. */
  async refusal(tool, input) {
    const { status, body } = await this.post(tool, input);
    if (status === 200) throw new Error(`${tool} succeeded: ${JSON.stringify(body).slice(0, 300)}`);
    return { status, ...body.error };
  }

  async launch(world, seed) {
    const launched = await this.call("launch", { world, seed });
    const { embodimentId, threadId } = launched;
    const call = (tool, input, options) => this.call(tool, { ...input, embodimentId }, options);
    return {
      launched,
      embodimentId,
      threadId,
      call,
      refusal: (tool, input) => this.refusal(tool, { ...input, embodimentId }),
      act: (action, payload) => call("act", { action, payload }),
      describe: (frames) => call("describe_world", { frames }),
      close: () => call("close_world"),
    };
  }

  async launchDefinition(definition, seed) {
    await this.call("save_world", { name: `${this.name}-scratch`, definition });
    return this.launch(`${this.name}-scratch`, seed);
  }

  async closeAll() {
    for (const { embodimentId } of (await this.call("list_embodiments")).embodiments)
      await this.call("close_world", { embodimentId });
  }
}

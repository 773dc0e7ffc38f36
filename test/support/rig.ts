import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { Owner } from "../../src/platform/access/owner.ts";
import { Home } from "../../src/platform/store/home.ts";
import { BARE_ENV, BIN, until } from "./host.ts";

export const ALL_VERBS = ["open", "arm", "run", "command", "read"];

let count = 0;

/** As `armature grant add` does after its question, which would take a terminal and half a second. */
export async function asOwner(site, work) {
  const owner = await Owner.open(new Home(site.home));
  try {
    return await work(owner);
  } finally {
    owner.close();
  }
}

export function grant(site, agent, unit, { verbs = ALL_VERBS, expiresAt = null, ...limits } = {}) {
  return asOwner(site, (owner) => owner.addGrant(agent.name, { on: `unit:${unit}`, verbs, limits, expiresAt }));
}

/** A machine from the real `armature emulate`, registered as a unit. Tests judge by its state and its log. */
export class Rig {
  static async start(site, device, ...extra) {
    const rig = new Rig(site, device, extra);
    Object.assign(rig, await rig.#next());
    return rig;
  }

  #lines;
  #turn = Promise.resolve();

  constructor(site, device, extra) {
    this.site = site;
    this.device = device;
    this.name = `${device}-${++count}`;
    this.log = join(site.folder, `${this.name}.log`);
    const args = [
      BIN,
      "emulate",
      device,
      "--as",
      this.name,
      "--json",
      "--log",
      this.log,
      "--home",
      site.home,
      ...extra,
    ];
    this.child = spawn(process.execPath, args, {
      env: BARE_ENV,
      cwd: site.project,
      stdio: ["pipe", "pipe", "inherit"],
    });
    this.#lines = createInterface({ input: this.child.stdout })[Symbol.asyncIterator]();
  }

  async #next() {
    const { value, done } = await this.#lines.next();
    if (done) throw new Error("The emulator ended.");
    return JSON.parse(value);
  }

  /** Sends a line to the emulator's input, such as a fault to inject. */
  tell(line) {
    this.#turn = this.#turn.then(async () => {
      this.child.stdin.write(`${line}\n`);
      const answer = await this.#next();
      if (answer.error) throw new Error(JSON.stringify(answer.error));
      return answer;
    });
    return this.#turn;
  }

  state() {
    return this.tell("state");
  }

  async joint(name) {
    return (await this.state()).joints[name];
  }

  /** Everything that has reached the device, with timestamps. */
  heard() {
    const entries = readFileSync(this.log, "utf8")
      .split("\n")
      .slice(0, -1)
      .map((line) => JSON.parse(line));
    return entries.filter(({ to }) => to === "device").map(({ at, hex }) => ({ at, bytes: Buffer.from(hex, "hex") }));
  }

  /** Resolves once its goals have stopped changing and its joints have reached them. */
  async atRest() {
    return until(async () => {
      const before = await this.state();
      await sleep(200);
      const now = await this.state();
      const still = Object.entries(now.joints).every(
        ([name, { ticks }]) => Math.abs(ticks - before.joints[name].ticks) <= 1,
      );
      return now.goalWrites === before.goalWrites && still && now;
    }, "the arm to rest");
  }

  /** Grants it to an agent, and opens a channel. */
  async open(agent, terms) {
    const granted = await grant(this.site, agent, this.name, terms);
    const { channel, ...opened } = await agent.call("open_channel", { unit: this.name });
    return { ...channelOf(agent, channel), granted, opened };
  }

  async armed(agent, terms) {
    const channel = await this.open(agent, terms);
    await channel.call("arm");
    return channel;
  }

  /** The process that holds its port. */
  channelPid() {
    return JSON.parse(readFileSync(join(this.site.home, "channels", `${this.name}.json`), "utf8")).pid;
  }

  async close() {
    if (this.child.exitCode !== null) return;
    this.child.kill();
    await once(this.child, "exit");
  }
}

export function channelOf(agent, channel) {
  const call = (tool, input, options) => agent.call(tool, { channel, ...input }, options);
  const read = (input) => call("read_channel", input);
  return {
    id: channel,
    call,
    read,
    refusal: (tool, input) => agent.refusal(tool, { channel, ...input }),
    send: (command, more) => call("send_command", { command, ...more }),
    refused: (command) => agent.refusal("send_command", { channel, command }),
    inState: (state) => until(async () => (await read()).state === state, `the state ${state}`),
    async run(input) {
      await call("run_program", input);
      return until(
        async () => {
          const { run } = await read({ wait: true });
          return run.status !== "running" && run;
        },
        "the program to end",
        100,
      );
    },
  };
}

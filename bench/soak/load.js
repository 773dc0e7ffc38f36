import { setTimeout as sleep } from "node:timers/promises";
import { between, seededRandom } from "../../src/robot/random.ts";
import { descendantsOf } from "../processes.js";
import { BAD_CLIENTS } from "./bad-clients.js";
import { MACHINES, WatchdogTrip } from "./machines.js";
import { SERVICES } from "./services.js";
import { SIMULATION } from "./simulation.js";

/** A round has each kind `times` over, or with a chance of `share`. `losesTo` names the kills that may fail it. */
const KINDS = { ...SIMULATION, ...SERVICES, ...BAD_CLIENTS, ...MACHINES };
const PROGRAMS = {
  "world worker": "app/world-worker.js",
  sandbox: "programs/isolate/sandbox.js",
  "trial worker": "programs/trials/worker.js",
};
/** The work during which each is killed, with a chance of KILL_SHARE. */
const KILLED_DURING = { "URDF worlds": "world worker", "good programs": "sandbox", trials: "trial worker" };
const KILL_SHARE = 0.25;
/** A world's loss is told once, perhaps to a client that has vanished. */
const LOSS = /died \(SIGKILL\)|You run no world/;
/** How long the host may take to learn of a death, and the longest piece of work. */
const MAX_NOTICE_MS = 2000;
const MAX_WORK_MS = 180_000;

/** Seeded work and faults. Each principal does one thing at a time, and all work at once. */
export class Load {
  tallies = Object.fromEntries(Object.keys(KINDS).map((kind) => [kind, { done: 0, lost: 0, tripped: 0, failed: 0 }]));
  faults = {};
  #killedAt = {};
  #serial = 0;
  #setup;
  #random;

  constructor(setup, seed) {
    this.#setup = setup;
    this.#random = seededRandom(seed);
    /** It is never killed, so that a leak in a worker has the whole run to show. */
    this.oldest = descendantsOf(setup.site.info.pid).find(({ command }) => command.includes(PROGRAMS["world worker"]));
  }

  async round() {
    const random = this.#random;
    const turns = Object.entries(KINDS)
      .flatMap(([kind, { times = 1, share = 1 }]) => (random() < share ? Array(times).fill(kind) : []))
      .map((kind) => ({ kind, hunting: true, serial: ++this.#serial, seed: Math.floor(2 ** 32 * random()) }))
      .sort((a, b) => a.seed - b.seed);
    await Promise.all(
      this.#setup.agents.map(async (agent) => {
        while (turns.length) await this.#take(turns.pop(), agent);
      }),
    );
  }

  /** A helper that was killed, by us or by a cancellation, is replaced only when it is next needed. */
  async replaceHelpers() {
    for (const kind of Object.keys(KILLED_DURING))
      await this.#take({ kind, hunting: false, serial: ++this.#serial, seed: this.#serial }, this.#setup.agents[0]);
  }

  async #take({ kind, hunting, serial, seed }, agent) {
    const { run, losesTo = [] } = KINDS[kind];
    const random = seededRandom(seed);
    const turn = {
      agent,
      serial,
      between: (low, high) => between(random, low, high),
      note: this.#note,
      kill: this.#kill,
    };
    const hunt =
      hunting && KILLED_DURING[kind] && random() < KILL_SHARE && this.#hunt(KILLED_DURING[kind], random(), random());
    const [beganAt, over] = [Date.now(), new AbortController()];
    const late = sleep(MAX_WORK_MS, undefined, over).then(() => Promise.reject(new Error("It never ended.")));
    try {
      await Promise.race([run(this.#setup, turn), late]);
      this.tallies[kind].done++;
    } catch (error) {
      const killed = losesTo.some((victim) => this.#killedAt[victim] > beganAt - MAX_NOTICE_MS);
      const lost = killed && LOSS.test(error.message);
      const outcome = lost ? "lost" : error instanceof WatchdogTrip ? "tripped" : "failed";
      this.tallies[kind][outcome]++;
      if (!lost) console.error(`${kind}, turn ${serial}, ${outcome}:`, outcome === "failed" ? error : error.message);
    } finally {
      over.abort();
      await hunt;
    }
  }

  async #hunt(victim, when, which) {
    await sleep(300 * when);
    this.#kill(victim, ({ pid, command }) => command.includes(PROGRAMS[victim]) && pid !== this.oldest.pid, which);
  }

  #kill = (victim, fits, which = 0) => {
    const candidates = descendantsOf(this.#setup.site.info.pid).filter(fits);
    if (!candidates.length) return;
    try {
      process.kill(candidates[Math.floor(which * candidates.length)].pid, "SIGKILL");
    } catch (error) {
      if (error.code === "ESRCH") return;
      throw error;
    }
    this.#killedAt[victim] = Date.now();
    this.#note(`${victim} killed`);
  };

  #note = (fault) => {
    this.faults[fault] = (this.faults[fault] ?? 0) + 1;
  };
}

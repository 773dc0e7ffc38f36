import { ArmatureError } from "../../core/errors.ts";
import { ENGINE } from "../../core/install.ts";
import { digestOf } from "../../sim/world/state.ts";
import type { World } from "../../sim/world/world.ts";
import { type Entry, secondsOf, TOPICS, unpackDoubles } from "../format.ts";
import { unpackWorld } from "../packed-world.ts";
import { checkOf, movingParts } from "../tape.ts";
import { entryOf, interpret, parsed } from "./contents.ts";
import { Reel } from "./reel.ts";

export interface Replayed {
  /** Whether every state was the recorded one, under the recorded engine. */
  identical: boolean;
  /** How far it got, in the recording's time. */
  seconds: number;
  steps: number;
  /** Of the last state. */
  digest?: string;
  /** The first difference lies between these two times. `after` is the last command before it. */
  diverged?: { from: number; to: number; after?: string };
  cutShort?: boolean;
  engine: string;
  recordedEngine: string;
}

/** It is called before each step with the step's controls in place, and once more at the end. */
type Watcher = (world: World) => Promise<void> | undefined;

/** Simulates a recording again, from its starting state and its controls. No recorded position is used. */
export async function simulate(file: string, watch?: Watcher): Promise<Replayed> {
  const reel = new Reel(file);
  let world: World | undefined;
  let [seconds, steps, ended] = [0, 0, false];
  let command: string | undefined;
  let diverged: Replayed["diverged"];
  try {
    await reel.play(async (message) => {
      if (reel.about.kind === "real")
        throw new ArmatureError(
          "invalid_argument",
          `${file} is of a real unit, which cannot be simulated again. Watch it in the workbench, or in Foxglove.`,
        );
      if (message.topic === TOPICS.commands) command = interpret(() => parsed<{ name: string }>(message).name);
      else if (message.topic === TOPICS.world) {
        const next = interpret(() => unpackWorld(parsed(message), reel.attachments));
        world?.dispose();
        [world, ended] = [next, false];
      } else if (message.topic === TOPICS.tape && world) {
        const entry = entryOf(message);
        const to = secondsOf(reel.about, message.stamp);
        if (!(await perform(world, entry, watch))) diverged = { from: seconds, to, after: command };
        [seconds, ended] = [to, entry.kind === "end"];
        if (entry.kind === "steps") steps += entry.count;
      }
      return !diverged;
    });
    if (reel.damage || !world)
      throw new ArmatureError(
        "invalid_argument",
        `${file} is damaged after ${seconds} s (${reel.damage ?? "it holds no world"}). \`armature recordings recover\` saves what comes before.`,
      );
    await watch?.(world);
    const engines = { engine: ENGINE, recordedEngine: reel.about.engine };
    const identical = !diverged && engines.engine === engines.recordedEngine;
    const cutShort = (!diverged && !ended) || undefined;
    return { identical, seconds, steps, digest: digestOf(world.data), diverged, cutShort, ...engines };
  } finally {
    world?.dispose();
  }
}

export function replay({ file }: { file: string }): Promise<Replayed> {
  return simulate(file);
}

/** Returns whether the world is then as it was recorded to be. */
async function perform(world: World, entry: Entry, watch: Watcher | undefined): Promise<boolean> {
  if (entry.kind === "end") return entry.digest === digestOf(world.data);
  if (entry.kind === "reset") interpret(() => world.reset(entry.state));
  if (entry.kind === "edit") interpret(() => edit(world, entry));
  if (entry.kind !== "steps") return true;
  const rows = interpret(() => unpackDoubles(entry.controls));
  const width = 1 + world.controls.length;
  for (let step = 0, row = 0; step <= entry.count; step++) {
    for (; rows[row] === step; row += width) world.controls.set(rows.subarray(row + 1, row + width));
    if (step === entry.count) break;
    if (watch) await watch(world);
    // It pulls the spring, which is as the recording gave it.
    interpret(() => world.step());
  }
  return checkOf(movingParts(world)) === entry.check;
}

function edit(world: World, entry: Extract<Entry, { kind: "edit" }>): void {
  for (const part of ["qpos", "qvel", "act"] as const) world.data[part].set(unpackDoubles(entry[part]));
  world.data.xfrc_applied.set(unpackDoubles(entry.forces));
  world.spring = entry.spring;
}

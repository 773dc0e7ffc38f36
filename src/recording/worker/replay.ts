import { ArmatureError } from "../../platform/errors.ts";
import { ENGINE } from "../../platform/install.ts";
import { digestOf } from "../../sim/world/state.ts";
import type { World } from "../../sim/world/world.ts";
import { secondsOf, type TapeEntry, TOPICS, unpackDoubles } from "../format.ts";
import { unpackWorld } from "../packed-world.ts";
import { checksumOf, stateArrays } from "../world-recorder.ts";
import { RecordingReader } from "./mcap-reader.ts";
import { blamingMessage, parseMessage, parseTapeEntry } from "./messages.ts";

export interface ReplayResult {
  /** Whether every state was the recorded one, whichever engine recorded it. */
  identical: boolean;
  /** How far it got, in the recording's time. */
  seconds: number;
  steps: number;
  /** The digest of the last state. */
  digest?: string;
  /** The first difference lies between these two times. `after` is the last command before it. */
  diverged?: { from: number; to: number; after?: string };
  cutShort?: boolean;
  engine: string;
  recordedEngine: string;
}

export interface ReplayListener {
  /** The step's controls are in place. */
  beforeStep(world: World): Promise<void> | undefined;
  /** Called before each reset, and at the end. */
  endRun(world: World): Promise<void>;
}

/** Simulates a recording again, from its starting state and its controls. No recorded position is used. */
export async function simulate(file: string, listener?: ReplayListener): Promise<ReplayResult> {
  const reader = new RecordingReader(file);
  let world: World | undefined;
  let [seconds, steps, ended] = [0, 0, false];
  let command: string | undefined;
  let diverged: ReplayResult["diverged"];
  try {
    await reader.forEachMessage(async (message) => {
      if (reader.about.kind === "real")
        throw new ArmatureError(
          "invalid_argument",
          `${file} is of a real unit, which cannot be simulated again. Watch it in the workbench, or in Foxglove.`,
        );
      if (message.topic === TOPICS.commands)
        command = blamingMessage(() => parseMessage<{ name: string }>(message).name);
      else if (message.topic === TOPICS.world) {
        const next = blamingMessage(() => unpackWorld(parseMessage(message), reader.attachments));
        world?.dispose();
        [world, ended] = [next, false];
      } else if (message.topic === TOPICS.tape && world) {
        const entry = parseTapeEntry(message);
        const to = secondsOf(reader.about, message.stamp);
        if (!(await applyEntry(world, entry, listener))) diverged = { from: seconds, to, after: command };
        [seconds, ended] = [to, entry.kind === "end"];
        if (entry.kind === "steps") steps += entry.count;
      }
      return !diverged;
    });
    if (reader.damage || !world)
      throw new ArmatureError(
        "invalid_argument",
        `${file} is damaged after ${seconds} s (${reader.damage ?? "it holds no world"}). \`armature recordings recover\` saves what comes before.`,
      );
    if (!diverged) await listener?.endRun(world);
    const engines = { engine: ENGINE, recordedEngine: reader.about.engine };
    const cutShort = (!diverged && !ended) || undefined;
    return { identical: !diverged, seconds, steps, digest: digestOf(world.data), diverged, cutShort, ...engines };
  } finally {
    world?.dispose();
  }
}

export function replay({ file }: { file: string }): Promise<ReplayResult> {
  return simulate(file);
}

/** Applies one entry, and returns whether the world's state then matches the recorded one. */
async function applyEntry(world: World, entry: TapeEntry, listener?: ReplayListener): Promise<boolean> {
  if (entry.kind === "end") return entry.digest === digestOf(world.data);
  if (entry.kind === "reset") {
    await listener?.endRun(world);
    blamingMessage(() => world.reset(entry.state));
  }
  if (entry.kind === "edit") blamingMessage(() => applyEdit(world, entry));
  if (entry.kind !== "steps") return true;
  const rows = blamingMessage(() => unpackDoubles(entry.controls));
  const width = 1 + world.controls.length;
  for (let step = 0, row = 0; step <= entry.count; step++) {
    for (; rows[row] === step; row += width) world.controls.set(rows.subarray(row + 1, row + width));
    if (step === entry.count) break;
    if (listener) await listener.beforeStep(world);
    // A step also applies the spring, which comes from the recording and may be malformed.
    blamingMessage(() => world.step());
  }
  return checksumOf(stateArrays(world)) === entry.check;
}

function applyEdit(world: World, entry: Extract<TapeEntry, { kind: "edit" }>): void {
  for (const part of ["qpos", "qvel", "act"] as const) world.data[part].set(unpackDoubles(entry[part]));
  world.data.xfrc_applied.set(unpackDoubles(entry.forces));
  world.spring = entry.spring;
}

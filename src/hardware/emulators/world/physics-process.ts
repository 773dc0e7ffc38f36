// An emulated arm and the world that it stands in. They share a process, so that a reply never waits for another.
import { exitWithParent, raisePriority } from "../../../platform/child-process.ts";
import { RpcPeer } from "../../../platform/rpc.ts";
import type { ArmProfile } from "../../../robot/profile.ts";
import type { WorldDefinition } from "../../../sim/definition.ts";
import type { WorldSources } from "../../../sim/model/compose.ts";
import { World } from "../../../sim/world/world.ts";
import { type EmulatorSetup, type RunningEmulator, startEmulator } from "../start.ts";
import { SimulatedBody } from "./simulated-body.ts";

export interface EmulatorScene {
  definition: WorldDefinition;
  seed?: number;
  sources: WorldSources;
  /** The robot that the emulated arm is. */
  robotId: string;
}

let world: World;
let emulator: RunningEmulator | undefined;

const operations = {
  async open({
    setup,
    scene,
  }: {
    setup: EmulatorSetup;
    scene: EmulatorScene;
  }): Promise<Pick<RunningEmulator, "port" | "calibrationFile">> {
    world = new World(scene.definition, scene.seed, scene.sources);
    emulator = await startEmulator(
      setup,
      new SimulatedBody(world, world.robot(scene.robotId), setup.profile as ArmProfile),
    );
    return { port: emulator.port, calibrationFile: emulator.calibrationFile };
  },

  command: (words: string[]): Promise<object> | undefined => emulator?.command(words),

  /** Where everything is, as MuJoCo's `qpos`. */
  poses: (_: undefined): number[] => [...world.data.qpos],
};

export type PhysicsOperations = typeof operations;

// Before `exitWithParent`, whose own listener ends the process.
process.on("disconnect", () => void emulator?.close());
exitWithParent();
new RpcPeer(process, operations, console.error);
raisePriority();

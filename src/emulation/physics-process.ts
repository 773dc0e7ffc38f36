// An emulated arm and the world that it stands in. They share a process, so that a reply never waits for another.
import { followParent, hurry } from "../core/child.ts";
import { Link } from "../core/link.ts";
import type { ArmProfile } from "../robot/profile.ts";
import type { WorldDefinition } from "../sim/definition.ts";
import type { Sources } from "../sim/model/compose.ts";
import { World } from "../sim/world/world.ts";
import { type Bench, type BenchSetup, openBench } from "./bench.ts";
import { SimulatedBody } from "./simulated-body.ts";

export interface Stage {
  definition: WorldDefinition;
  seed?: number;
  sources: Sources;
  /** The robot that the emulated arm is. */
  robotId: string;
}

let world: World;
let bench: Bench | undefined;

const operations = {
  async open({ setup, stage }: { setup: BenchSetup; stage: Stage }): Promise<Pick<Bench, "port" | "calibrationFile">> {
    world = new World(stage.definition, stage.seed, stage.sources);
    bench = await openBench(setup, new SimulatedBody(world, world.robot(stage.robotId), setup.profile as ArmProfile));
    return { port: bench.port, calibrationFile: bench.calibrationFile };
  },

  command: (words: string[]): Promise<object> | undefined => bench?.command(words),

  /** Where everything is, as MuJoCo's `qpos`. */
  poses: (_: undefined): number[] => [...world.data.qpos],
};

export type PhysicsOperations = typeof operations;

// Before `followParent`, whose own listener ends the process.
process.on("disconnect", () => void bench?.close());
followParent();
new Link(process, operations, console.error);
hurry();

import { rounded } from "../../robot/geometry/rounding.ts";
import type { WorldState } from "../../sim/definition.ts";
import { nameOf, poseOfFrame } from "../../sim/model/tree.ts";
import { applyEstimate } from "../../sim/twin/state-estimate.ts";
import { movingBodies, viewerFrameOf } from "../../sim/worker/viewer-feed.ts";
import { observe } from "../../sim/world/camera.ts";
import { qualifiedName } from "../../sim/world/vector-layout.ts";
import type { World } from "../../sim/world/world.ts";
import { imageOf, PICTURE_SIZE, type TapeEntry, timestampOf, unpackDoubles } from "../format.ts";

/** A tool's frame is named by its robot's id and this suffix. */
export const TOOL_SUFFIX = ":tool";

function jointsOf(world: World): { name: string; position: number }[] {
  const { qpos } = world.data;
  return world.compiled.robots.flatMap(({ id, joints }) =>
    joints.map((joint) => ({ name: qualifiedName(world, id, joint.name), position: qpos[joint.qpos] })),
  );
}

/** Poses a world from a recording's entries, with no physics, and describes it in Foxglove's schemas. */
export class Playback {
  world?: World;
  /** A real unit's joints. */
  #measured?: Record<string, number>;
  #twinState?: WorldState;

  setWorld(world: World | undefined): void {
    this.world?.dispose();
    this.world = world;
  }

  /** Returns whether there is anything new to show. */
  apply(entry: TapeEntry): boolean {
    if (entry.kind === "measured") {
      const known = Object.entries(entry.joints).filter(([, position]) => position !== null);
      this.#measured = Object.fromEntries(known) as Record<string, number>;
      this.#twinState = entry.state ?? this.#twinState;
      if (this.world) applyEstimate(this.world, { state: this.#twinState, joints: this.#measured });
      return true;
    }
    if (entry.kind === "end") return false;
    const positions = entry.qpos === undefined ? undefined : unpackDoubles(entry.qpos);
    if (!positions?.every(Number.isFinite)) return false;
    this.world?.data.qpos.set(positions);
    return true;
  }

  joints(): object {
    const measured = Object.entries(this.#measured ?? {}).map(([name, position]) => ({ name, position }));
    return { joints: this.#measured || !this.world ? measured : jointsOf(this.world) };
  }

  /** Every body that can move, in the order of `ViewerScene.moving`, and then each tool. */
  transforms(stamp: bigint): object {
    const frame = (child_frame_id: string, [x, y, z, w = 1, i = 0, j = 0, k = 0]: number[]): object => ({
      timestamp: timestampOf(stamp),
      parent_frame_id: "world",
      child_frame_id,
      translation: { x, y, z },
      rotation: { x: i, y: j, z: k, w },
    });
    const { world } = this;
    if (!world) {
      const position = ["x", "y", "z"].flatMap((axis) => this.#measured?.[axis] ?? []);
      return { transforms: position.length === 3 ? [frame("tool", position)] : [] };
    }
    const { poses } = viewerFrameOf(world);
    const bodies = movingBodies(world).map((body, index) =>
      frame(nameOf(world.model, "body", body), poses.slice(7 * index, 7 * index + 7)),
    );
    const tools = world.compiled.robots.map(({ id, tool }) => {
      const { position, quat } = poseOfFrame(world.compiled.scratch, tool);
      return frame(id + TOOL_SUFFIX, rounded([...position, ...quat], 5));
    });
    return { transforms: [...bodies, ...tools] };
  }

  /** A world that was rebuilt may have lost the camera. */
  async picture(wanted: string | undefined): Promise<object | undefined> {
    if (!this.world) return undefined;
    const known = this.world.compiled.cameras.find(({ id }) => id === wanted);
    const { camera, jpeg } = await observe(this.world, { ...PICTURE_SIZE, camera: known?.id });
    return imageOf(this.#measured ? "twin" : camera, jpeg);
  }
}

import { describe, expect, it, onTestFinished } from "vitest";
import { toLocal } from "../../../src/robot/geometry/pose.ts";
import { restingOrientation } from "../../../src/robot/geometry/resting.ts";
import { inverse, rotate } from "../../../src/robot/geometry/rotation.ts";
import { reachOf } from "../../../src/robot/geometry/solid.ts";
import { addScaled, DOWN, normalized } from "../../../src/robot/geometry/vector.ts";
import { spansAlong } from "../../../src/robot/grasping/object-shape.ts";
import { between, seededRandom } from "../../../src/robot/random.ts";
import { castRay } from "../../../src/sim/collision/raycast.ts";
import { solidOf } from "../../../src/sim/world/solids.ts";
import { degreesBetween } from "../../support/geometry.ts";
import { openWorld } from "../../support/worlds.ts";

const random = seededRandom(3);
const numbers = (count, low, high) => Array.from({ length: count }, () => between(random, low, high));

/** One loose body of some geoms, turned at random, over a floor. Each mesh is the hull of random points. */
function lump(types) {
  const meshes = types.map((_, index) => `<mesh name="m${index}" vertex="${numbers(36, -0.04, 0.04).join(" ")}"/>`);
  const geoms = types.map((type, index) => {
    const form = type === "mesh" ? `mesh="m${index}"` : `size="${numbers(3, 0.015, 0.04).join(" ")}"`;
    return `<geom type="${type}" ${form} pos="${numbers(3, -0.02, 0.02).join(" ")}" quat="${numbers(4, -1, 1).join(" ")}" solref=".004 1"/>`;
  });
  const body = `<body name="lump" pos="0 0 1" quat="${numbers(4, -1, 1).join(" ")}"><freejoint/>${geoms.join("")}</body>`;
  const world = openWorld({
    mjcf: `<mujoco><asset>${meshes.join("")}</asset><worldbody><geom type="plane" size="1 1 1"/>${body}</worldbody></mujoco>`,
  });
  onTestFinished(() => world.dispose());
  return { world, object: world.compiled.objects[0] };
}

describe("an object's shape", () => {
  it.each(["box", "sphere", "ellipsoid", "capsule", "cylinder", "mesh"])(
    "with a %s meets a line where MuJoCo's ray does",
    (type) => {
      const { world, object } = lump([type, "box", type]);
      const posed = world.posed();
      const solid = solidOf(posed, object);
      const errors = [];
      for (let ray = 0; ray < 100; ray++) {
        const direction = normalized(numbers(3, -1, 1));
        const from = addScaled(addScaled(solid.position, numbers(3, -1, 1), 0.01), direction, -0.3);
        const hit = castRay(world.model, posed, from, direction, (geom) => geom > 0);
        const [span] = spansAlong(object.shape(posed), toLocal(solid, from), rotate(inverse(solid.quat), direction));
        if (hit) errors.push(Math.abs(span.enter - hit.distance));
      }
      errors.sort((a, b) => b - a);
      expect(errors.length).toBeGreaterThan(70);
      // Round shapes are polyhedra, which a glancing line meets early.
      expect(errors[5]).toBeLessThan(type === "box" || type === "mesh" ? 1e-6 : 0.001);
    },
  );

  it("gives an orientation in which MuJoCo leaves it at rest", () => {
    for (let count = 0; count < 12; count++) {
      const { world, object } = lump(["mesh", "box", "mesh"]);
      const quat = restingOrientation(solidOf(world.posed(), object));
      world.data.qpos.set(quat, 3);
      const solid = solidOf(world.posed(), object);
      world.data.qpos[2] -= solid.position[2] - reachOf(solid, DOWN);
      for (let step = 0; step < 500; step++) world.step();
      expect(degreesBetween(solidOf(world.posed(), object).quat, quat)).toBeLessThan(1);
    }
  });
});

import { describe, expect, it } from "vitest";
import { toLocal } from "../../src/robot/geometry/pose.ts";
import { quatAt } from "../../src/robot/geometry/rotation.ts";
import type { Vec3 } from "../../src/robot/geometry/vector.ts";
import { add, distance, vec3At } from "../../src/robot/geometry/vector.ts";
import type { ObjectDefinition } from "../../src/sim/definition.ts";
import { idOf, LAST_DRAWN_GROUP, range } from "../../src/sim/model/tree.ts";
import { Rig, readWorld } from "./rig.ts";

/** `sweep` is the radius of the open fingers about an object's centre, and `lift` the height of an approach. */
const WORLDS = [
  { world: "warehouse", sweep: 0.064, lift: 0.2 },
  { world: "desk", sweep: 0.05, lift: 0.05 },
];

describe.each(WORLDS)("the $world", ({ world, sweep, lift }) => {
  const definition = readWorld(world);
  const { objects = [], cameras = [], randomize } = definition;
  const loose = objects.filter((object) => !object.fixed);
  const containers = objects.filter((object) => object.shape === "bin");
  const scatterOf = ({ id }: ObjectDefinition): Vec3 => randomize?.objects[id]?.position ?? [0, 0, 0];

  /** The corners of the area over which randomisation spreads an object's centre. */
  function extremesOf(object: ObjectDefinition): Vec3[] {
    const [x, y] = scatterOf(object);
    return [-x, x].flatMap((dx) => [-y, y].map((dy) => add(object.position ?? [0, 0, 0], [dx, dy, 0])));
  }

  it("starts at rest", () => {
    using rig = new Rig(definition);
    const starts = loose.map(({ id }) => rig.object(id).position);
    expect(rig.touches()).toEqual([]);
    rig.wait(1);
    loose.forEach(({ id }, index) => {
      expect(distance(rig.object(id).position, starts[index]), id).toBeLessThan(2e-4);
    });
  });

  it("leaves room for the open gripper around each object, however they are scattered", () => {
    for (const object of loose) {
      for (const other of [...loose, ...containers].filter((each) => each !== object)) {
        const [from, to] = [object, other].map(({ position = [0, 0, 0] }) => position);
        const gaps = [0, 1].map((axis) => {
          const spread = scatterOf(object)[axis] + (other.fixed ? other.size[axis] / 2 : scatterOf(other)[axis]);
          return Math.max(0, Math.abs(to[axis] - from[axis]) - spread);
        });
        const radius = other.fixed ? 0 : Math.hypot(other.size[0], other.size[1]) / 2;
        expect(Math.hypot(...gaps) - radius, `${object.id}, ${other.id}`).toBeGreaterThan(sweep);
      }
    }
  });

  it("has every object and container within reach from above, however they are scattered", () => {
    using rig = new Rig(definition);
    for (const object of [...loose, ...containers]) {
      for (const point of extremesOf(object).flatMap((low) => [add(low, [0, 0, lift]), low])) {
        rig.place(rig.home);
        rig.place(rig.solve({ position: point, quat: rig.pointingDown([1, 0, 0]) }));
        expect(rig.touches().filter((pair) => !loose.some(({ id }) => pair.includes(id)))).toEqual([]);
      }
    }
  });

  it.each(cameras)("shows every object and container to the $id camera", ({ id, fov = 0.8 }) => {
    using rig = new Rig(definition);
    const camera = idOf(rig.model, "camera", id) ?? -1;
    const pose = { position: vec3At(rig.model.cam_pos, camera), quat: quatAt(rig.model.cam_quat, camera) };
    for (const point of [...loose, ...containers].flatMap(extremesOf)) {
      const [x, y, z] = toLocal(pose, point);
      expect(Math.max(0.75 * Math.abs(x), Math.abs(y))).toBeLessThan(-z * Math.tan(fov / 2));
    }
  });
});

describe("the warehouse", () => {
  const definition = readWorld("warehouse");

  it("has parcels that differ in colour and size, among 150 shapes or more", () => {
    using rig = new Rig(definition);
    const parcels = definition.objects?.filter(({ kind }) => kind === "parcel") ?? [];
    expect(new Set(parcels.map(({ color }) => color)).size).toBeGreaterThanOrEqual(6);
    expect(new Set(parcels.map(({ size }) => size.join())).size).toBeGreaterThanOrEqual(6);
    const drawn = range(rig.model.ngeom).filter((geom) => rig.model.geom_group[geom] <= LAST_DRAWN_GROUP);
    expect(drawn.length).toBeGreaterThanOrEqual(150);
  });

  it("has an arm that reaches [0.3, 0, 0.4] pointing down", () => {
    using rig = new Rig(definition);
    rig.move(rig.solve({ position: [0.3, 0, 0.4], quat: rig.pointingDown([0, -1, 0]) }));
    rig.wait(0.2);
    expect(rig.touches()).toEqual([]);
    expect(distance(rig.tool.position, [0.3, 0, 0.4])).toBeLessThan(2e-4);
  });
});

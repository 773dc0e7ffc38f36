import { describe, expect, it } from "vitest";
import { toLocal } from "../../src/robot/geometry/pose.ts";
import { inverse, multiply, rotationAngleBetween } from "../../src/robot/geometry/rotation.ts";
import type { Vec3 } from "../../src/robot/geometry/vector.ts";
import { add, distance, scale } from "../../src/robot/geometry/vector.ts";
import type { ObjectDefinition } from "../../src/sim/definition.ts";
import { Rig, readWorld } from "./rig.ts";

/** `aside` is how far from an object's centre the tool goes: the SO-101's lies on its fixed jaw. */
const JOBS = [
  { world: "warehouse", container: "bin_left", aside: 0, lift: 0.2 },
  { world: "desk", container: "tray", aside: 0.014, lift: 0.05 },
];

describe.each(JOBS)("in the $world", ({ world, container, aside, lift }) => {
  const definition = readWorld(world);
  const { objects = [] } = definition;
  const loose = objects.filter((object) => !object.fixed);

  /** Moves the tool, pointing down, to where it would grip a box at this point and yaw. */
  function moveTo(rig: Rig, point: Vec3, { yaw = 0 }: { yaw?: number }): void {
    const across: Vec3 = [Math.sin(yaw), -Math.cos(yaw), 0];
    rig.move(rig.solve({ position: add(point, scale(across, -aside)), quat: rig.pointingDown(across) }));
    rig.wait(0.15);
  }

  function squeeze(rig: Rig, state: "open" | "closed"): void {
    const gripper = rig.profile.gripper ?? expect.fail("It has no gripper.");
    rig.move({ [gripper.joint]: state === "open" ? (gripper.ready ?? gripper.open) : gripper.closed });
    rig.wait(0.2);
  }

  function pickUp(rig: Rig, object: ObjectDefinition): void {
    const [x, y, z] = rig.object(object.id).position;
    moveTo(rig, [x, y, z + lift], object);
    for (const share of [0.5, 0.25, 0]) moveTo(rig, [x, y, z + share * lift], object);
    expect(rig.touches()).toEqual([]);
    squeeze(rig, "closed");
    moveTo(rig, [x, y, z + lift], object);
  }

  it.each(loose)(`the gripper carries $id to the ${container}, and holds it without creep`, (object) => {
    using rig = new Rig(definition);
    const grip = () => ({
      position: toLocal(rig.tool, rig.object(object.id).position),
      quat: multiply(inverse(rig.tool.quat), rig.object(object.id).quat),
    });
    pickUp(rig, object);
    expect(rig.object(object.id).position[2]).toBeGreaterThan(lift);

    const lifted = grip();
    const [x, y] = rig.object(container).position;
    moveTo(rig, [x, y, lift], { yaw: Math.PI / 2 });
    const carried = grip();
    // Each step moves the load along the tangent and the fingers along the arc, so a fast swing shifts it a little.
    expect(distance(carried.position, lifted.position)).toBeLessThan(0.003);
    rig.wait(2);
    expect(distance(grip().position, carried.position)).toBeLessThan(5e-5);
    expect(rotationAngleBetween(grip().quat, lifted.quat)).toBeLessThan(0.02);

    squeeze(rig, "open");
    rig.wait(0.5);
    const { size } = objects.find(({ id }) => id === container) ?? expect.fail("There is no container.");
    const inside = toLocal(rig.object(container), rig.object(object.id).position);
    for (const axis of [0, 1, 2]) expect(Math.abs(inside[axis]), `axis ${axis}`).toBeLessThan(size[axis] / 2);
  });

  it.each(loose)("the gripper cannot lift $id without friction", (object) => {
    using rig = new Rig({
      ...definition,
      objects: objects.map((one) => (one === object ? { ...one, friction: 0.001 } : one)),
    });
    pickUp(rig, object);
    rig.wait(0.5);
    expect(rig.object(object.id).position[2]).toBeLessThan(Math.max(...object.size));
  });
});

import { existsSync, readFileSync } from "node:fs";
import { afterAll, beforeAll, describe, expect, it } from "vitest";
import { type Pose, toLocal } from "../../src/robot/geometry/pose.ts";
import type { Quat } from "../../src/robot/geometry/rotation.ts";
import { quatAt, rotate, rotationAngleBetween } from "../../src/robot/geometry/rotation.ts";
import type { Vec3 } from "../../src/robot/geometry/vector.ts";
import { add, distance, dot, scale, vec3At } from "../../src/robot/geometry/vector.ts";
import { between, seededRandom } from "../../src/robot/random.ts";
import { type MjData, type MjModel, mujoco } from "../../src/sim/engine.ts";
import { collides, cornersOf, geomsOf, idOf, nameOf, poseOfFrame, range } from "../../src/sim/model/tree.ts";
import { alone, Rig } from "./rig.ts";

const MODELS = new URL("../../../shared/models/", import.meta.url);
const LINKS = ["base", "shoulder", "upper_arm", "lower_arm", "wrist", "hand", "jaw"];
const AXES: Vec3[] = [
  [1, 0, 0],
  [0, 1, 0],
  [0, 0, 1],
];

interface Recorded {
  model: string;
  poses: { joints: Record<string, number>; position: Vec3; quat: Quat }[];
}

/** MuJoCo takes many seconds to prepare these meshes, so a marker stands for each, and keeps its name and frame. */
function loadMakersModel(): MjModel {
  const text = readFileSync(new URL("so101/so101_new_calib.xml", MODELS), "utf8")
    .replace(
      /<geom type="mesh" class="visual" (.*) mesh="(\w+)".*/g,
      (_, frame, mesh, at) => `<site name="${mesh}.stl@${at}" ${frame}/>`,
    )
    .replace(/<(geom type="mesh"|mesh) .*/g, "");
  return mujoco.MjModel.from_xml_string(text);
}

/** The corners and the middle of each face of a binary STL file. */
function pointsOf(mesh: string): Vec3[] {
  const file = readFileSync(new URL(`so101/assets/${mesh}`, MODELS));
  const vectorAt = (at: number): Vec3 => [file.readFloatLE(at), file.readFloatLE(at + 4), file.readFloatLE(at + 8)];
  return range(file.readUInt32LE(80)).flatMap((face) => {
    const [a, b, c] = [96, 108, 120].map((first) => vectorAt(first + 50 * face));
    return [a, b, c, scale(add(a, add(b, c)), 1 / 3)];
  });
}

describe.skipIf(!existsSync(MODELS))("so101 against its makers' model in ../shared", () => {
  let model: MjModel;
  let data: MjData;
  /** For each link, in the world at the zero pose: its meshes' vertices, and the middles of their faces. */
  let surfaces: Vec3[][];

  function surfaceOf(body: number): Vec3[] {
    return range(model.nsite).flatMap((site) => {
      const [mesh, marks] = nameOf(model, "site", site).split("@");
      if (!marks || model.site_bodyid[site] !== body) return [];
      const { position, quat } = poseOfFrame(data, { body, site });
      return pointsOf(mesh).map((point) => add(position, rotate(quat, point)));
    });
  }

  function atZero(): Rig {
    const rig = new Rig(alone("so101"));
    rig.place(Object.fromEntries(Object.keys(rig.home).map((name) => [name, 0])));
    return rig;
  }

  function boxesOf(rig: Rig, link: string): number[] {
    return geomsOf(rig.model, rig.id("body", link)).filter((geom) => collides(rig.model, geom));
  }

  beforeAll(() => {
    model = loadMakersModel();
    data = new mujoco.MjData(model);
    mujoco.mj_kinematics(model, data);
    surfaces = LINKS.map((_, link) => surfaceOf(link + 1));
  });

  afterAll(() => {
    data.delete();
    model.delete();
  });

  it("has the same joints and limits", () => {
    using rig = atZero();
    expect(Object.keys(rig.home)).toEqual(range(model.njnt).map((joint) => nameOf(model, "joint", joint)));
    for (const [name, { range: limits }] of Object.entries(rig.profile.joints)) {
      const joint = idOf(model, "joint", name) ?? -1;
      for (const end of [0, 1]) expect(limits[end], name).toBeCloseTo(model.jnt_range[2 * joint + end], 5);
    }
  });

  it("matches the recorded poses to 2 µm", () => {
    using rig = atZero();
    const recorded: Recorded[] = JSON.parse(readFileSync(new URL("poses.json", MODELS), "utf8"));
    const poses = recorded.find((entry) => entry.model === "so101/scene.xml")?.poses ?? [];
    expect(poses).toHaveLength(12);
    for (const { joints, position, quat } of poses) {
      rig.place(joints);
      expect(distance(rig.tool.position, position)).toBeLessThan(2e-6);
      expect(rotationAngleBetween(rig.tool.quat, quat)).toBeLessThan(1e-3);
    }
  });

  it("carries every link, the jaw too, as that model does", () => {
    using rig = atZero();
    const random = seededRandom(1);
    const frames = (): Pose[][] =>
      LINKS.map((name, link) => {
        const body = rig.id("body", name);
        return [
          { position: vec3At(rig.data.xpos, body), quat: quatAt(rig.data.xquat, body) },
          { position: vec3At(data.xpos, link + 1), quat: quatAt(data.xquat, link + 1) },
        ];
      });
    const marks = frames().map((pair) => pair.map((frame) => toLocal(frame, [0.1, 0.1, 0.1])));
    for (let round = 0; round < 20; round++) {
      const setting = Object.entries(rig.profile.joints).map(([name, joint]) => [
        name,
        between(random, ...joint.range),
      ]);
      rig.place(Object.fromEntries(setting));
      data.qpos.set(rig.data.qpos);
      mujoco.mj_kinematics(model, data);
      frames().forEach((pair, link) => {
        const [ours, theirs] = pair.map(({ position, quat }, side) => add(position, rotate(quat, marks[link][side])));
        expect(distance(ours, theirs), LINKS[link]).toBeLessThan(1e-5);
      });
    }
  });

  it.each(LINKS)("encloses the meshes of the %s to 0.05 mm", (link) => {
    using rig = atZero();
    let outside = surfaces[LINKS.indexOf(link)];
    expect(outside.length).toBeGreaterThan(1000);
    for (const geom of boxesOf(rig, link)) {
      const [position, quat] = [vec3At(rig.data.geom_xpos, geom), quatAt(rig.data.geom_xquat, geom)];
      const slabs = AXES.map((axis, index) => {
        const normal = rotate(quat, axis);
        return { normal, middle: dot(normal, position), half: rig.model.geom_size[3 * geom + index] + 5e-5 };
      });
      outside = outside.filter((point) =>
        slabs.some(({ normal, middle, half }) => Math.abs(dot(normal, point) - middle) > half),
      );
    }
    expect(outside.length).toBe(0);
  });

  it.each(LINKS)("keeps every corner of the %s's boxes within 20 mm of its meshes", (link) => {
    using rig = atZero();
    const surface = surfaces[LINKS.indexOf(link)];
    const corners = cornersOf(rig.model, rig.data, boxesOf(rig, link));
    expect(corners.filter((corner) => !surface.some((point) => distance(point, corner) < 0.02))).toEqual([]);
  });

  it.each([
    { pad: "fixed_pad", link: "hand", side: 1 },
    { pad: "moving_pad", link: "jaw", side: -1 },
  ])("has its $pad on the real jaw's inner face, standing out from its other boxes", ({ pad, link, side }) => {
    using rig = atZero();
    const [along, inwards] = [rotate(rig.tool.quat, [1, 0, 0]), rotate(rig.tool.quat, [0, 0, side])];
    const farthest = (points: Vec3[], way: Vec3): number =>
      points.reduce((most, point) => Math.max(most, dot(point, way)), -Infinity);
    const { tool } = rig;
    const onFinger = (point: Vec3): boolean => toLocal(tool, point)[0] > -0.05;
    const corners = (geom: number): Vec3[] => cornersOf(rig.model, rig.data, [geom]);
    const ours = corners(rig.id("geom", pad));
    const tip = surfaces[LINKS.indexOf(link)].filter(onFinger);
    const others = boxesOf(rig, link)
      .filter((geom) => geom !== rig.id("geom", pad))
      .flatMap(corners)
      .filter(onFinger);
    expect(farthest(others, inwards)).toBeLessThan(farthest(ours, inwards) - 5e-4);
    for (const way of [along, inwards]) expect(Math.abs(farthest(ours, way) - farthest(tip, way))).toBeLessThan(1e-4);
  });
});

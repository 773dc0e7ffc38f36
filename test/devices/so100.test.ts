import { existsSync, readFileSync } from "node:fs";
import { DOMParser } from "@xmldom/xmldom";
import { Euler, Matrix4, Quaternion, Vector3 } from "three";
import { describe, expect, it } from "vitest";
import { between, seededRandom } from "../../src/robot/random.ts";
import { collides, geomsOf } from "../../src/sim/model/tree.ts";
import { alone, Rig } from "./rig.ts";

const FOLDER = new URL("../../../shared/models/so100/", import.meta.url);
/** Our links' names, by their names in the URDF. */
const LINKS = {
  base: "base",
  shoulder: "shoulder",
  upper_arm: "upper_arm",
  lower_arm: "lower_arm",
  wrist: "wrist",
  gripper: "hand",
  jaw: "jaw",
};
/** The URDF's angles at our zero pose. Its pan is positive in the opposite direction to the servo's. */
const ZERO = { shoulder_lift: 1.8, elbow_flex: -Math.PI / 2, wrist_flex: 1 - Math.PI / 2 };
const BASE = new Matrix4().makeRotationZ(Math.PI / 2).setPosition(0.0388353 - 0.0452, 0, -0.0024);

const child = (element, tag) => element.getElementsByTagName(tag)[0];
const numbers = (element, name) => element.getAttribute(name).split(" ").map(Number);

function readUrdf() {
  const robot = new DOMParser().parseFromString(readFileSync(new URL("so100.urdf", FOLDER), "utf8"), "text/xml");
  const all = (tag) => [...robot.documentElement.childNodes].filter(({ tagName }) => tagName === tag);
  return { joints: all("joint"), links: all("link") };
}

/** Each link's frame in the world, worked out from the URDF alone. */
function framesAt({ joints }, angles) {
  const frames = { base: BASE };
  for (const joint of joints) {
    const name = joint.getAttribute("name");
    const origin = child(joint, "origin");
    const angle = (name === "shoulder_pan" ? -1 : 1) * angles[name] + (ZERO[name] ?? 0);
    frames[child(joint, "child").getAttribute("link")] = frames[child(joint, "parent").getAttribute("link")]
      .clone()
      .multiply(
        new Matrix4()
          .makeRotationFromEuler(new Euler(...numbers(origin, "rpy"), "ZYX"))
          .setPosition(...numbers(origin, "xyz")),
      )
      .multiply(new Matrix4().makeRotationAxis(new Vector3(...numbers(child(joint, "axis"), "xyz")), angle));
  }
  return frames;
}

function verticesOf(link) {
  return [...link.getElementsByTagName("visual")].flatMap((visual) => {
    const file = readFileSync(new URL(child(visual, "mesh").getAttribute("filename"), FOLDER));
    return Array.from({ length: 3 * file.readUInt32LE(80) }, (_, index) => {
      const at = 96 + 50 * Math.floor(index / 3) + 12 * (index % 3);
      return new Vector3(file.readFloatLE(at), file.readFloatLE(at + 4), file.readFloatLE(at + 8));
    });
  });
}

/** How far a point lies outside the nearest of a link's boxes. */
function gapTo(rig, link) {
  const boxes = geomsOf(rig.model, rig.id("body", link))
    .filter((geom) => collides(rig.model, geom))
    .map((geom) => {
      const [w, x, y, z] = rig.data.geom_xquat.subarray(4 * geom);
      return {
        centre: new Vector3().fromArray(rig.data.geom_xpos, 3 * geom),
        turn: new Quaternion(x, y, z, w).invert(),
        half: [...rig.model.geom_size.subarray(3 * geom, 3 * geom + 3)],
      };
    });
  const outside = (point, { centre, turn, half }) =>
    Math.max(
      ...[...point.clone().sub(centre).applyQuaternion(turn)].map((value, axis) => Math.abs(value) - half[axis]),
    );
  return (point) => Math.min(...boxes.map((box) => outside(point, box)));
}

describe.skipIf(!existsSync(FOLDER))("so100 against its makers' URDF in ../shared", () => {
  it.each(Object.keys(LINKS))("encloses the meshes of the %s to 0.1 mm, in any pose", (name) => {
    using rig = new Rig(alone("so100"));
    const urdf = readUrdf();
    const vertices = verticesOf(urdf.links.find((link) => link.getAttribute("name") === name));
    expect(vertices.length).toBeGreaterThan(1000);
    const random = seededRandom(1);
    for (let round = 0; round < 3; round++) {
      const angles = Object.fromEntries(
        Object.entries(rig.profile.joints).map(([joint, { range }]) => [joint, between(random, ...range)]),
      );
      rig.place(angles);
      const [frame, gap] = [framesAt(urdf, angles)[name], gapTo(rig, LINKS[name])];
      const worst = vertices.reduce((most, vertex) => Math.max(most, gap(vertex.clone().applyMatrix4(frame))), -1);
      expect(worst).toBeLessThan(1e-4);
    }
  });
});

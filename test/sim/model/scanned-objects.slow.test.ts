import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it, onTestFinished } from "vitest";
import { describeWorld, launchNotes } from "../../../src/sim/world/describe.ts";
import { SHARED } from "../../support/host.ts";
import { HAS_SHARED_OBJECTS, SCANS } from "../../support/scanned-objects.ts";
import { openWorld } from "../../support/worlds.ts";

const FOLDER = join(SHARED, "objects");
const TABLE = { id: "table", size: [3, 3, 0.1], position: [0, 0, -0.05], fixed: true };
const COLORS = { banana: "yellow", bowl: "red", lemon: "yellow", mug: "red", mustard_bottle: "yellow" };
const NEARLY_CONVEX = ["gelatin_box", "large_marker", "lemon", "tomato_soup_can"];

const scan = (id, rest) => ({ id, mesh: `${id}/textured.obj`, mass: SCANS[id], ...rest });
const ball = (diameter, position) => ({ id: "ball", shape: "sphere", size: Array(3).fill(diameter), position });

function open(...objects) {
  const world = openWorld({ objects: [TABLE, ...objects] }, undefined, FOLDER);
  onTestFinished(() => world.dispose());
  return world;
}

/** The world's last object, some seconds later. */
function after(world, seconds) {
  for (let step = 0; step < seconds / 0.002; step++) world.step();
  return describeWorld(world, "world").objects.at(-1);
}

describe.skipIf(!HAS_SHARED_OBJECTS)("the scanned objects in ../shared", () => {
  it.each(Object.keys(SCANS))("the %s has its published extents and small hulls, and comes to rest", (id) => {
    const row = new RegExp(`\`${id}\`.*\\| (.*) \\|`).exec(readFileSync(join(FOLDER, "README.md"), "utf8"));
    const world = open(scan(id, { position: [0, 0, 0.2], quat: [0.5, 0.3, 0.7, 0.2] }));
    const { size, color } = after(world, 0);
    expect(size.map((side) => Math.round(1000 * side)).join(" × ")).toBe(row[1]);
    expect([color, launchNotes(world)]).toEqual([COLORS[id] ?? color, []]);
    const { geom_contype: solid, geom_dataid: meshes, mesh_vertnum: vertices } = world.model;
    const hulls = [...meshes].filter((mesh, geom) => mesh >= 0 && solid[geom]).map((mesh) => vertices[mesh]);
    expect(Math.max(...hulls)).toBeLessThanOrEqual(64);
    expect(hulls.length === 1).toBe(NEARLY_CONVEX.includes(id));
    const [resting, later] = [after(world, 5), after(world, 2)];
    expect(later.position).toEqual(resting.position.map((along) => expect.closeTo(along, 4)));
  });

  it.each([
    ["bowl", 0.0275, [0.04, 0.01, 0.08], 0.04],
    ["mug", 0.0405, [-0.005, 0, 0.1], 0.03],
  ])("a ball that falls into the %s lies on its floor", (id, height, from, radius) => {
    const [x, y, z] = after(open(scan(id, { position: [0, 0, height] }), ball(0.03, from)), 4).position;
    expect(Math.hypot(x, y)).toBeLessThan(radius);
    // Both floors are within 3 mm of the table.
    expect(z - 0.015).toBeGreaterThan(0.0005);
    expect(z - 0.015).toBeLessThan(0.007);
  });

  it("a bead falls through the handle of the mug", () => {
    const lying = scan("mug", { position: [0, 0, 0.1], quat: [1, 1, 0, 0], fixed: true });
    expect(after(open(lying, ball(0.01, [0.041, 0, 0.2])), 0.19).position).toEqual([0.041, 0, expect.closeTo(0.02, 2)]);
  });
});

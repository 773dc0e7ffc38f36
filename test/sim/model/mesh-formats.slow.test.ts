import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { crc32 } from "node:zlib";
import sharp from "sharp";
import { afterAll, afterEach, describe, expect, it } from "vitest";
import { colorName } from "../../../src/sim/colors.ts";
import { Site } from "../../support/host.ts";
import {
  asGlb,
  asGltf,
  BOX_INSTANCE,
  boxCollada,
  boxGltf,
  COLLADA_FACES,
  objOf,
  paintedBoxObj,
  QUADS,
  quadBoxObj,
  quarteredPicture,
} from "../../support/meshes.ts";

const site = new Site();
site.env = { ARMATURE_CACHE: join(site.folder, "cache") };
await site.startHost();
const agent = await site.agent("reader");
afterEach(() => agent.closeAll());
afterAll(() => site.close());

const SIZE = [0.1, 0.2, 0.3];
const QUARTERS = ["red", "green", "blue", "yellow"];
const [png, jpeg] = [await quarteredPicture(), await quarteredPicture("jpeg")];
site.write("picture.png", png);
site.write("my pictures/a b.jpg", jpeg);
site.write("paint.mtl", "newmtl top\nKd 0 0 0\nmap_Kd -bm 1 C:\\scans\\PICTURE.png\nnewmtl side\nKd 1 0 0\n");

const meshTag = (file, scale = "1 1 1") => `<geometry><mesh filename="${file}" scale="${scale}"/></geometry>`;
const urdf = (content) => site.write("link.urdf", `<robot name="r"><link name="a">${content}</link></robot>`);
const linkOf = async (content) => (await agent.launch(urdf(content))).launched;
const collider = (file, scale) => `<collision>${meshTag(file, scale)}</collision>`;
const near = (values) => values.map((value) => expect.closeTo(value, 5));

/** The colours of the four quarters of the world's one object, seen from above with Y up the picture. */
async function quartersOf(definition) {
  const [{ position, size }] = (await agent.launchDefinition(definition)).launched.objects;
  const top = position.with(2, position[2] + size[2] / 2);
  const cameras = [{ id: "above", position: top.with(2, top[2] + 0.1), lookAt: top, up: [0, 1, 0] }];
  const world = await agent.launchDefinition({ ...definition, cameras });
  const { jpeg } = await world.call("observe", { width: 64, height: 64, labels: false });
  const pixels = await sharp(Buffer.from(jpeg, "base64")).raw().toBuffer();
  return [0, 1, 2, 3].map((quarter) => {
    const at = 3 * (64 * (quarter < 2 ? 8 : 56) + (quarter % 2 ? 56 : 8));
    return colorName([...pixels.subarray(at, at + 3)].map((value) => value / 255));
  });
}

describe("a texture lies upright and unmirrored", () => {
  const files = {
    "painted.obj": paintedBoxObj(SIZE, "paint.mtl"),
    "painted.dae": boxCollada(SIZE, { picture: "my%20pictures/a%20b.jpg" }),
    "painted.glb": asGlb(boxGltf(SIZE, jpeg)),
  };
  it.each(Object.keys(files))("on %s, as an object and in a URDF", async (name) => {
    const mesh = site.write(name, files[name]);
    expect(await quartersOf({ objects: [{ id: "box", mesh }] })).toEqual(QUARTERS);
    expect(await quartersOf({ model: urdf(`<visual>${meshTag(mesh)}</visual>`) })).toEqual(QUARTERS);
  });

  it("on a Collada mesh in MJCF, unless the geom has a colour", async () => {
    site.write("painted.dae", files["painted.dae"]);
    const model = (defaults) =>
      `<mujoco><default><geom type="mesh" ${defaults}/></default><asset><mesh file="painted.dae" scale="2 1 1"/></asset>
      <worldbody><body name="box"><geom mesh="painted"/></body></worldbody></mujoco>`;
    expect(await quartersOf({ mjcf: model("") })).toEqual(QUARTERS);
    expect(await quartersOf({ mjcf: model('rgba="0 0 1 1"') })).toEqual(Array(4).fill("blue"));
    expect((await agent.launchDefinition({ mjcf: model("") })).launched.objects[0].size).toEqual(near([0.2, 0.2, 0.3]));
  });

  it("from a URDF's <texture>", async () => {
    const mesh = site.write("bare.obj", paintedBoxObj(SIZE, "").replace(/mtllib.*/, ""));
    const material = '<material name="m"><texture filename="picture.png"/></material>';
    expect(await quartersOf({ model: urdf(`<visual>${meshTag(mesh)}${material}</visual>`) })).toEqual(QUARTERS);
  });

  it("and is mirrored with its mesh, which is not turned inside out", async () => {
    const visual = `<visual>${meshTag(site.write("painted.obj", files["painted.obj"]), "-1 1 1")}</visual>`;
    expect(await quartersOf({ model: urdf(visual) })).toEqual(["green", "red", "yellow", "blue"]);
  });
});

it("draws an object that is inside out, and one in the world file's colour", async () => {
  const inverted = paintedBoxObj(SIZE, "paint.mtl").replace(
    /^f (.*)/gm,
    (_, rest) => `f ${rest.split(" ").reverse().join(" ")}`,
  );
  const box = { id: "box", mesh: site.write("inverted.obj", inverted) };
  expect(await quartersOf({ objects: [box] })).toEqual(QUARTERS);
  expect(await quartersOf({ objects: [{ ...box, color: "cyan" }] })).toEqual(Array(4).fill("cyan"));
});

describe("Collada", () => {
  it.each(Object.keys(COLLADA_FACES))("has its unit and colour, from <%s>", async (kind) => {
    const mesh = site.write(`${kind}.dae`, boxCollada([100, 200, 300], { unit: 0.001, faces: COLLADA_FACES[kind] }));
    const model = urdf(`<visual>${meshTag(mesh)}</visual>${collider(mesh)}`);
    expect((await agent.launch(model)).launched.objects[0].size).toEqual(near(SIZE));
    expect(await quartersOf({ model })).toEqual(Array(4).fill("blue"));
  });

  it("applies the transforms of nested nodes and of instances, shear included", async () => {
    const library = `<node id="part"><translate sid="t">1 0 0</translate>${BOX_INSTANCE}</node>`;
    const nodes = `<node id="n"><matrix>1 0 1 0  0 1 0 0  0 0 1 0  0 0 0 1</matrix><instance_node url="#part"/></node>
      <node id="n"><rotate>0 0 1 90</rotate><node><scale>2 1 1</scale><instance_node url="#part"/></node></node>`;
    const [{ size, position }] = (await linkOf(collider(site.write("nodes.dae", boxCollada(SIZE, { library, nodes })))))
      .objects;
    expect([size, position]).toEqual([near([1.6, 2.2, 0.3]), near([0.6, 1.1, 0.15])]);
  });

  it("has a skinned mesh in its bind pose", async () => {
    const skin = `<library_controllers><controller id="skin"><skin source="#box">
      <bind_shape_matrix>2 0 0 0  0 1 0 0  0 0 1 0  0 0 0 1</bind_shape_matrix></skin></controller></library_controllers>`;
    const text = boxCollada(SIZE, { nodes: '<node><instance_controller url="#skin"/></node>' });
    const mesh = site.write("skin.dae", text.replace("<library_nodes>", `${skin}$&`));
    expect((await linkOf(collider(mesh))).objects[0].size).toEqual(near([0.2, 0.2, 0.3]));
  });

  it("is turned upright as an object, and not in a URDF", async () => {
    const mesh = site.write("y-up.dae", boxCollada(SIZE, { up: "Y_UP" }));
    expect((await linkOf(collider(mesh))).objects[0].size).toEqual(near(SIZE));
    const { objects, notes } = (await agent.launchDefinition({ objects: [{ id: "box", mesh }] })).launched;
    expect([objects[0].size, notes]).toEqual([near([0.1, 0.3, 0.2]), [expect.stringMatching(/y-up.dae has Y up/)]]);
  });
});

describe("glTF", () => {
  it("is turned upright, with its buffer beside it, and its nodes' transforms", async () => {
    const box = boxGltf(SIZE);
    box.json.nodes = [
      { children: [1], scale: [2, 1, 1] },
      { mesh: 0, translation: [0, 1, 0] },
    ];
    site.write("my box.bin", box.binary);
    const [object] = (await linkOf(collider(site.write("nodes.gltf", asGltf(box, "my%20box.bin"))))).objects;
    expect(object).toMatchObject({ size: near([0.2, 0.2, 0.3]), position: near([0.1, 0.1, 1.15]) });
  });

  it("stays unturned in a URDF whose collision shapes fit it so, with a note", async () => {
    const mesh = site.write("box.gltf", asGltf(boxGltf(SIZE)));
    const solid = '<collision><origin xyz="0.05 0.15 -0.1"/><geometry><box size="0.1 0.3 0.2"/></geometry></collision>';
    const { objects, notes } = await linkOf(`<visual>${meshTag(mesh)}</visual>${solid}`);
    expect(objects[0]).toMatchObject({ size: near([0.1, 0.3, 0.2]), color: "green" });
    expect(notes).toContainEqual(expect.stringMatching(/taken to have Z up/));
  });
});

describe("a file that cannot be used", () => {
  const solid = '<collision><geometry><box size="0.1 0.2 0.3"/></geometry></collision>';
  const edited = (edit) => {
    const box = boxGltf(SIZE);
    return asGltf({ ...box, json: { ...box.json, ...edit(box.json) } });
  };
  const doubling = (node) => Array.from({ length: 40 }, (_, at) => node(at));
  const twice = (at) => `<instance_node url="#n${at}"/>`.repeat(2);
  const CASES = {
    "cut.dae": [boxCollada(SIZE).slice(0, 900), /not a whole Collada mesh/],
    "pointer.glb": ["version https://git-lfs.github.com/spec/v1\n", /Git LFS pointer/],
    "cut.glb": [asGlb(boxGltf(SIZE)).subarray(0, 200), /cut short/],
    "points.obj": [objOf([[0, 0, 0]], []), /has no faces/],
    "stray.obj": [quadBoxObj(SIZE, [[0, 1, 20]]), /line 9: a face uses a vertex/],
    "index.dae": [boxCollada(SIZE).replace("<p>0 ", "<p>99 "), /not a finite number/],
    "stride.dae": [boxCollada(SIZE).replace('stride="3"', 'stride="999999999"'), /stride over 16/],
    "draco.gltf": [edited(() => ({ extensionsRequired: ["KHR_draco_mesh_compression"] })), /Draco/],
    "loop.gltf": [edited(() => ({ nodes: [{ mesh: 0, children: [0] }] })), /contains itself/],
    "vast.gltf": [edited(({ accessors }) => ({ accessors: accessors.with(0, { count: 2e9 }) })), /2000000 triangles/],
    "doubling.gltf": [edited(() => ({ nodes: doubling((at) => ({ children: [at + 1, at + 1] })) })), /every instance/],
    "doubling.dae": [
      boxCollada(SIZE, {
        library: `${doubling((at) => `<node id="n${at}">${twice(at + 1)}</node>`).join("")}<node id="n40">${BOX_INSTANCE}</node>`,
        nodes: `<node>${twice(0)}</node>`,
      }),
      /every instance/,
    ],
  };
  it.each(Object.keys(CASES))("is refused as a collision mesh, and is a note as a visual: %s", async (name) => {
    const [content, cause] = CASES[name];
    site.write(name, content);
    expect((await agent.refusal("launch", { world: urdf(collider(name)) })).message).toMatch(cause);
    const { objects, notes } = await linkOf(`<visual>${meshTag(name)}</visual>${solid}`);
    expect([objects[0].size, notes]).toEqual([SIZE, expect.arrayContaining([expect.stringMatching(cause)])]);
  });

  it.each([
    ["absent.png", /"absent.png", which is not in the project/],
    ["../outside.png", /which is not in the project/],
    ["vast.png", /which has more than 16384 × 16384 pixels/],
    ["drawing.svg", /which is not a whole PNG/],
  ])("is a note as a texture: %s", async (picture, cause) => {
    writeFileSync(join(site.folder, "outside.png"), png);
    const vast = Buffer.from(png);
    // The width and height in its header, and that chunk's checksum.
    for (const at of [16, 20]) vast.writeUInt32BE(50_000, at);
    vast.writeUInt32BE(crc32(vast.subarray(12, 29)), 29);
    site.write("vast.png", vast);
    site.write("drawing.svg", '<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9"/>');
    const { objects, notes } = await linkOf(
      `<visual>${meshTag(site.write("a.dae", boxCollada(SIZE, { picture })))}</visual>`,
    );
    expect([objects[0].color, notes]).toEqual(["grey", expect.arrayContaining([expect.stringMatching(cause)])]);
  });

  it("is a buffer outside the project", async () => {
    writeFileSync(join(site.folder, "outside.bin"), boxGltf(SIZE).binary);
    const world = urdf(collider(site.write("reaching.gltf", asGltf(boxGltf(SIZE), "../outside.bin"))));
    expect((await agent.refusal("launch", { world })).message).toMatch(/outside.bin.* is not in the project/);
  });
});

it.each([
  ["a square", quadBoxObj(SIZE, [QUADS[0]]), "1 1 1"],
  ["a line", quadBoxObj([0.1, 0, 0]), "1 1 1"],
  ["a speck", quadBoxObj(SIZE), "1e-9 1e-9 1e-9"],
])("launches a link whose mesh is %s", async (_, text, scale) => {
  const mesh = site.write("degenerate.obj", text);
  const { objects } = await linkOf(`<visual>${meshTag(mesh, scale)}</visual>${collider(mesh, scale)}`);
  expect(objects[0].size[2]).toBeLessThan(1e-4);
});

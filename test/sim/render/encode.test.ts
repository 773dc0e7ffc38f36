import sharp from "sharp";
import { describe, expect, it } from "vitest";
import { encodePicture } from "../../../src/sim/render/encode.ts";
import { glyphOf } from "../../../src/sim/render/font.ts";
import { drawLabels } from "../../../src/sim/render/labels.ts";
import type { Frame } from "../../../src/sim/render/scene.ts";
import { type Box, colorOfSegment } from "../../../src/sim/render/segments.ts";
import { GALLERY, lookAt, TestScene } from "./test-scene.ts";

const [WIDTH, HEIGHT] = [96, 64];
/** Geoms 0 and 2 make one segment, geom 1 belongs to none, and geom 3 does not show. */
const SEGMENTS = { segmentOfShape: Int32Array.of(1, -1, 1, 0), names: ["hidden", "crate"] };

function paintedFrame(): Frame {
  const size = WIDTH * HEIGHT;
  const [rgb, depth] = [new Uint8Array(3 * size).fill(90), new Float32Array(size)];
  const shapes = new Int32Array(size).fill(-1);
  const patches: [Box, number][] = [
    [[10, 30, 19, 39], 1.2346],
    [[60, 0, 69, 9], 70],
    [[90, 50, 95, 63], 65.535],
  ];
  for (const [geom, [[left, top, right, bottom], metres]] of patches.entries()) {
    for (let y = top; y <= bottom; y++) {
      shapes.fill(geom, y * WIDTH + left, y * WIDTH + right + 1);
      depth.fill(metres, y * WIDTH + left, y * WIDTH + right + 1);
    }
  }
  return { width: WIDTH, height: HEIGHT, rgb, depth, shapes };
}

describe("a picture", () => {
  it("has a box around each segment that shows, and only the images asked for", async () => {
    const { segments, depthPng, segmentationPng } = await encodePicture(paintedFrame(), SEGMENTS);
    expect(segments).toEqual([{ index: 1, box: [10, 30, 95, 63], color: expect.stringMatching(/^#[0-9a-f]{6}$/) }]);
    expect([depthPng, segmentationPng]).toEqual([undefined, undefined]);
  });

  it("gives depth in millimetres, and 0 where it has none or too much", async () => {
    const { depthPng } = await encodePicture(paintedFrame(), { ...SEGMENTS, depth: true });
    expect(await sharp(depthPng).metadata()).toMatchObject({ channels: 1, depth: "ushort" });
    const raw = await sharp(depthPng).toColourspace("grey16").raw({ depth: "ushort" }).toBuffer();
    const at = (x: number, y: number): number => raw.readUInt16LE(2 * (y * WIDTH + x));
    expect([at(10, 30), at(9, 30), at(60, 0), at(95, 63)]).toEqual([1235, 0, 0, 65535]);
  });

  it("paints each segment in the colour that it reports", async () => {
    const { segmentationPng, segments } = await encodePicture(paintedFrame(), { ...SEGMENTS, segmentation: true });
    const pixels = (await sharp(segmentationPng).raw().toBuffer()).toString("hex").match(/.{6}/g) ?? [];
    expect(new Set(pixels)).toEqual(new Set(["000000", segments[0].color.slice(1)]));
    expect(pixels.filter((pixel) => pixel !== "000000")).toHaveLength(10 * 10 + 6 * 14);
  });

  it("keeps its own frame when another is drawn before it is encoded", async () => {
    const stage = await TestScene.ofXml(GALLERY);
    const views = [lookAt([0.5, -1.6, 1], [0, 0, 0]), lookAt([0, 0, 2], [0, 0, 0])];
    const options = { segmentOfShape: new Int32Array(stage.model.ngeom), names: ["all"], depth: true };
    const poses = { positions: stage.data.geom_xpos.slice(), rotations: stage.data.geom_xmat.slice() };
    const inTurn = [];
    for (const view of views) inTurn.push(await encodePicture(stage.render(view), options));
    const atOnce = await Promise.all(views.map((view) => encodePicture(stage.scene.render(poses, view), options)));
    expect(atOnce).toEqual(inTurn);

    const decoded = await sharp(atOnce[0].jpeg).raw().toBuffer();
    const error = stage.render(views[0]).rgb.reduce((sum, value, at) => sum + Math.abs(value - decoded[at]), 0);
    expect(error / decoded.length).toBeLessThan(5);
  });

  it("has labels on its JPEG, and none on the frame", async () => {
    const frame = paintedFrame();
    const darkest = async (labels: boolean): Promise<number> =>
      (await sharp((await encodePicture(frame, { ...SEGMENTS, labels })).jpeg).stats()).channels[1].min;
    expect(await darkest(true)).toBeLessThan(40);
    expect(await darkest(false)).toBeGreaterThan(85);
  });
});

describe("labels", () => {
  it("stay in the picture and off each other when objects crowd a corner", () => {
    const image = { rgb: new Uint8Array(3 * 320 * 240), width: 320, height: 240 };
    const names = Array.from({ length: 8 }, (_, index) => `parcel_${index}`);
    const segments = names.map((_, index) => ({ index, box: [6 * index, 0, 6 * index + 9, 9] as Box, color: "" }));
    const places = drawLabels(image, segments, names);
    const taken = new Set<number>();
    let area = 0;
    for (const [left, top, right, bottom] of places) {
      expect(left >= 0 && top >= 0 && right < 320 && bottom < 240).toBe(true);
      for (let y = top; y <= bottom; y++) for (let x = left; x <= right; x++, area++) taken.add(y * 320 + x);
    }
    expect(places).toHaveLength(8);
    expect(taken.size).toBe(area);
  });

  it("leave most of a crowded picture uncovered", () => {
    const image = { rgb: new Uint8Array(3 * 320 * 240), width: 320, height: 240 };
    const segments = Array.from({ length: 300 }, (_, index) => {
      const [left, top] = [16 * (index % 20), 16 * Math.floor(index / 20)];
      return { index, box: [left, top, left + 5, top + 5] as Box, color: "" };
    });
    const places = drawLabels(image, segments, Array(300).fill("parcel"));
    const area = places.reduce((sum, [left, top, right, bottom]) => sum + (right - left + 1) * (bottom - top + 1), 0);
    expect(area / (320 * 240)).toBeGreaterThan(0.2);
    expect(area / (320 * 240)).toBeLessThanOrEqual(0.25);
  });

  it("have a distinct glyph for each character of an id", () => {
    const alphabet = "abcdefghijklmnopqrstuvwxyz";
    const characters = [...`${alphabet}${alphabet.toUpperCase()}0123456789_-./?`];
    expect(new Set(characters.map((each) => glyphOf(each, 1.5).ink.join())).size).toBe(characters.length);
    expect(glyphOf("箱", 1.5)).toEqual(glyphOf("?", 1.5));
  });

  it("have a distinct colour, never black, for each segment", () => {
    const colors = new Set(Array.from({ length: 50_000 }, (_, index) => colorOfSegment(index).join()));
    expect(colors.size).toBe(50_000);
    expect(colors.has("0,0,0")).toBe(false);
  });
});

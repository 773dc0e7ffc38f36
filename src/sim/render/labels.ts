import { type Glyph, glyphOf, LINE_HEIGHT_ROWS } from "./font.ts";
import type { Box, Rgb, Segment } from "./segments.ts";

/** Pixels per step of the font's grid, in a picture of 640×480 or less. */
const TEXT_SCALE = 1.5;
/** How many labels' heights away from its box a label may move to find room. */
const MAX_RING = 8;
/** The share of a picture that names may cover. With many objects, the smallest get no name. */
const MAX_COVERED_SHARE = 0.25;
const TEXT_COLOR: Rgb = [0, 0, 0];

export interface Image {
  rgb: Uint8Array;
  width: number;
  height: number;
}

const areaOf = ([left, top, right, bottom]: Box): number =>
  Math.max(right - left + 1, 0) * Math.max(bottom - top + 1, 0);

function overlap(a: Box, b: Box): number {
  return areaOf([Math.max(a[0], b[0]), Math.max(a[1], b[1]), Math.min(a[2], b[2]), Math.min(a[3], b[3])]);
}

function gapBetween(a: Box, b: Box): number {
  return Math.hypot(Math.max(0, a[0] - b[2], b[0] - a[2]), Math.max(0, a[1] - b[3], b[1] - a[3]));
}

/** The same for every label: a vision model could mistake a label's colour for its object's. */
const LABEL_COLOR: Rgb = [255, 255, 255];

function blend({ rgb, width, height }: Image, x: number, y: number, color: Rgb, share: number): void {
  if (x < 0 || y < 0 || x >= width || y >= height) return;
  const at = 3 * (y * width + x);
  for (let channel = 0; channel < 3; channel++) rgb[at + channel] += share * (color[channel] - rgb[at + channel]);
}

function fill(image: Image, [left, top, right, bottom]: Box, color: Rgb): void {
  for (let y = top; y <= bottom; y++) for (let x = left; x <= right; x++) blend(image, x, y, color, 1);
}

/** The line lies just outside the box where there is room, so that it hides nothing of a small object. */
function outline(image: Image, box: Box, thickness: number, color: Rgb): void {
  const [left, top] = [Math.max(box[0] - thickness, 0), Math.max(box[1] - thickness, 0)];
  const right = Math.min(box[2] + thickness, image.width - 1);
  const bottom = Math.min(box[3] + thickness, image.height - 1);
  fill(image, [left, top, right, top + thickness - 1], color);
  fill(image, [left, bottom - thickness + 1, right, bottom], color);
  fill(image, [left, top, left + thickness - 1, bottom], color);
  fill(image, [right - thickness + 1, top, right, bottom], color);
}

/** Joins a label to its box by the shortest line. */
function connect(image: Image, label: Box, box: Box, thickness: number, color: Rgb): void {
  const nearestIn = ([left, top, right, bottom]: Box, x: number, y: number): [number, number] => [
    Math.min(Math.max(x, left), right),
    Math.min(Math.max(y, top), bottom),
  ];
  const [fromX, fromY] = nearestIn(label, (box[0] + box[2]) / 2, (box[1] + box[3]) / 2);
  const [toX, toY] = nearestIn(box, fromX, fromY);
  const steps = Math.max(Math.abs(toX - fromX), Math.abs(toY - fromY));
  for (let step = 0; step < steps; step++) {
    const x = Math.round(fromX + ((toX - fromX) * step) / steps);
    const y = Math.round(fromY + ((toY - fromY) * step) / steps);
    fill(image, [x, y, x + thickness - 1, y + thickness - 1], color);
  }
}

function write(image: Image, glyphs: Glyph[], left: number, top: number): void {
  let x = left;
  for (const { width, ink } of glyphs) {
    for (let at = 0; at < ink.length; at++) {
      if (ink[at] > 0) blend(image, x + (at % width), top + Math.floor(at / width), TEXT_COLOR, ink[at]);
    }
    x += width;
  }
}

/** The nearest place around a box where a label hides no other label and, if it can, no small object. */
function placeLabel(image: Image, box: Box, width: number, height: number, labels: Box[], objects: Box[]): Box {
  const [left, top, right, bottom] = box;
  const neighbours = objects.filter((other) => other !== box && areaOf(other) < 4 * areaOf(box));
  let best = { place: box, cost: Infinity };
  for (let ring = 0; ring <= MAX_RING && best.cost > ring; ring++) {
    const gap = 1 + ring * (height + 1);
    const [above, below, middle] = [top - gap - height, bottom + gap + 1, (top + bottom - height) >> 1];
    const corners = [
      ...[above, below].flatMap((y) =>
        [left - 1, right + 2 - width, right + gap, left - gap - width].map((x) => [x, y]),
      ),
      [right + gap + 1, middle],
      [left - gap - width, middle],
    ];
    for (const corner of corners) {
      const x = Math.max(Math.min(corner[0], image.width - width), 0);
      const y = Math.max(Math.min(corner[1], image.height - height), 0);
      const place: Box = [x, y, x + width - 1, y + height - 1];
      const onLabels = labels.reduce((sum, label) => sum + overlap(place, label), 0);
      const onObjects = objects.reduce((sum, object) => sum + overlap(place, object) / areaOf(object), 0);
      // A label that is as near to a neighbour of its object's own size could be read as the neighbour's.
      const misread = neighbours.some((other) => gapBetween(place, other) <= gapBetween(place, box) + height / 2);
      const cost = ring + 100 * onLabels + 10 * onObjects + 2.5 * +misread;
      if (cost < best.cost) best = { place, cost };
    }
  }
  return best.place;
}

/** Draws each segment's box and name, and returns where the names went. */
export function drawLabels(image: Image, segments: Segment[], names: string[]): Box[] {
  const scale = TEXT_SCALE * Math.max(1, Math.min(image.width / 640, image.height / 480));
  const thickness = Math.floor(scale);
  const margin = Math.round(scale);
  const height = Math.round(LINE_HEIGHT_ROWS * scale);
  let room = MAX_COVERED_SHARE * image.width * image.height;
  const named: (Segment & { glyphs: Glyph[]; width: number })[] = [];
  for (const segment of segments.toSorted((a, b) => areaOf(b.box) - areaOf(a.box))) {
    const glyphs = Array.from(names[segment.index], (character) => glyphOf(character, scale));
    const width = glyphs.reduce((sum, glyph) => sum + glyph.width, 2 * margin);
    if (width * height > room) continue;
    room -= width * height;
    named.push({ ...segment, glyphs, width });
  }
  const objects = named.map(({ box }) => box);
  const places: Box[] = [];
  // Small objects choose first: a large one has more room around it.
  const labels = named.toReversed().map(({ box, glyphs, width }) => {
    const place = placeLabel(image, box, width, height, places, objects);
    places.push(place);
    return { box, place, glyphs };
  });
  for (const { box } of segments) outline(image, box, thickness, LABEL_COLOR);
  for (const { box, place } of labels) connect(image, place, box, thickness, LABEL_COLOR);
  for (const { place, glyphs } of labels) {
    fill(image, place, LABEL_COLOR);
    write(image, glyphs, place[0] + margin, place[1]);
  }
  return places;
}

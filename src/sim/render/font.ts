/**
 * Glyphs as strokes. A stroke is a run of points, each two digits: x from 0 to 4, then y from 0 at the top of a
 * capital, through 2 at the top of a small letter and 6 on the baseline, to 8 at the foot of a descender.
 */
const STROKES: Record<string, string> = {
  a: "12324346 4414051646",
  b: "0006 0312324345361605",
  c: "421203051646",
  d: "4046 4332120305163645",
  e: "04444332120305163646",
  f: "30201116 0232",
  g: "4247381808 4332120305163645",
  h: "0006 0312324346",
  i: "0206 0000",
  j: "22271808 2020",
  k: "0006 3204 1436",
  l: "000516",
  m: "0206 03122326 23324346",
  n: "0206 0312324346",
  o: "123243453616050312",
  p: "0208 0312324345361605",
  q: "4248 4332120305163645",
  r: "0206 042232",
  s: "4212031434453606",
  t: "10152636 0232",
  u: "0205163645 4246",
  v: "022642",
  w: "0216233642",
  x: "0246 4206",
  y: "0226 421808",
  z: "02420646",
  A: "062046 1434",
  B: "000636454433 3342413000 0333",
  C: "4130100105163645",
  D: "00062644422000",
  E: "40000646 0333",
  F: "400006 0333",
  G: "41301001051636454323",
  H: "0006 4046 0343",
  I: "0020 1016 0626",
  J: "3035261605",
  K: "0006 4004 1346",
  L: "000646",
  M: "0600234046",
  N: "06004640",
  O: "103041453616050110",
  P: "06003041423303",
  Q: "103041453616050110 2447",
  R: "06003041423303 2346",
  S: "413010010213334445361605",
  T: "0040 2026",
  U: "000516364540",
  V: "002640",
  W: "0016223640",
  X: "0046 4006",
  Y: "002340 2326",
  Z: "00400646",
  0: "102031352616050110",
  1: "012026 0646",
  2: "01103041420646",
  3: "01103041423323 334445361605",
  4: "36300444",
  5: "400002324345361605",
  6: "30100105163645443303",
  7: "004016",
  8: "103041423313020110 1304051636454433",
  9: "16364541301001021343",
  " ": "",
  "-": "0434",
  _: "0747",
  ".": "0606",
  ",": "1607",
  ":": "0202 0606",
  "/": "3007",
  "(": "10010617",
  ")": "00111607",
  "#": "1016 3036 0242 0444",
  "+": "0444 2226",
  "?": "01103041422324 2626",
};

/** Rows of the grid that a line of text takes, with a margin above and below. */
export const LINE_HEIGHT_ROWS = 11;
const TOP_MARGIN_ROWS = 1.8;
/** Columns from a glyph's last point to the next glyph's first. */
const GAP_COLUMNS = 1.8;
const STROKE_WIDTH_COLUMNS = 0.95;

/** How much of each pixel is ink, from 0 to 1. Its width is also the advance. */
export interface Glyph {
  width: number;
  height: number;
  ink: Float32Array;
}

type Point = [x: number, y: number];

function distanceToSegment(x: number, y: number, [fromX, fromY]: Point, [toX, toY]: Point): number {
  const [dx, dy] = [toX - fromX, toY - fromY];
  const share = Math.min(Math.max(((x - fromX) * dx + (y - fromY) * dy) / (dx * dx + dy * dy || 1), 0), 1);
  return Math.hypot(x - fromX - share * dx, y - fromY - share * dy);
}

function drawGlyph(strokes: string, scale: number): Glyph {
  // Points snap to the centres of pixels, which keeps small text crisp.
  const toPoint = (digits: string): Point => [
    Math.round((Number(digits[0]) + GAP_COLUMNS / 3) * scale),
    Math.round((Number(digits[1]) + TOP_MARGIN_ROWS) * scale - 0.5),
  ];
  const lines = strokes.split(" ").map((stroke) => (stroke.match(/../g) ?? []).map(toPoint));
  const segments = lines.flatMap((points) => points.slice(1).map((point, index) => [points[index], point]));
  const width =
    Math.max(0, ...lines.flat().map(([x]) => x)) + Math.round((strokes ? (2 * GAP_COLUMNS) / 3 : 3) * scale);
  const height = Math.round(LINE_HEIGHT_ROWS * scale);
  const ink = Float32Array.from({ length: width * height }, (_, at) => {
    const distances = segments.map(([from, to]) => distanceToSegment(at % width, Math.floor(at / width), from, to));
    return Math.min(Math.max((STROKE_WIDTH_COLUMNS * scale) / 2 + 0.5 - Math.min(...distances), 0), 1);
  });
  return { width, height, ink };
}

let drawn = { scale: 0, glyphs: new Map<string, Glyph>() };

/** `scale` is pixels per step of the grid. A character that the font lacks is drawn as a question mark. */
export function glyphOf(character: string, scale: number): Glyph {
  if (drawn.scale !== scale) drawn = { scale, glyphs: new Map() };
  const strokes = STROKES[character] ?? STROKES["?"];
  const glyph = drawn.glyphs.get(strokes) ?? drawGlyph(strokes, scale);
  drawn.glyphs.set(strokes, glyph);
  return glyph;
}

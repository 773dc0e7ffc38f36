import * as fc from "fast-check";
import { describe, expect, it } from "vitest";
import type { MachineLimits, SegmentListener } from "../../../src/hardware/drivers/driver.ts";
import { checkProgram } from "../../../src/hardware/drivers/gcode/program.ts";
import { GrblInterpreter, type GrblState } from "../../../src/hardware/drivers/grbl/interpreter.ts";
import { initialState, MarlinInterpreter } from "../../../src/hardware/drivers/marlin/interpreter.ts";
import { ArmatureError } from "../../../src/platform/errors.ts";
import { cutAt, limitsOf, never, refusal } from "./gcode-rig.ts";

/** Homed, at machine zero. Its work travel is X -20..280, Y -20..160, Z -15..30. */
const ROUTER: GrblState = {
  position: [0, 0, 0],
  trusted: [true, true, true],
  modes: { motion: "G0", plane: "G17", units: "G21", distance: "G90", system: "G54", spindle: "M5", coolant: "M9" },
  feed: 0,
  speed: 0,
  points: { G54: [20, 20, -30], G55: [100, 50, -10], G28: [0, 0, 0], G30: [310, 0, 0], G92: [0, 0, 0] },
  toolLength: 0,
  rapidFeed: 12_000,
  hasMist: false,
};

type Program = string | Uint8Array[];
const source = (program: Program) => () => (typeof program === "string" ? [Buffer.from(program)] : program);
const onGrbl = (program: Program, changes?: Partial<MachineLimits>, pen?: SegmentListener) =>
  checkProgram(source(program), new GrblInterpreter(ROUTER, limitsOf("grbl", changes), pen), never);
function onMarlin(program: Program, changes?: Partial<MachineLimits>) {
  const limits = limitsOf("marlin", changes);
  return checkProgram(source(program), new MarlinInterpreter(initialState(limits.travel), limits), never);
}

describe("a GRBL program", () => {
  it.for([
    ["inches", "G20 G0 X1 Y2", [45.4, 70.8, 0]],
    ["relative moves", "G0 X10\nG91\nX5 Y5\nX5\nG90 Z0", [40, 5, -30]],
    ["another work offset", "G55 G0 X1 Y2 Z3", [101, 52, -7]],
    ["machine coordinates, for one line", "G53 G0 X5\nY5", [5, 25, 0]],
    ["G92, and its clearing", "G0 X10 Y10\nG92 X0 Y0\nX5\nG92.1\nY5", [35, 25, 0]],
    ["a tool's length", "G43.1 Z10\nG0 Z0", [0, 0, -20]],
    ["G28 for one axis", "G0 X10 Y10 Z0\nG28 G91 Z0", [30, 30, 0]],
    ["the very edge of the travel", "G0 X280 Y160 Z-15", [300, 180, -45]],
    ["a tape mark, a number and block delete", "%\nO100 (part)\n/N10 G0 X1\n%", [21, 0, 0]],
  ] as const)("follows %s", async ([, program, end]) => {
    expect((await onGrbl(program)).end).toEqual(end);
  });

  it.for([
    ["a half circle, clockwise", "G2 X40 Y20 I10", [40, 40, -10], [60, 50, -10]],
    ["a half circle, the other way", "G3 X40 Y20 I10", [40, 30, -10], [60, 40, -10]],
    ["a whole circle", "G2 X20 Y20 J10", [30, 40, -10], [50, 60, -10]],
    ["a quarter by its radius", "G2 X30 Y30 R10", [40, 40, -10], [50, 50, -10]],
    ["three quarters by a negative radius", "G2 X30 Y30 R-10", [30, 40, -10], [50, 60, -10]],
    ["the ZX plane", "G18 G2 X30 Z20 I5", [40, 40, -15], [50, 40, -10]],
    ["the YZ plane", "G19 G2 Y30 Z20 J5", [40, 40, -10], [40, 50, -5]],
  ] as const)("bounds and draws an arc: %s", async ([, arc, min, max]) => {
    const drawn: number[][] = [];
    const pen: SegmentListener = (from, to, working) => working && drawn.push(from, to);
    expect((await onGrbl(`G0 X20 Y20 Z20 F100\n${arc}`, {}, pen)).bounds).toEqual({ min, max });
    for (const axis of [0, 1, 2]) {
      expect(Math.min(...drawn.map((point) => point[axis]))).toBeCloseTo(min[axis], 1);
      expect(Math.max(...drawn.map((point) => point[axis]))).toBeCloseTo(max[axis], 1);
    }
  });

  it("is timed by its feeds, dwells and rapids", async () => {
    expect((await onGrbl("G91 G1 X60 F600\nG4 P2\nG0 Y50", { rapidShare: 0.25 })).seconds).toBe(6 + 2 + 1);
  });

  it.for([
    ["G0 X280.001", {}, "machine X 300.001, and the limit is 300"],
    ["G0 Z-15.001", {}, "machine Z -45.001, and the limit is -45"],
    ["G20 G0 X12", {}, "machine X 324.8"],
    ["G91 G0 Y-1", {}, "machine Y -1"],
    ["G30", {}, "machine X 310"],
    ["G28 X290", {}, "machine X 310"],
    ["G3 X0 Y-20 I10 F100", {}, "machine Y -10"],
    ["G1 X1 F3001", { maxFeed: 3000 }, "3001 mm/min, and the limit is 3000"],
    ["G20 G1 X1 F120", { maxFeed: 3000 }, "3048 mm/min"],
    ["M3 S24001", {}, "S is 24001, and the limit is 24000"],
    ["M4", { maxSpindle: 0 }, "No spindle or laser"],
    ["G0 X1", { rapidShare: 0.1 }, "A G1 with F can go slower"],
  ] as const)("is refused for the limit that %s breaks", async ([line, changes, text]) => {
    await expect(onGrbl(`(first)\n${line}`, changes)).rejects.toMatchObject(refusal("forbidden", 2, text));
  });

  it("may use a limit that is a share of another to the full", async () => {
    await expect(onGrbl("G1 X1 F3480 M3 S24000", { maxFeed: 0.29 * 12_000 })).resolves.toMatchObject({ lines: 1 });
  });

  it.for([
    ["$130=900", "settings"],
    ["$X", "$ command"],
    ["G10 L2 P1 X0", "settings"],
    ["G28.1", "settings"],
    ["G38.2 Z-5 F10", "Probing"],
    ["M0", "waits for a person"],
    ["T2 M6", "waits for a person"],
    ["G93", "G94"],
    ["G81 X1 Y1", "not supported"],
    ["G0 A90", "A words"],
    ["G1 X1", "no feed"],
    ["G0 G1 X1", "cannot share a line"],
    ["G0 X1 X2", "twice"],
    ["G0 X1,5", '"," is out of place'],
    ["G0 X1 (open", "not closed"],
    ["G2 X0 Y-20 I9 F100", "more decimals"],
    ["G2 X0 Y-20 R9 F100", "cannot span"],
    ["G0 X99999999", "too large"],
    [`(${"x".repeat(70_000)})`, "Check that the file is G-code"],
  ])("is refused for bad line %#", async ([line, text]) => {
    await expect(onGrbl(`G21\n${line}`)).rejects.toMatchObject(refusal("invalid_argument", 2, text));
  });

  it("may not move after its end, which takes the limit off its rapids", async () => {
    await expect(onGrbl("M30\nG0 X1")).rejects.toMatchObject(refusal("invalid_argument", 2, "after the program's end"));
  });

  it("may lift the tool outside its box and move into it, and nothing else", async () => {
    const box: Partial<MachineLimits> = { travel: { x: [50, 100], y: [50, 100], z: [-20, 0] } };
    expect((await onGrbl("G53 G0 Z0\nG0 X40 Y40", box)).end).toEqual([60, 60, 0]);
    await expect(onGrbl("G0 Z20", box)).rejects.toMatchObject(refusal("forbidden", 1, "machine X 0"));
  });
});

describe("a Marlin program", () => {
  it.for([
    ["inches", "G20\nG1 X1 Y2 F10", [25.4, 50.8, 0]],
    ["relative moves", "G1 X10\nG91\nG1 X5 Z1\nG1 X5", [20, 0, 1]],
    ["G92", "G1 X10\nG92 X100\nG1 X105", [15, 0, 0]],
    ["homing, which clears G92", "G1 X10 Y10\nG92 X0\nG28 X\nG1 X5", [5, 10, 0]],
    ["a message", "M117 G1 X999 ready!", [0, 0, 0]],
    ["heat at the limits", "M104 S260\nM190 S110", [0, 0, 0]],
  ] as const)("follows %s", async ([, program, end]) => {
    expect((await onMarlin(`G28\n${program}`)).end).toEqual(end);
  });

  it.for([
    ["G1 Z250.001", "forbidden", "machine Z 250.001"],
    ["G3 X20 I10", "forbidden", "machine Y -10"],
    ["G1 X1 F30001", "forbidden", "limit is 30000"],
    ["G1 X1 F0.000004", "invalid_argument", "feed of 0"],
    ["M220 S101", "forbidden", "raise feeds"],
    ["M104 S261", "forbidden", "hotend to 261 °C"],
    ["M109 R261", "forbidden", "hotend to 261 °C"],
    ["M140 S111", "forbidden", "bed to 111 °C"],
    ["M3 S1", "forbidden", "No spindle or laser"],
    ["M500", "invalid_argument", "settings"],
    ["M92 X160", "invalid_argument", "settings"],
    ["M211 S0", "invalid_argument", "settings"],
    ["M302 P1", "invalid_argument", "settings"],
    ["M203 X900", "invalid_argument", "machine limits"],
    ["M84 S5", "invalid_argument", "S is not supported"],
    ["M24", "invalid_argument", "SD card"],
    ["M600", "invalid_argument", "waits for a person"],
    ["M104 T1 S200", "invalid_argument", "first hotend"],
    ["M110 N5", "invalid_argument", "not supported"],
    ["G91 G1 X1", "invalid_argument", "one command a line"],
  ])("is refused for %s", async ([line, code, text]) => {
    await expect(onMarlin(`G28\n${line}`)).rejects.toMatchObject(refusal(code, 2, text));
  });

  it("may not move before homing, or after the motors let go", async () => {
    await expect(onMarlin("G1 X1")).rejects.toMatchObject(refusal("wrong_state", 1, "needs homing"));
    await expect(onMarlin("G28\nM84 Y\nG1 X1")).rejects.toMatchObject(refusal("wrong_state", 3, "its Y"));
  });
});

describe("a program's text", () => {
  const LINES = ["G21 G90 (größe)", "", "G0 X10 Y10 ; über", "  ", "G1 Z29 F100", "G2 X30 Y10 I10"];
  const plain = LINES.join("\n");
  const expected = { lines: 6, end: [50, 30, -1], bounds: { max: [50, 40, 0] } };

  it.for([
    ["a BOM", Buffer.from(`\uFEFF${plain}`)],
    ["CRLF", Buffer.from(`${LINES.join("\r\n")}\r\n`)],
    ["CR", Buffer.from(LINES.join("\r"))],
    ["lower case", Buffer.from(plain.toLowerCase())],
    ["tabs", Buffer.from(plain.replaceAll(" ", "\t"))],
    ["no spaces", Buffer.from(plain.replaceAll(" ", ""))],
    ["Latin-1 comments", Buffer.from(plain, "latin1")],
  ] as const)("reads the same with %s, however its bytes are split", async ([, bytes]) => {
    const property = fc.property(fc.array(fc.nat(), { maxLength: 40 }), async (cuts) => {
      expect(await onGrbl(cutAt(bytes, cuts))).toMatchObject(expected);
    });
    await fc.assert(property, { seed: 1, numRuns: 50 });
  });

  it("is refused as UTF-16, with advice on how to save it", async () => {
    const bytes = Buffer.from(`\uFEFF${plain}`, "utf16le");
    await expect(onGrbl([bytes])).rejects.toMatchObject(refusal("invalid_argument", 1, "UTF-8"));
  });

  it.for(["", "%\n(only a heading)\n"])("is refused if it holds no command, as after a failed export", async (text) => {
    await expect(onGrbl(text)).rejects.toThrow("holds no command");
  });

  it("is not quoted by the error, since it may be another kind of file", async () => {
    expect((await onGrbl("token=hunter2").catch((error) => error)).message).toMatch(/^Line 1: "=" is out of place/);
  });

  it("when corrupted, is refused at a line or stays within the travel", async () => {
    const edits = fc.array(fc.tuple(fc.nat(), fc.nat(255)), { minLength: 1, maxLength: 3 });
    const property = fc.property(edits, fc.boolean(), async (changes, isGrbl) => {
      const bytes = Buffer.from(isGrbl ? plain : "G28\nM104 S200\nG1 X10 Y10 E1 F900\nG2 X30 Y10 I10\n");
      for (const [at, byte] of changes) bytes[at % bytes.length] = byte;
      const result = await (isGrbl ? onGrbl : onMarlin)([bytes]).catch((error) => error);
      if (result instanceof ArmatureError) return void expect(result.details.line).toBeGreaterThan(0);
      for (const [axis, [lower, upper]] of Object.values(limitsOf(isGrbl ? "grbl" : "marlin").travel).entries())
        expect(result.end[axis] >= lower && result.end[axis] <= upper).toBe(true);
    });
    await fc.assert(property, { seed: 2, numRuns: 2000 });
  });
});

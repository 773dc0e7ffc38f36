// Each expected byte here is written out from the firmwares' manuals, and holds both the codec and the emulator.
import * as fc from "fast-check";
import { describe, expect, it, onTestFinished } from "vitest";
import { isBanner, parseReport, RAPID_OVERRIDE, REALTIME } from "../../../src/hardware/drivers/grbl/codec.ts";
import { GrblSender } from "../../../src/hardware/drivers/grbl/sender.ts";
import {
  frame,
  isHalt,
  isOk,
  parseHeaters,
  parsePosition,
  parseResend,
} from "../../../src/hardware/drivers/marlin/codec.ts";
import type { Port } from "../../../src/hardware/drivers/serial-port.ts";
import {
  emulateGrbl,
  type GrblEmulatorState,
  type GrblOptions,
} from "../../../src/hardware/emulators/grbl/emulator.ts";
import {
  emulateMarlin,
  type MarlinEmulatorState,
  type MarlinOptions,
} from "../../../src/hardware/emulators/marlin/emulator.ts";
import { until } from "../../support/host.ts";
import { bare, cutAt, heardFrom, never } from "./gcode-rig.ts";

const BANNER = "Grbl 1.1h ['$' for help]";
const REPORT = "<Idle|MPos:-4.000,0.000,0.000|FS:0,0>";
const POSITION = "X:0.00 Y:127.00 Z:145.00 E:0.00 Count X: 0 Y:10160 Z:116000";
const FRAMES = [
  [0, "M110 N0", "N0 M110 N0*125\n"],
  [1, "M115", "N1 M115*39\n"],
  [2, "M400", "N2 M400*37\n"],
  [3, "M114", "N3 M114*36\n"],
  [3, "T0", "N3 T0*57\n"],
  [4, "G92 E0", "N4 G92 E0*67\n"],
  [5, "G28", "N5 G28*22\n"],
  [7, "M190 S95", "N7 M190 S95*83\n"],
] as const;

const router = (options?: GrblOptions) => bare<GrblEmulatorState>((send) => emulateGrbl(send, options), onTestFinished);
const printer = (options?: MarlinOptions) =>
  bare<MarlinEmulatorState>((send) => emulateMarlin(send, options), onTestFinished);

describe("GRBL's codec", () => {
  it("has the real-time bytes", () => {
    const bytes = [REALTIME.status, REALTIME.hold, REALTIME.reset, REALTIME.fullFeed, REALTIME.fullSpindle];
    const all = [...bytes, RAPID_OVERRIDE[100], RAPID_OVERRIDE[50], RAPID_OVERRIDE[25]].join("");
    expect(Buffer.from(all, "latin1").toString("hex")).toBe("3f21189099959697");
  });

  it("reads reports, with their fields in any order", () => {
    expect(parseReport(REPORT)).toEqual({ state: "Idle", machine: [-4, 0, 0], spindle: 0 });
    expect(parseReport("<Hold:1|WPos:1.5,2,-3|Ov:120,25,100|Pn:XZ|WCO:20.000,20.000,-30.000|FS:500,8000>")).toEqual({
      state: "Hold:1",
      work: [1.5, 2, -3],
      workOffset: [20, 20, -30],
      overrides: [120, 25, 100],
      spindle: 8000,
    });
    for (const state of ["Run", "Hold:0", "Jog", "Alarm", "Door:3", "Check", "Home", "Sleep"])
      expect(parseReport(REPORT.replace("Idle", state))?.state).toBe(state);
  });

  it("takes no other line for a report or a banner", () => {
    expect(isBanner(BANNER)).toBe(true);
    for (const line of [
      "ok",
      "[VER:1.1h.20190825:]",
      "[MSG:Grbl 1.1]",
      "<Idle,MPos:0.000,0.000,0.000>",
      "<Idle|MPos:1,2>",
    ])
      expect([isBanner(line), parseReport(line)], line).toEqual([false, undefined]);
  });

  it("counts lines of 25, 40, 31, 58 and 20 bytes as the manual does", async () => {
    const written: number[] = [];
    let reply = (_: Buffer) => {};
    const port = { lost: never, onData: (hear) => (reply = hear), write: async (bytes) => written.push(bytes.length) };
    const link = new GrblSender(port as unknown as Port);
    const after = async (text: string) => {
      reply(Buffer.from(text));
      await new Promise(setImmediate);
      return written;
    };
    void (async () => {
      for (const bytes of [25, 40, 31, 58, 20]) await link.send("X".repeat(bytes - 1), never);
    })();
    expect(await after(`${REPORT}\r\n[MSG:ok]\r\n>G54:ok\r\n`)).toEqual([25, 40, 31]);
    expect(await after("ok\r\n")).toEqual([25, 40, 31]);
    expect(await after("ok\r\n")).toEqual([25, 40, 31, 58, 20]);
  });
});

describe("the GRBL emulator", () => {
  it("gives the known exchanges", async () => {
    const { say, greeting, truth } = router({ speedup: 1000 });
    expect(greeting).toBe(`\r\n${BANNER}\r\n`);
    expect(say("\x0a")).toBe("ok\r\n");
    expect(say("\x0d\x0a")).toBe("ok\r\nok\r\n");
    expect(say("$I\n")).toBe("[VER:1.1h.20190825:]\r\n[OPT:VZ,15,128]\r\nok\r\n");
    expect(say("/g53 g0 x-4\n")).toBe("ok\r\n");
    await until(() => !truth().moving);
    expect(say("\x3f")).toContain("|WCO:20.000,20.000,-30.000");
    expect(say("\x3f")).toBe(`${REPORT}\r\n`);
    expect(say("\x18")).toBe(`\r\n${BANNER}\r\n`);
  });

  it("slows in a hold with its spindle on, even for a ! in a comment", async () => {
    const { say, truth } = router({ speedup: 0.5 });
    say("M3 S1000\nG1 X250 F6000\n");
    await until(() => truth().position[0] > 0);
    expect(say("(\x21)\x3f")).toMatch(/^<Hold:1\|/);
    await until(() => say("\x3f").startsWith("<Hold:0|"));
    expect(truth().spindle).toBe(1000);
    expect(say("\x18")).not.toContain("ALARM");
    expect(truth()).toMatchObject({ state: "Idle", spindle: 0, queued: 0 });
  });

  it("raises alarm 3 at a reset in motion, and is then locked", () => {
    const { say } = router();
    say("G1 X250 F10\n");
    expect(say("\x18")).toContain(`ALARM:3\r\n\r\n${BANNER}\r\n`);
    expect(say("G0 X1\n")).toBe("error:9\r\n");
  });

  it("gives GRBL's error numbers", () => {
    const { say } = router();
    const errors = { "%": 1, GX: 2, [`G0X${"0".repeat(77)}`]: 11, G81: 20, G1X1: 22, "G2X0Y-20I9F1": 33 };
    for (const [line, number] of Object.entries(errors)) expect(say(`${line}\n`), line).toBe(`error:${number}\r\n`);
  });

  it("drops what does not fit in 128 bytes", () => {
    const { say, truth } = router();
    say("G4 P100\n");
    expect(say("G21\n".repeat(33))).toBe("");
    expect(truth().overflows).toBe(4);
  });
});

describe("Marlin's codec", () => {
  it.for(FRAMES)("frames line %i, %s", ([number, command, bytes]) => {
    expect(frame(number, command)).toBe(bytes);
  });

  it("reads its messages", () => {
    expect(parsePosition(POSITION)).toEqual([0, 127, 145]);
    expect(parseHeaters("ok T:21.2 /0.0 B:59.8 /60.0 @:0 B@:127")).toEqual({
      hotend: { celsius: 21.2, target: 0 },
      bed: { celsius: 59.8, target: 60 },
    });
    expect(["Resend: 51", "Resend:51", "rs 51", "Resend: 5x"].map(parseResend)).toEqual([51, 51, 51, undefined]);
    expect(["ok", "ok T:21.2 /0.0", "wait", "echo:busy: processing", " T:21.2 /0.0"].filter(isOk)).toHaveLength(2);
    expect(isHalt("Error:Printer halted. kill() called!")).toBe(true);
    expect(isHalt("Error:checksum mismatch, Last Line: 50")).toBe(false);
  });
});

describe("the Marlin emulator", () => {
  it("passes over a letter of G92 that has no number", () => {
    const { say } = bare<MarlinEmulatorState>(emulateMarlin, onTestFinished);
    expect(say("G92 X Y5\nM114\n")).toContain("X:0.00 Y:5.00");
  });

  it.for(FRAMES)("takes line %i, %s, and no copy with a flipped bit", ([number, , bytes]) => {
    const { say, truth } = printer();
    say(frame(number - 1, `M110 N${number - 1}`));
    const broken = bytes.replace(/.(?=\*)/, (last) => String.fromCharCode(last.charCodeAt(0) ^ 1));
    expect(say(broken)).toBe(`Error:checksum mismatch, Last Line: ${number - 1}\nResend: ${number}\nok\n`);
    expect(say(bytes)).not.toMatch(/Error|Unknown/);
    expect(truth().resends).toBe(1);
  });

  it("gives the known answers", () => {
    const { say, greeting } = printer({ emergencyParser: false });
    expect(greeting).toBe("start\n");
    expect(say("N0 M110 N0*125\n")).toBe("ok\n");
    expect(say("N1 M115*39\n")).toMatch(/\nCap:EMERGENCY_PARSER:0\nok\n$/);
    expect(say("N3 M114*36\n")).toMatch(/^Error:.*\nResend: 2\nok\n$/);
    expect(say("\n; nothing\n")).toBe("");
    expect(say("M9999\n")).toMatch(/^echo:Unknown command.*\nok\n$/);
    expect(say("M105\n")).toMatch(/^ok T:21\.00 \/0\.00 B:21\.00 \/0\.00/);
    expect(say("G1 Y127 Z145 F1\nM114\n")).toContain("X:0.00 Y:127.00 Z:145.00 E:0.00 Count X:0 Y:0 Z:0\n");
  });

  it("keeps its heat after M108 and M410, and loses it with M112", () => {
    const { say, truth } = printer();
    expect(say("G1 X100 F1\nM190 S95\n")).toBe("ok\n");
    say("M108\nM410\nG1 X50\n");
    expect(truth()).toMatchObject({ queued: 0, heaters: { bed: { target: 95 } } });
    say("M112\n");
    expect(truth()).toMatchObject({ killed: true, heaters: { bed: { target: 0 } } });
  });

  it.for([true, false])("acts on M410 behind a full queue only with its emergency parser (%s)", (emergencyParser) => {
    const { say, truth } = printer({ emergencyParser });
    say(`G1 X100 F1\n${"M400\n".repeat(4)}`);
    say("M410\n");
    expect(truth().moving).toBe(!emergencyParser);
  });
});

describe("replies", () => {
  const LINES = [BANNER, "ok", REPORT, "error:20", POSITION, "Resend: 51", "ok T:21.2 /0.0 B:20.9 /0.0"];
  const bytes = Buffer.from(LINES.map((line, index) => line + (index < 4 ? "\r\n" : "\n")).join(""));

  it("are the same however their bytes are split", async () => {
    const property = fc.property(fc.array(fc.nat(), { maxLength: 200 }), (cuts) => {
      expect(heardFrom(cutAt(bytes, cuts))).toEqual(LINES);
    });
    await fc.assert(property, { seed: 1, numRuns: 500 });
  });

  it("give only finite numbers when corrupted, and recover at the next line", async () => {
    const edits = fc.array(fc.tuple(fc.nat(bytes.length - 1), fc.nat(255)), { minLength: 1, maxLength: 8 });
    const property = fc.property(edits, (changes) => {
      const corrupt = Buffer.from(bytes);
      for (const [at, byte] of changes) corrupt[at] = byte;
      const heard = heardFrom([corrupt, Buffer.from("\n"), bytes]);
      const parsed = [parseReport, parsePosition, parseHeaters, parseResend].flatMap((parse) => heard.map(parse));
      expect(JSON.stringify(parsed.filter((value) => value !== undefined))).not.toContain("null");
      expect(heard.slice(-LINES.length)).toEqual(LINES);
    });
    await fc.assert(property, { seed: 2, numRuns: 2000 });
  });

  it("are garbled if a number has too many digits to be finite", () => {
    const vast = "9".repeat(400);
    expect(parseReport(REPORT.replace("4", vast))).toBeUndefined();
    expect(parsePosition(POSITION.replace("127", vast))).toBeUndefined();
    expect(parseHeaters(`T:${vast} /0.0`)).toBeUndefined();
    expect(parseResend(`Resend: ${vast}`)).toBeUndefined();
  });

  it("keep a bounded part of a line that never ends", () => {
    const noise = Array.from({ length: 1000 }, () => Buffer.alloc(1000, "x"));
    expect(heardFrom([...noise, Buffer.from("\nok\n")]).map(({ length }) => length)).toEqual([1024, 2]);
  });
});

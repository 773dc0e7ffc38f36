import { expect } from "vitest";
import { dynamixelCodec } from "../../src/hardware/drivers/dynamixel/codec.ts";
import { feetechCodec } from "../../src/hardware/drivers/feetech/codec.ts";
import { followProgram } from "../../src/hardware/drivers/gcode/program.ts";
import { parseReport } from "../../src/hardware/drivers/grbl/codec.ts";
import { GrblInterpreter } from "../../src/hardware/drivers/grbl/interpreter.ts";
import { readParser, readSettings } from "../../src/hardware/drivers/grbl/queries.ts";
import { frame, parseHeaters, parsePosition, parseResend } from "../../src/hardware/drivers/marlin/codec.ts";
import { initialState, MarlinInterpreter } from "../../src/hardware/drivers/marlin/interpreter.ts";
import { ReplyReader, requests } from "../../src/hardware/drivers/servos/codec.ts";
import { dynamixelFirmware } from "../../src/hardware/emulators/dynamixel/firmware.ts";
import { feetechFirmware } from "../../src/hardware/emulators/feetech/firmware.ts";
import type { EmulatedMotion } from "../../src/hardware/emulators/gcode/motion.ts";
import { emulateGrbl } from "../../src/hardware/emulators/grbl/emulator.ts";
import { GrblFirmware } from "../../src/hardware/emulators/grbl/firmware.ts";
import { emulateMarlin } from "../../src/hardware/emulators/marlin/emulator.ts";
import { EmulatedPrinter } from "../../src/hardware/emulators/marlin/printer.ts";
import { emulateArm } from "../../src/hardware/emulators/servos/arm.ts";
import { readDevice } from "../../src/sim/devices.ts";
import { heardFrom, limitsOf, never, sourceOf } from "../hardware/drivers/gcode-rig.ts";
import { expectFinite, fuzz } from "./fuzz.ts";

const ROUTING = [
  "%\nO12 (lid)\nG21 G90 G17\nM3 S9000\nG0 X10 Y10 Z5\nG1 Z-1 F300 ; down\nG2 X30 Y10 I10 J0\nG3 X40 Y20 R10\nM5\nM30\n",
  "N1 G20 G0 X1 Y1\nG91\nG1 X0.5 F20\nG2 X0 Y0 I0.1\nG90 G21\nG92 X0 Y0\nG1 X5 Y5\nG92.1\nG4 P0.5\nG28 Z1\n",
  "G55\nG53 G0 X299 Y1 Z-1\nG43.1 Z-10\nG1 X290 Z-5 F12000\nG18 G2 X280 Z-5 R-5\nG49\nG19 G3 Y11 Z-15 J5\nG30\n",
  "G0 X0 Y-19 Z0\nG2 X0 Y-18.99 R-0.5 F100\nG1 X-19\nG3 X-19 Y-18.989 I0.5\nG2 X-19 Y-18 R40\n",
];
const PRINTING = [
  "M140 S60\nM104 S200\nG28\nM82\nG92 E0\nG1 Z0.2 F900\nG1 X10 Y10 E1\nG2 X30 Y10 I10 J0 E2\nM106 S255\nM117 Hi\nM84\n",
  "G28 X Y\nG28 Z\nG20\nG0 X1 Y1 F100\nG91\nG3 X0.5 Y0.5 R0.5\nG21\nG90\nG92 X0\nG1 X5\nG4 P10\nM220 S50\nM400\n",
  "G28\nG1 X219 Y1 F30000\nG3 X219 Y1.01 I-0.5 J0.005\nG1 X100\nG2 X100.5 Y1 R40\nG2 X101 Y1.5 I0.5\n",
];

/** Runs what an emulator has planned, and holds each of its moves to the limits. It shares no code with the checker. */
function travel(motion: EmulatedMotion, { travel: box, maxFeed }): void {
  const ranges = [box.x, box.y, box.z];
  for (const move of motion.queue.splice(0)) {
    if (!(move.feed() > 0 && move.feed() <= maxFeed + 1e-6)) throw new Error(`It moves at ${move.feed()} mm/min`);
    for (let step = 0; step <= 32; step++) {
      const point = move.pointAt(step / 32);
      // An arc's end may lie 0.005 mm off its circle.
      if (!point.every((value, axis) => value > ranges[axis][0] - 0.006 && value < ranges[axis][1] + 0.006))
        throw new Error(`It passes through ${point}`);
    }
    motion.position = move.target;
  }
}

async function stepsOf(interpreter, bytes: Buffer) {
  const steps = [];
  const lines = await followProgram(sourceOf(bytes), interpreter, never, async (step) => void steps.push(step));
  return { steps, summary: interpreter.path.summary(lines) };
}

/** What an emulated GRBL answers to each question of a survey. */
function surveyed(): string {
  let said = "";
  const device = emulateGrbl((bytes) => (said += Buffer.from(bytes)), { startup: "G21G90" });
  device.receive(Buffer.from("$I\n$$\n$N\n$G\n$#\n"));
  device.close();
  return said;
}
const senderThatHears = (bytes: Buffer) => ({ query: async () => heardFrom([bytes]) });
const ROUTER = {
  ...(await readParser(senderThatHears(Buffer.from(surveyed())), 1)),
  position: [0, 0, 0],
  trusted: [true, true, true],
  rapidFeed: 12_000,
  hasMist: false,
};

const LIMITS = limitsOf("grbl");
fuzz("a GRBL program runs as it was checked", {
  samples: ROUTING,
  runs: 800,
  read: (_, bytes) => stepsOf(new GrblInterpreter(ROUTER, LIMITS), bytes),
  holds({ steps, summary }) {
    expectFinite(summary);
    const firmware = new GrblFirmware(() => {});
    for (const { text } of steps) {
      expect(text).toMatch(/^([A-Z]-?\d+(\.\d+)?)+$/);
      const running = firmware.parser.run(text);
      let next = running.next();
      for (; !next.done; next = running.next()) {
        travel(firmware.motion, LIMITS);
        firmware.advance(1e7);
      }
      if (next.value) throw new Error(`The firmware answers error:${next.value} to ${text}`);
      travel(firmware.motion, LIMITS);
      expect(firmware.spindle).toBeLessThanOrEqual(LIMITS.maxSpindle);
    }
    for (const axis of [0, 1, 2]) expect(firmware.motion.position[axis]).toBeCloseTo(summary.end[axis], 3);
  },
});

const PRINTER = limitsOf("marlin");
fuzz("a Marlin program runs as it was checked", {
  samples: PRINTING,
  runs: 800,
  read: (_, bytes) => stepsOf(new MarlinInterpreter(initialState(PRINTER.travel), PRINTER), bytes),
  holds({ steps, summary }) {
    expectFinite([steps, summary]);
    const said = [];
    const printer = new EmulatedPrinter((line) => said.push(line), true);
    for (const { kind, text, heater, celsius } of steps) {
      if (kind === "heat") expect(celsius).toBeLessThanOrEqual(heater === "bed" ? PRINTER.maxBed : PRINTER.maxHotend);
      if (!text) continue;
      expect(text).toMatch(/^[GM]\d+( [A-Z](-?\d+(\.\d+)?)?)*$/);
      expect(text).not.toMatch(/ F0$/);
      for (const _ of printer.run(text)) {
        travel(printer.motion, PRINTER);
        printer.advance(1e7);
      }
      travel(printer.motion, PRINTER);
    }
    expect([said.filter((line) => !line.startsWith("ok")), printer.clipped, printer.spindle]).toEqual([[], 0, 0]);
    for (const axis of [0, 1, 2]) expect(printer.motion.position[axis]).toBeCloseTo(summary.end[axis] ?? 0, 3);
  },
});

fuzz("GRBL's settings and offsets are usable numbers", {
  samples: [surveyed()],
  runs: 250,
  longest: 1024,
  async read(_, bytes) {
    const settings = await readSettings(senderThatHears(bytes));
    return { settings, parser: await readParser(senderThatHears(bytes), settings.reportScale) };
  },
  holds({ settings, parser }) {
    expectFinite({ settings, parser });
    expect(Math.min(settings.rapidFeed, ...settings.resolution)).toBeGreaterThan(0);
  },
});

fuzz("a firmware's reply holds finite numbers", {
  samples: [
    "<Hold:1|MPos:1.000,-2.500,0.000|FS:500,8000|WCO:20.000,20.000,-30.000|Ov:100,50,100>",
    "X:10.00 Y:20.00 Z:0.30 E:1.00 Count X:800 Y:1600 Z:120",
    "ok T:21.2 /200.0 B:20.9 /60.0 @:0 B@:0",
    "Resend: 51",
  ],
  runs: 800,
  longest: 1024,
  read: (line) => parseReport(line) ?? parsePosition(line) ?? parseHeaters(line) ?? parseResend(line),
  holds: (value) => expectFinite(value),
});

for (const [name, emulate, programs, question, answer] of [
  ["GRBL", emulateGrbl, [...ROUTING, "$100=80\n$N0=G20\n$H\n$X\n$#\n!?~"], "\x18$I\n", /VER:1.1/],
  ["Marlin", emulateMarlin, [...PRINTING, frame(1, "G28") + frame(2, "G1 X5")], "M115\n", /FIRMWARE_NAME/],
] as const)
  fuzz(`the emulated ${name} stays somewhere, and answers after a reset`, {
    samples: [...programs],
    runs: 150,
    read(_, bytes) {
      let said = "";
      const device = emulate((reply) => (said += Buffer.from(reply)), { speedup: 1e6 });
      try {
        for (let at = 0; at < bytes.length; at += 16) device.receive(bytes.subarray(at, at + 16));
        const state = device.state();
        device.fault(["reset"]);
        said = "";
        device.receive(Buffer.from(question));
        return { state, said };
      } finally {
        device.close();
      }
    },
    holds({ state, said }) {
      expectFinite(state.position);
      expect(said).toMatch(answer);
    },
  });

for (const [device, codec] of [
  ["so101", feetechCodec],
  ["koch", dynamixelCodec],
] as const) {
  const [torque, goal] = codec === feetechCodec ? [40, 42] : [64, 116];
  const asked = [
    requests.ping(codec, 1),
    requests.read(codec, 2, goal, 4),
    requests.write(codec, 3, torque, Uint8Array.of(1)),
    requests.write(codec, 4, 9, Uint8Array.of(0, 8)),
    requests.syncRead(codec, [1, 2, 3], goal, 4),
    requests.syncWrite(codec, goal, [[1, Uint8Array.of(0, 8, 0, 0)]]),
  ];
  const profile = readDevice(device);
  const firmware = codec === feetechCodec ? feetechFirmware : dynamixelFirmware;
  const [idAt, codeAt, checkBytes] = codec === feetechCodec ? [2, 4, 1] : [4, 7, 2];
  fuzz(`the emulated ${device} answers in whole packets`, {
    samples: asked.map((one) => Buffer.from([one[idAt], ...one.subarray(codeAt, -checkBytes)])),
    runs: 250,
    longest: 250,
    read(_, bytes) {
      const replies = [];
      const arm = emulateArm((reply) => replies.push(Buffer.from(reply)), { firmware, profile });
      try {
        // With a right checksum, so that it is acted on, and then as noise.
        arm.receive(codec.encode({ id: bytes[0] ?? 1, code: bytes[1] ?? 1, data: bytes.subarray(2) }));
        arm.receive(Buffer.concat([bytes, ...asked]));
        return { replies, state: arm.state() };
      } finally {
        arm.close();
      }
    },
    holds({ replies, state }) {
      for (const { position, goal } of Object.values(state.joints)) expectFinite({ position, goal });
      for (const reply of replies) expect(new ReplyReader(codec).push(reply), reply.toString("hex")).toHaveLength(1);
    },
  });
}

import { type Command, Option } from "commander";
import { SERVO_PROTOCOLS } from "../../../hardware/drivers/registry.ts";
import { addNames, addTravel, fieldOfView, numberFrom, wholeNumber } from "../options.ts";
import { run, withJson } from "./declare.ts";

const baudOption = (description: string): Option =>
  new Option("--baud <n>", description).argParser(wholeNumber(300, 100_000_000));
const reverseOption = (): Option =>
  new Option("--reverse <joints>", "these joints' servos count the other way").argParser(addNames);

export function addMachineCommands(program: Command): void {
  run(
    withJson(program, "emulate <device>", "run an emulated machine on a pty, taking faults on standard input")
      .option("--as <name>", "register it as a unit for as long as it runs")
      .option("--world <world>", "stand an arm in this simulated world, with all of the world's cameras")
      .option("--seed <n>", "randomise that world", wholeNumber(0, 2 ** 32 - 1))
      .option("--calibration <file>", "the LeRobot calibration that an arm's servos hold")
      .addOption(baudOption("the rate that sets its transmission time (default: the device's)"))
      .option("--speedup <n>", "run a G-code machine's clock this much faster", numberFrom(0.01, 1e9))
      .option("--no-emergency-parser", "for marlin, as most printers ship")
      .option("--log <file>", "append all traffic here, as JSON lines"),
    async (device, options) => (await import("../emulate.ts")).runEmulate(device, options),
  );

  run(withJson(program, "stop", "stop all that agents can move, and keep real units stopped"), async (options) =>
    (await import("../stop.ts")).stopEverything(options),
  );
  run(
    program.command("resume").description("let units be armed again after a stop (asks on a terminal)"),
    async (options) => (await import("../stop.ts")).resume(options),
  );

  const unit = program.command("unit").description("real machines");
  run(
    withJson(unit, "scan", "list the serial ports, or look for servos on one; it only reads")
      .option("--port <path>", "look for servos here; opening it may reset a G-code board")
      .addOption(new Option("--protocol <name>", "the port is known to have such servos").choices(SERVO_PROTOCOLS))
      .addOption(baudOption("try only this rate (default: the common ones)"))
      .option("--last-id <n>", "ask the ids from 0 to this", wholeNumber(0, 253), 12),
    async (options) => (await import("../unit/scan.ts")).scan(options),
  );
  run(
    withJson(unit, "add <name>", "register a real machine, or replace one (asks on a terminal)")
      .requiredOption(
        "--device <id>",
        "so100, so101, koch, one of those with _leader, grbl, marlin, or a profile's JSON file",
      )
      .requiredOption("--port <path>", "a serial port, or tcp://HOST:PORT")
      .option("--calibration <file>", "an arm's LeRobot calibration")
      .option("--skip-verify", "do not pose the arm by hand to check its joints")
      .addOption(reverseOption())
      .option("--world <world>", "what stands around an arm's twin (default: a table)")
      .option("--project <dir>", "where worlds/ and models are (default: the recorded one, or this one)")
      .addOption(baudOption("the port's rate (default: the device's)"))
      .option("--unrehearsed", "allow an arm with no model, whose motions nothing checks for collisions")
      .option("--accept-late-stop", "allow Marlin with no emergency parser to be armed")
      .option("--travel <ranges>", "within the firmware's own, in machine mm: x=-300:0,y=-180:0,z=-45:0", addTravel)
      .option("--max-feed <n>", "in mm/min", numberFrom(1, 1e6))
      .option("--max-spindle <n>", "the largest S; 0 allows no spindle or laser", numberFrom(0, 1e6))
      .option("--max-hotend <n>", "in °C; 0 allows no heat", numberFrom(0, 600))
      .option("--max-bed <n>", "in °C; 0 allows no heat", numberFrom(0, 300)),
    async (name, options) => (await import("../unit/add.ts")).addUnit(name, options),
  );
  run(
    withJson(unit, "calibrate <name>", "measure an arm's joints, as LeRobot does (asks on a terminal)")
      .option("--device <id>", "for an arm that is not yet a unit")
      .option("--port <path>", "its port, for an arm that is not yet a unit")
      .addOption(baudOption("its rate, for an arm that is not yet a unit (default: the device's)"))
      .option("--out <file>", "where the calibration goes (default: NAME.calibration.json)"),
    async (name, options) => (await import("../unit/calibrate.ts")).calibrate(name, options),
  );
  run(
    withJson(
      unit,
      "verify <name>",
      "pose the limp arm, to check its joints' directions and zeros (asks on a terminal)",
    ).addOption(reverseOption()),
    async (name, options) => (await import("../unit/verify.ts")).verifyUnit(name, options),
  );
  run(
    withJson(unit, "camera <name>", "give a unit a camera, and find the table in its picture (asks on a terminal)")
      .option("--source <address>", "a webcam such as /dev/video0, or an http or rtsp URL (default: it asks)")
      .option("--fov <angle>", "the vertical field of view, in radians or as 43deg", fieldOfView)
      .option("--name <name>", "which of its cameras, or a new one, such as top (default: its only one, or real)")
      .option("--on <link>", "it rides on this link, and so gives pictures only")
      .option("--skip-table", "pictures only, with no locate")
      .addOption(new Option("--remove", "take the camera away").conflicts(["source", "on", "fov", "skipTable"])),
    async (name, options) => (await import("../unit/camera.ts")).setCamera(name, options),
  );
  run(
    withJson(unit, "accept <name>", "let an arm with no model be armed (asks on a terminal)").requiredOption(
      "--unrehearsed",
      "nothing checks its motions for collisions",
    ),
    async (name, options) => (await import("../unit/registry.ts")).acceptUnrehearsed(name, options),
  );
  run(
    withJson(
      unit,
      "homed <name>",
      "declare that a GRBL machine is homed, until a reset or an alarm (asks on a terminal)",
    ),
    async (name, options) => (await import("../unit/declare-homed.ts")).declareHomed(name, options),
  );
  run(withJson(unit, "list", "list the registered machines"), async (options) =>
    (await import("../unit/registry.ts")).showUnits(options),
  );
  run(withJson(unit, "remove <name>", "remove a machine, with its grants"), async (name, options) =>
    (await import("../unit/registry.ts")).removeUnit(name, options),
  );

  run(
    withJson(program, "doctor [unit]", "explain what keeps this computer or a unit from working; it only reads")
      .option("--port <path>", "check the access to this port, in place of the units")
      .option("--open-gcode", "also open G-code machines' ports, which may reset their boards"),
    async (name, options) => (await import("../doctor.ts")).runDoctor(name, options),
  );
}

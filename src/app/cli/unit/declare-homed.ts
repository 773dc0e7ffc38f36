import type { GcodeDriver, HomingMark } from "../../../hardware/drivers/driver.ts";
import { formatTravel } from "../../../hardware/drivers/gcode/travel.ts";
import { driverOf } from "../../../hardware/drivers/registry.ts";
import { openPortOf } from "../../../hardware/units/open-port.ts";
import type { Unit } from "../../../hardware/units/registry.ts";
import { writeHomingMark } from "../../../hardware/units/saved-homing.ts";
import { ArmatureError, invalid } from "../../../platform/errors.ts";
import { Home } from "../../../platform/store/home.ts";
import { isArm } from "../../../robot/profile.ts";
import type { CommonOptions } from "../options.ts";
import { asOwner } from "../owner.ts";
import { ask, confirm, print, printJson } from "../terminal.ts";
import { portProblemAt } from "./ports.ts";
import { readUnit } from "./registry.ts";

/** The driver watches the machine while the owner reads, so a reset or an alarm in that time voids the answer. */
async function declare(driver: GcodeDriver, { name }: Unit): Promise<HomingMark> {
  driver.homing?.declare();
  const { position, travel = {} } = driver.status();
  await confirm(
    `${name} reports machine position ${position.join(", ")} mm, in a travel of ${formatTravel(travel)}.\nGo on only if it was homed, and really stands there. Agents may then move it without homing, until a reset or an alarm.`,
  );
  const mark = await driver.homing?.mark();
  if (mark?.position.every((value, axis) => value === position[axis])) return mark;
  throw new ArmatureError("wrong_state", `${name} moved, was reset or raised an alarm meanwhile. Run this again.`);
}

/** Lets the owner declare that a machine which another sender homed is at its reported position. */
export async function declareHomed(name: string, options: CommonOptions): Promise<void> {
  const home = new Home(options.home);
  const unit = await readUnit(name, options);
  const { profile } = unit;
  if (isArm(profile) || !driverOf(profile).offers.lastingHoming)
    throw invalid(`${unit.name} is not a GRBL machine. Send it {home: true} instead.`);
  const portProblem = portProblemAt(unit.port, [unit], home);
  if (portProblem?.kind === "channel") throw new ArmatureError("wrong_state", portProblem.message);
  await ask(`This opens ${unit.port}, which resets some boards. Press Enter to go on: `);
  const protocol = await driverOf(profile).loadProtocol();
  const port = await openPortOf(unit, protocol.baud);
  try {
    const driver = await protocol.connect(port, profile);
    const mark = await declare(driver, unit)
      // A fault has begun a stop, which must end before the port closes.
      .catch((error) => driver.stop().then(() => Promise.reject(error)))
      .finally(() => driver.leave());
    const { position } = mark;
    await asOwner(options, ({ journal }) =>
      journal.append({ type: "owner", principal: null, action: "unit homed", name: unit.name, position }),
    );
    await writeHomingMark(home.path, unit, mark);
    await (options.json ? printJson({ name: unit.name, position }) : print(`${unit.name} counts as homed.`));
  } finally {
    await port.close();
  }
}

import type { Unit } from "../../../hardware/units/registry.ts";
import { ArmatureError } from "../../../platform/errors.ts";
import { newId } from "../../../platform/ids.ts";
import { checkName } from "../../../platform/parse.ts";
import { openProject } from "../../../platform/project/project.ts";
import { Home } from "../../../platform/store/home.ts";
import { isArm, isLeader } from "../../../robot/profile.ts";
import type { WorldSources } from "../../../sim/model/compose.ts";
import { confirm, print, printJson } from "../terminal.ts";
import { armRegistration } from "./add-arm.ts";
import { gcodeRegistration } from "./add-gcode.ts";
import { addressFrom, serialNumberAt } from "./ports.ts";
import { projectFor, readProfile } from "./profile-files.ts";
import type { AddOptions, PlanRow } from "./registration.ts";
import { readUnits, refuseDuplicatePort, sameName, saveUnit, voidsGrants } from "./registry.ts";
import { copyTwinFiles, removeUnitFolder } from "./twin-files.ts";

function planFor({ name, profile, port, serialNumber }: Unit, rows: PlanRow[]): string {
  const common: PlanRow[] = [
    ["Register", `${name}, a REAL ${profile.id}`],
    ["port", `${port}${profile.baud ? `, at ${profile.baud} baud` : ""}`],
    ["found by", serialNumber ? `its USB serial number, ${serialNumber}` : "that address alone"],
  ];
  return [...common, ...rows].map(([label, text]) => label.padEnd(13) + text).join("\n");
}

export async function addUnit(name: string, options: AddOptions): Promise<void> {
  checkName(name);
  const home = new Home(options.home);
  const { project = ".", limits } = home.readConfig();
  const sources: WorldSources = {
    project: options.project ? openProject(options.project) : projectFor(options.device, project),
    limits,
  };
  const device = readProfile(options.device, sources);
  const port = addressFrom(options.port);
  const registration = isArm(device)
    ? await armRegistration(name, device, options, sources)
    : gcodeRegistration(device, options);
  const { profile } = registration.fields;
  const unit: Unit = {
    id: newId("unit"),
    name,
    ...registration.fields,
    port,
    lateStop: options.acceptLateStop,
    unrehearsed: options.unrehearsed,
    serialNumber: await serialNumberAt(port),
  };
  const units = await readUnits(options);
  refuseDuplicatePort(units, unit);
  const old = units.find((other) => sameName(other.name, name));
  const replacing = old
    ? `\n${voidsGrants(old.name)}${old.cameras?.length ? " Its cameras must be added again." : ""}`
    : "";

  const notes = (await copyTwinFiles(home, unit, sources)).map((note): PlanRow => ["model", note]);
  try {
    const plan = planFor(unit, [...registration.plan, ...notes]);
    const access = isLeader(profile) ? "It is only ever read." : "No agent can use it until you grant it.";
    await confirm(`${plan}${replacing}\n${access}`);
    if (registration.verify) {
      const problems = await registration.verify(unit);
      if (problems.length) throw new ArmatureError("device_fault", `${problems.join("\n")}\n${name} was not added.`);
      unit.verified = true;
    }
  } catch (error) {
    removeUnitFolder(home, unit.id);
    throw error;
  }
  await saveUnit(options, unit, "unit add");

  const { verified = false, serialNumber } = unit;
  const others = units.filter((other) => other !== old);
  const warnings = verified ? [] : await registration.warnings(unit, others, home);
  if (options.json) return printJson({ name, device: profile.id, port, serialNumber, verified, warnings });
  await print(`Added ${name}${verified ? ", verified" : ""}.`);
  if (warnings.length) await print(`It is not reachable or not ready yet:\n${warnings.join("\n")}`);
  if (isLeader(profile)) return print(`Next: armature teleop ${name} FOLLOWER`);
  return print(`Next: armature grant add PRINCIPAL --on unit:${name} --verbs open,arm,command,run,read`);
}

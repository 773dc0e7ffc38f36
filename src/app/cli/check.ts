import { existsSync, realpathSync, statSync } from "node:fs";
import { writeFile } from "node:fs/promises";
import { basename, dirname, extname, join, resolve } from "node:path";
import { ArmatureError, invalid, listed, quoted } from "../../platform/errors.ts";
import { inProject, openProject, type Project, projectPath } from "../../platform/project/project.ts";
import { printable } from "../../platform/text.ts";
import type { JointReport, ModelReport, RobotReport } from "../../sim/check/report.ts";
import type { ModelArgs, WorldDefinition } from "../../sim/definition.ts";
import { deviceIds, isModelPath } from "../../sim/devices.ts";
import { LoadedWorld } from "../../sim/host/loaded-world.ts";
import { WorkerPool } from "../../sim/host/worker-pool.ts";
import type { CommonOptions } from "./options.ts";
import { print, printJson, printTable } from "./terminal.ts";
import { limitsIn } from "./trials.ts";

interface CheckOptions extends CommonOptions {
  endEffector?: string;
  endEffectorArgs?: string[];
  mount?: string;
  tool?: string;
  gripper?: string[];
  keyframe?: string;
  project?: string;
  out?: string;
}

/** Loads a model as `launch` would, with no host, and shows what was worked out from it. */
export async function checkModel(model: string, words: string[], options: CheckOptions): Promise<void> {
  const out = resolve(options.out ?? `${basename(model).replace(/(\.\w+)+$/, "")}-check.png`);
  if (extname(out).toLowerCase() !== ".png")
    throw invalid("The picture is a PNG. Give --out a name that ends in .png.");
  if (!statSync(dirname(out), { throwIfNoEntry: false })?.isDirectory())
    throw new ArmatureError("not_found", `There is no folder ${dirname(out)} for the picture. Make it first.`);
  const files = [model, options.endEffector].flatMap((name) =>
    name === undefined || deviceIds().includes(name) ? [] : modelFile(name),
  );
  const project = options.project === undefined ? projectAround(files) : openProject(options.project);
  const sources = { project, limits: limitsIn(options.home) };
  const definition = worldOf(model, argsIn(words), options, project);
  const pool = new WorkerPool(sources.limits);
  try {
    const world = await LoadedWorld.open(pool, "check", { definition }, sources);
    const { report, png } = await world.call("check", {});
    await writeFile(out, png);
    await (options.json ? printJson({ ...report, project: project.root, picture: out }) : printReport(report, out));
  } finally {
    await pool.close();
  }
}

function modelFile(name: string): string {
  if (!statSync(name, { throwIfNoEntry: false })?.isFile())
    throw new ArmatureError("not_found", `There is no file ${name}. Give the path of an MJCF, URDF or xacro file.`);
  if (!isModelPath(name)) throw invalid(`${name} is not a model: give a .xml, .mjcf, .urdf or .xacro file.`);
  return realpathSync.native(name);
}

/** The smallest folder that holds the files with their meshes. It is at least this folder, if they are all in that. */
function projectAround(files: string[]): Project {
  const here = openProject(".");
  const needed = files.map((file) => {
    for (let folder = dirname(file); folder !== dirname(folder); folder = dirname(folder))
      if (existsSync(join(folder, "package.xml"))) return inProject(here, folder) ? folder : dirname(folder);
    // Meshes usually lie beside the model's own folder.
    return inProject(here, file) && !/^(urdf|xacro|mjcf|xml|robots)$/i.test(basename(dirname(file)))
      ? dirname(file)
      : dirname(dirname(file));
  });
  let root = files.every((file) => inProject(here, file)) ? here.root : needed[0];
  while (root !== dirname(root) && !needed.every((folder) => inProject({ root }, folder))) root = dirname(root);
  return { root };
}

/** As xacro takes them, `name:=value`, or with `=` alone. */
function argsIn(words: string[]): ModelArgs {
  return Object.fromEntries(
    words.map((word) => {
      const [, name, value] = /^([^:=]+):?=(.*)$/s.exec(word) ?? [];
      if (!name) throw invalid(`${quoted(word)} is not a xacro argument. Write it as name:=value.`);
      return [name, value];
    }),
  );
}

function worldOf(model: string, args: ModelArgs, options: CheckOptions, project: Project): WorldDefinition {
  const pathOf = (name: string): string =>
    deviceIds().includes(name) ? name : projectPath(project, realpathSync.native(name));
  const { endEffectorArgs, mount, tool, keyframe } = options;
  if ((mount ?? endEffectorArgs) !== undefined && options.endEffector === undefined)
    throw invalid("--mount and --end-effector-args need --end-effector.");
  const endEffector =
    options.endEffector === undefined
      ? undefined
      : { device: pathOf(options.endEffector), args: argsIn(endEffectorArgs ?? []), mount };
  const gripper = options.gripper?.join() === "none" ? (false as const) : options.gripper;
  const overrides = { endEffector, tool, gripper, keyframe };
  if (isModelPath(model) && Object.values(overrides).every((value) => value === undefined))
    return { model: pathOf(model), args };
  return { devices: [{ id: "robot", device: pathOf(model), args, ...overrides }] };
}

async function printReport({ robots, objects, cameras, notes }: ModelReport, picture: string): Promise<void> {
  if (!robots.length) await print("No robot: nothing in this model has a joint that can be driven.\n");
  for (const robot of robots) {
    await print(printable(`Robot ${robot.id}\n`));
    const rows = [
      ...robot.arm.map((joint) => rowOf(joint, "arm")),
      ...robot.otherJoints.map((joint) => rowOf(joint, "other")),
    ];
    await printTable(["JOINT", "PART", "RANGE", "SPEED", "START"], rows);
    await print(printable(`\n${linesOf(robot).join("\n")}\n`));
  }
  const lines = [`Objects: ${listed(objects)}`, `Cameras: ${listed(cameras)}`, ...notes.map((note) => `Note: ${note}`)];
  await print(printable([...lines, `Picture: ${picture}`].join("\n")));
}

function rowOf({ name, type, range, maxSpeed, start, servo }: JointReport, part: string): string[] {
  const unit = type === "revolute" ? "rad" : "m";
  const limits = range ? `${range.join(" to ")} ${unit}` : "unlimited";
  return [printable(name), servo ? part : `${part}, no servo`, limits, `${maxSpeed} ${unit}/s`, String(start)];
}

function linesOf({ coupledJoints, passiveJoints, tool, gripper }: RobotReport): string[] {
  const vector = (values: number[]): string => `[${values.join(", ")}]`;
  const coupled = coupledJoints.map(
    ({ name, follows, ratio, offset }) => `${name} = ${ratio} × ${follows}${offset ? ` + ${offset}` : ""}`,
  );
  const closing = tool.closingAxis ? `, and closes along ${vector(tool.closingAxis)}` : "";
  const opening = gripper?.measured
    ? `opens ${Math.round(1000 * gripper.opening)} mm between ${gripper.pads.join(" and ")}`
    : "has no pads that were seen to close";
  return [
    `Coupled joints: ${listed(coupled)}`,
    `Passive joints: ${listed(passiveJoints)}`,
    `Tool: ${tool.frame} on ${tool.link}, which starts at ${vector(tool.position)}`,
    `Axes: in its own frame it approaches along ${vector(tool.approachAxis)}${closing}`,
    `Gripper: ${gripper ? `${listed(gripper.actuators)}; ${opening}; presses with up to ${gripper.maxForce} N` : "none"}`,
  ];
}

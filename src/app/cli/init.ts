import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { ArmatureError, messageOf } from "../../platform/errors.ts";
import { installedPath } from "../../platform/install.ts";
import { statsOf } from "../../platform/project/resolve-path.ts";
import { printable, shellQuote } from "../../platform/text.ts";
import { print, printJson } from "./terminal.ts";

const PROGRAM = `// Puts a cube in the tray of worlds/cell.json.
await robot.home();
await robot.pick(params.cube ?? "cube_red");
await robot.place("tray");
await robot.home();
`;

const TRIALS = {
  world: "cell",
  path: "programs/cube-to-tray.ts",
  trials: 5,
  sweep: { cube: ["cube_red", "cube_blue"] },
  success: "world.inside(params.cube, 'tray') && !world.object(params.cube).heldBy",
};

function starterFiles(): Record<string, string> {
  const installed = (path: string): string => readFileSync(installedPath(path), "utf8");
  return {
    "worlds/cell.json": installed("worlds/desk.json"),
    "worlds/world.schema.json": installed("worlds/world.schema.json"),
    "programs/cube-to-tray.ts": PROGRAM,
    "trials/cube-to-tray.json": `${JSON.stringify(TRIALS, null, 2)}\n`,
  };
}

/** It replaces no file, and leaves the home alone. */
export async function initProject(folder: string, options: { json?: boolean }): Promise<void> {
  const project = resolve(folder);
  const made: string[] = [];
  const kept: string[] = [];
  for (const [path, content] of Object.entries(starterFiles())) {
    const file = join(project, path);
    if (statsOf(file)) {
      kept.push(path);
      continue;
    }
    try {
      mkdirSync(dirname(file), { recursive: true });
      writeFileSync(file, content, { flag: "wx" });
    } catch (error) {
      throw new ArmatureError("invalid_argument", `${path} cannot be made (${messageOf(error)}). Name another folder.`);
    }
    made.push(path);
  }
  if (options.json) return printJson({ project, made, kept });
  const lines = [
    ...made.map((path) => `Made  ${path}`),
    ...kept.map((path) => `Kept  ${path}`),
    "\nNext:",
    ...(project === process.cwd() ? [] : [`  cd ${printable(shellQuote(project))}`]),
    "  armature trials trials/cube-to-tray.json   # scores the program",
    "  armature setup --project .                 # lets an agent in",
  ];
  await print(lines.join("\n"));
}

import { readdirSync, readFileSync, statSync } from "node:fs";
import { isAbsolute, join } from "node:path";
import { ArmatureError, listed, messageOf, quoted } from "../platform/errors.ts";
import { installedPath } from "../platform/install.ts";
import { overLimit } from "../platform/limits.ts";
import { decodeText, parseJson, validate } from "../platform/parse.ts";
import { outsideProject, projectPath, realPathIn } from "../platform/project/project.ts";
import { needsNoGrant, resolvePath } from "../platform/project/resolve-path.ts";
import { type ModelArgs, type WorldDefinition, worldDefinition } from "./definition.ts";
import { isModelPath } from "./devices.ts";
import type { WorldSources } from "./model/compose.ts";

const BUILT_IN_PREFIX = "simulation/";
export const WORLDS_FOLDER = "worlds";
const WORLD_FILE = /^(?!\.|.*\.schema\.json$)(.+)\.json$/i;

export interface WorldSummary {
  name: string;
  builtIn: boolean;
  description?: string;
  /** Why its file cannot be read. */
  problem?: string;
}

function worldFilesIn(folder: string | undefined): Map<string, string> {
  const files = folder && statSync(folder).isDirectory() ? readdirSync(folder).sort() : [];
  return new Map(files.flatMap((file) => (WORLD_FILE.test(file) ? [[shortName(file), file]] : [])));
}

const builtIns = new Map(
  [...worldFilesIn(installedPath("worlds"))].map(([name, file]) => [
    BUILT_IN_PREFIX + name,
    installedPath(`worlds/${file}`),
  ]),
);

export function isBuiltIn(name: string): boolean {
  return builtIns.has(name);
}

/** The files in the project's worlds/, by the names that they launch under. */
export function projectWorlds({ project }: WorldSources): Map<string, string> {
  const folder = join(project.root, WORLDS_FOLDER);
  // Refuse a symlink, which would show anyone the file names in some other folder.
  return worldFilesIn(realPathIn(project, WORLDS_FOLDER) === folder ? folder : undefined);
}

/** `worlds/cell.json` and `cell` are one world. */
export function shortName(name: string): string {
  return name
    .normalize()
    .replace(/^(\.[/\\])?worlds[/\\]/, "")
    .replace(/\.json$/i, "");
}

/** `name` is a built-in's, that of a file in the project's worlds/, or a model's path. */
export function readWorld(name: string, sources: WorldSources): WorldDefinition {
  const builtIn = builtIns.get(name);
  if (builtIn) return parseWorldFile(builtIn, name, sources);
  if (isModelPath(name)) return { model: name };
  const files = projectWorlds(sources);
  const file = files.get(shortName(isAbsolute(name) ? projectPath(sources.project, name) : name));
  if (!file) {
    if (/(^|[/\\])\.\.[/\\]/.test(name)) throw outsideProject(name);
    throw new ArmatureError(
      "not_found",
      `There is no world ${quoted(name)}. Choose from: ${listed([...builtIns.keys(), ...files.keys()])}. Or give the path of an MJCF (.xml), URDF or xacro file in the project; no other kind of model is read. A world's JSON file belongs in worlds/.`,
    );
  }
  const shown = `${WORLDS_FOLDER}/${file}`;
  const { absolute, stats } = resolvePath(sources.project, shown, (path) => {
    if (!needsNoGrant(path)) throw outsideProject(path);
  });
  if (!stats?.isFile()) throw new ArmatureError("not_found", `${shown} is not a file.`);
  return parseWorldFile(absolute, shown, sources);
}

/** Gives `args` to each of the world's xacro files. They replace its own of the same names. */
export function withArgs(world: WorldDefinition, args: ModelArgs = {}): WorldDefinition {
  if (!Object.keys(args).length) return world;
  const takesArgs = (path = ""): boolean => /\.(urdf|xacro)$/i.test(path);
  if (world.model === undefined && !world.devices?.some(({ device }) => takesArgs(device)))
    throw new ArmatureError("invalid_argument", "This world has no xacro file to take `args`. Leave them out.");
  const devices = world.devices?.map((one) =>
    takesArgs(one.device) ? { ...one, args: { ...one.args, ...args } } : one,
  );
  return { ...world, ...(devices && { devices }), ...(world.model && { args: { ...world.args, ...args } }) };
}

function parseWorldFile(path: string, shown: string, { limits }: WorldSources): WorldDefinition {
  const { size } = statSync(path);
  if (size > limits.requestBytes)
    throw overLimit("requestBytes", limits.requestBytes, `${shown} has ${size} bytes`, "Move its MJCF to a model file");
  return validate(worldDefinition, parseJson(decodeText(readFileSync(path), shown), shown, limits.jsonDepth), shown);
}

export function summarize(name: string, sources: WorldSources): WorldSummary {
  try {
    return { name, builtIn: isBuiltIn(name), description: readWorld(name, sources).description };
  } catch (error) {
    return { name, builtIn: false, problem: messageOf(error) };
  }
}

export function worldNames(sources: WorldSources): string[] {
  return [...builtIns.keys(), ...projectWorlds(sources).keys()];
}

/** Indented, with each list of numbers on one line. */
export function formatWorld(definition: WorldDefinition): string {
  const numberList = /\[\n[-+\d.e,\s]+\]/g;
  const text = JSON.stringify({ version: 1, ...definition }, null, 2);
  return `${text.replace(numberList, (list) => list.replace(/\s/g, "").replaceAll(",", ", "))}\n`;
}

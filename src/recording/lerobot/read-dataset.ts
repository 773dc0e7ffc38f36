// Reads any v3.0 dataset: Armature's, or LeRobot's own.
import { existsSync, globSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { z } from "zod";
import { ArmatureError, invalid, messageOf, quoted } from "../../platform/errors.ts";
import { DEFAULT_LIMITS } from "../../platform/limits.ts";
import { parseJson, validate } from "../../platform/parse.ts";
import { PATHS, pathOf, VERSION } from "./layout.ts";
import { readTable } from "./parquet.ts";

const infoSchema = z.object({
  codebase_version: z.string(),
  robot_type: z.string().nullish(),
  fps: z.number().positive(),
  total_episodes: z.int().min(0),
  data_path: z.string(),
  features: z.record(z.string(), z.object({ dtype: z.string(), shape: z.array(z.int()), names: z.unknown() })),
});

export type DatasetInfo = z.infer<typeof infoSchema>;

export interface EpisodeActions {
  fps: number;
  robotType: string;
  actionNames: string[];
  /** A row for each frame, in the dataset's units. */
  actions: number[][];
  task: string;
}

export async function readJson<Value>(path: string, schema: z.ZodType<Value>): Promise<Value> {
  return validate(schema, parseJson(await readFile(path, "utf8"), path, DEFAULT_LIMITS.jsonDepth), path);
}

export async function readInfo(folder: string): Promise<DatasetInfo> {
  const path = join(folder, PATHS.info);
  if (!existsSync(path))
    throw new ArmatureError("not_found", `${folder} is not a LeRobot dataset: it has no ${PATHS.info}.`);
  const info = await readJson(path, infoSchema);
  if (info.codebase_version === VERSION) return info;
  throw invalid(
    `${folder} is in LeRobot's format ${quoted(info.codebase_version)}. Convert it to ${VERSION} with LeRobot.`,
  );
}

export function hasImages({ features }: DatasetInfo): boolean {
  return Object.values(features).some(({ dtype }) => dtype === "image");
}

/** The paths of the tables of episodes, in order. */
export function episodeTablesIn(folder: string): string[] {
  return globSync("meta/episodes/*/*.parquet", { cwd: folder })
    .sort()
    .map((path) => join(folder, path));
}

/** Runs work that reads a dataset, and reports any unexpected error as damage. */
export async function blamingDataset<Result>(folder: string, work: () => Promise<Result>): Promise<Result> {
  try {
    return await work();
  } catch (error) {
    if (error instanceof ArmatureError) throw error;
    throw invalid(`The dataset in ${folder} is damaged or incomplete (${messageOf(error)}). Restore it from a copy.`);
  }
}

export function readEpisode(folder: string, index: number): Promise<EpisodeActions> {
  return blamingDataset(folder, async () => {
    const { fps, robot_type, total_episodes: total, data_path, features } = await readInfo(folder);
    if (!Number.isInteger(index) || index < 0 || index >= total)
      throw new ArmatureError("not_found", `${folder} has no episode ${index}. It has ${total}, counted from 0.`);
    // Older datasets group the names, as in {"motors": [...]}.
    const actionNames = Object.values(features.action?.names ?? {}).flat() as string[];
    if (!actionNames.length || actionNames.some((name) => typeof name !== "string"))
      throw invalid(`${folder} does not name the joints of its actions, so they cannot be matched to a robot's.`);
    const { task, length, file } = await findEpisode(folder, index);
    const actions = await readActions(join(folder, pathOf(data_path, file)), index);
    if (actions.length !== length) throw new Error(`episode ${index} has ${actions.length} of its ${length} frames`);
    const odd = actions.findIndex((action) => action.length !== actionNames.length || !action.every(Number.isFinite));
    if (odd >= 0) throw new Error(`the action of frame ${odd} is not ${actionNames.length} finite numbers`);
    return { fps, robotType: robot_type ?? "", actionNames, actions, task };
  });
}

async function findEpisode(folder: string, index: number) {
  const columns = ["episode_index", "tasks", "length", "data/chunk_index", "data/file_index"];
  for (const table of episodeTablesIn(folder)) {
    const row = (await readTable(table, { columns })).find((one) => Number(one.episode_index) === index);
    if (!row) continue;
    const file = { chunk_index: Number(row["data/chunk_index"]), file_index: Number(row["data/file_index"]) };
    return { task: String((row.tasks as string[])[0] ?? ""), length: Number(row.length), file };
  }
  throw new Error(`meta/episodes lacks episode ${index}`);
}

/** LeRobot puts many episodes in one file. */
async function readActions(path: string, index: number): Promise<number[][]> {
  const episodes = (await readTable(path, { columns: ["episode_index"] })).map((row) => Number(row.episode_index));
  const [rowStart, rowEnd] = [episodes.indexOf(index), episodes.lastIndexOf(index) + 1];
  const rows = rowEnd ? await readTable(path, { columns: ["action"], rowStart, rowEnd }) : [];
  return rows.map(({ action }) => [action].flat() as number[]);
}

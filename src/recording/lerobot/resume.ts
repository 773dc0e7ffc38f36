// Takes up a dataset that is already on the disk.
import { existsSync, globSync, readdirSync, statSync } from "node:fs";
import { rm } from "node:fs/promises";
import { join } from "node:path";
import { asyncBufferFromFile, parquetMetadataAsync } from "hyparquet";
import { z } from "zod";
import { type ArmatureError, invalid } from "../../platform/errors.ts";
import { checkFit } from "./check-fit.ts";
import { type DatasetFormat, fileIndexOf, PATHS, pathOf } from "./layout.ts";
import { EMPTY_META, type Meta, summaryOf, withEpisode } from "./meta.ts";
import { readTable } from "./parquet.ts";
import { episodeTablesIn, hasImages, readInfo, readJson } from "./read-dataset.ts";

/** Armature's working files in a dataset. LeRobot reads neither. */
export const LOCK_FILE = ".armature.lock";
export const STAGING_FOLDER = ".armature.staging";

const provenanceSchema = z.looseObject({ episodes: z.array(z.looseObject({})) });

export interface Resumed {
  format: DatasetFormat;
  meta: Meta;
  /** What meta/armature.json says besides its episodes. */
  about?: object;
  /** A crash left part of one more episode. */
  interrupted?: boolean;
}

function notOurs(folder: string): ArmatureError {
  return invalid(
    `Another program, such as LeRobot, wrote or changed the dataset in ${folder}. Armature can replay it, but adds only to datasets that it alone wrote. Record to a new folder.`,
  );
}

/** Refuses a folder that holds anything but one of Armature's datasets. It changes nothing. */
export function checkFolder(folder: string): void {
  if (!existsSync(folder) || existsSync(join(folder, PATHS.provenance))) return;
  if (!statSync(folder).isDirectory()) throw invalid(`${folder} is a file. Name a new folder.`);
  if (existsSync(join(folder, PATHS.info))) throw notOurs(folder);
  // A crash may leave meta/ empty.
  const isContent = (name: string): boolean =>
    name === "meta" ? readdirSync(join(folder, name)).length > 0 : name !== LOCK_FILE && name !== STAGING_FOLDER;
  if (readdirSync(folder).some(isContent))
    throw invalid(`${folder} is not empty, and is not a dataset. Name a new folder.`);
}

/** Reads a dataset whose lock is held. It leaves out what a crash left of an episode. */
export async function resume(folder: string, wanted: DatasetFormat): Promise<Resumed> {
  if (!existsSync(join(folder, PATHS.provenance))) return { format: wanted, meta: EMPTY_META };
  const { episodes: origins, ...about } = await readJson(join(folder, PATHS.provenance), provenanceSchema);
  if (origins.length === 1 && !existsSync(join(folder, PATHS.info)))
    return { format: wanted, meta: EMPTY_META, interrupted: true };
  const info = await readInfo(folder);
  const tables = episodeTablesIn(folder);
  // The provenance is written first, so a crash may leave it one episode ahead.
  if (![0, 1].includes(origins.length - info.total_episodes)) throw notOurs(folder);
  for (const table of tables)
    if ((await parquetMetadataAsync(await asyncBufferFromFile(table))).created_by !== "hyparquet")
      throw notOurs(folder);

  const format = { ...wanted, images: wanted.images ?? hasImages(info) };
  checkFit(info, format);
  let meta = EMPTY_META;
  for (const [nth, table] of tables.entries()) {
    const rows = (await readTable(table)).slice(0, info.total_episodes - meta.origins.length);
    for (const row of rows) meta = withEpisode(meta, format, summaryOf(row, format, origins[meta.origins.length]));
    if (rows.length) meta = { ...meta, table: { nth, rows } };
  }
  if (meta.origins.length < info.total_episodes) throw new Error("meta/episodes lacks some episodes");
  return { format, meta, about, interrupted: origins.length > info.total_episodes };
}

/** Removes the files that a crash left of the episode after the last. Each goes before those that it refers to. */
export async function removeLeftovers(folder: string, { origins, table }: Meta): Promise<void> {
  const next = { ...fileIndexOf(origins.length), video_key: "*" };
  const nextTable = pathOf(PATHS.episodes, fileIndexOf(origins.length ? table.nth + 1 : 0));
  for (const pattern of [nextTable, pathOf(PATHS.data, next), pathOf(PATHS.video, next)])
    for (const path of globSync(pattern, { cwd: folder })) await rm(join(folder, path));
}

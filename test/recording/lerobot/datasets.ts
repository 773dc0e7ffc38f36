import { execFileSync, spawnSync } from "node:child_process";
import { globSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { asyncBufferFromFile, parquetReadObjects } from "hyparquet";

export const HAS_FFMPEG = spawnSync("ffmpeg", ["-version"]).status === 0;

const table = async (path) => parquetReadObjects({ file: await asyncBufferFromFile(path), utf8: false });
const padded = (index) => String(index).padStart(3, "0");

async function tables(folder, pattern) {
  const paths = globSync(pattern, { cwd: folder }).sort();
  return (await Promise.all(paths.map((path) => table(join(folder, path))))).flat();
}

/** Reads a dataset by the rules of LeRobot's loader, with none of Armature's code. It throws where that would. */
export async function loadDataset(folder) {
  const json = (name) => JSON.parse(readFileSync(join(folder, "meta", name), "utf8"));
  const info = json("info.json");
  const episodes = await tables(folder, "meta/episodes/*/*.parquet");
  const rows = await tables(folder, "data/*/*.parquet");
  const tasks = await table(join(folder, "meta/tasks.parquet"));
  if (episodes.length < info.total_episodes || rows.length < Number(episodes.at(-1).dataset_to_index))
    throw new Error("It counts episodes that it does not have.");
  const frames = rows.slice(0, info.total_frames).map((row) => ({ ...row, task: tasks[Number(row.task_index)].task }));

  /** An episode's pictures, each as RGB. */
  const video = (episode, camera) => {
    const key = `observation.images.${camera}`;
    const [chunk, file] = ["chunk", "file"].map((part) => padded(episodes[episode][`videos/${key}/${part}_index`]));
    const path = join(folder, `videos/${key}/chunk-${chunk}/file-${file}.mp4`);
    const flags = ["-v", "error", "-i", path, "-f", "rawvideo", "-pix_fmt", "rgb24", "-"];
    const pixels = execFileSync("ffmpeg", flags, { maxBuffer: 2 ** 30 });
    const size = info.features[key].shape.reduce((a, b) => a * b);
    return Array.from({ length: pixels.length / size }, (_, at) => pixels.subarray(at * size, (at + 1) * size));
  };
  return { info, episodes, frames, video, stats: json("stats.json"), provenance: json("armature.json") };
}

export function meanColor(rgb) {
  const sums = [0, 0, 0];
  for (const [at, level] of rgb.entries()) sums[at % 3] += level;
  return sums.map((sum) => (3 * sum) / rgb.length);
}

import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { parquetWriteFile } from "hyparquet-writer";
import type { Episode } from "./episode.ts";
import { columnsOf, DATA_PATH, episodeFileOf, FILES_PER_CHUNK, list, scalar, tableOf } from "./layout.ts";
import { mergeStats, type Stats } from "./stats.ts";

/** LeRobot reads a task's text as the index of a pandas frame. */
const TASKS_AS_PANDAS = {
  index_columns: ["task"],
  column_indexes: [],
  columns: [
    { name: "task_index", field_name: "task_index", pandas_type: "int64", numpy_type: "int64", metadata: null },
    { name: "task", field_name: "task", pandas_type: "unicode", numpy_type: "object", metadata: null },
  ],
  pandas_version: "2.0.0",
};

export interface WrittenEpisode extends Episode {
  first: number;
  length: number;
}

/** Writes the dataset's meta/, once its episodes' data is there. */
export async function writeMeta(folder: string, episodes: WrittenEpisode[], task: string, fps: number): Promise<void> {
  const [{ features, robotType }] = episodes;
  const meta = (name: string): string => join(folder, "meta", name);
  const writeJson = (name: string, value: object): Promise<void> =>
    writeFile(meta(name), `${JSON.stringify(value, null, 2)}\n`);
  await mkdir(meta("episodes/chunk-000"), { recursive: true });
  await writeJson("info.json", {
    codebase_version: "v3.0",
    robot_type: robotType,
    total_episodes: episodes.length,
    total_frames: episodes.reduce((sum, { length }) => sum + length, 0),
    total_tasks: 1,
    chunks_size: FILES_PER_CHUNK,
    data_files_size_in_mb: 100,
    video_files_size_in_mb: 200,
    fps,
    splits: { train: `0:${episodes.length}` },
    data_path: DATA_PATH,
    video_path: null,
    features,
  });

  /** A picture's statistics have the shape (3, 1, 1). */
  const shaped = (feature: string, stats: Stats): [string, unknown[]][] =>
    Object.entries(stats).map(([name, values]) => [
      name,
      features[feature].dtype === "image" && name !== "count" ? values.map((value) => [[value]]) : values,
    ]);
  const overall = (name: string): Stats => episodes.map(({ stats }) => stats[name]).reduce(mergeStats);
  const named = Object.keys(features).map((name) => [name, Object.fromEntries(shaped(name, overall(name)))]);
  await writeJson("stats.json", Object.fromEntries(named));

  parquetWriteFile({
    filename: meta("tasks.parquet"),
    columnData: columnsOf([{ task_index: 0n, task }]),
    schema: tableOf([scalar("task_index", "int64"), scalar("task", "string")]),
    kvMetadata: [{ key: "pandas", value: JSON.stringify(TASKS_AS_PANDAS) }],
  });

  const rows = episodes.map(({ first, length, stats }, episode): Record<string, unknown> => {
    const { chunk, file } = episodeFileOf(episode);
    const counts = {
      episode_index: episode,
      length,
      "data/chunk_index": chunk,
      "data/file_index": file,
      dataset_from_index: first,
      dataset_to_index: first + length,
      "meta/episodes/chunk_index": 0,
      "meta/episodes/file_index": 0,
    };
    const own = Object.keys(features).flatMap((feature) =>
      shaped(feature, stats[feature]).map(([name, values]) => [
        `stats/${feature}/${name}`,
        name === "count" ? [BigInt(length)] : values,
      ]),
    );
    const whole = Object.entries(counts).map(([name, count]) => [name, BigInt(count)]);
    return Object.fromEntries([...whole, ["tasks", [task]], ...own]);
  });
  const schemaOf = (name: string, value: unknown): ReturnType<typeof scalar> =>
    Array.isArray(value)
      ? list(name, schemaOf("element", value[0]))
      : scalar(name, typeof value === "bigint" ? "int64" : typeof value === "string" ? "string" : "float32");
  parquetWriteFile({
    filename: meta("episodes/chunk-000/file-000.parquet"),
    columnData: columnsOf(rows),
    schema: tableOf(Object.entries(rows[0]).map(([name, value]) => schemaOf(name, value))),
  });
}

// What a dataset's meta/ folder says, and the files that say it.
import {
  type DatasetFormat,
  FILES_PER_CHUNK,
  featuresOf,
  fileIndexOf,
  isPicture,
  PATHS,
  pathOf,
  VERSION,
} from "./layout.ts";
import { encodeTable, type Row } from "./parquet.ts";
import { mergeStats, STAT_NAMES, type Stats } from "./stats.ts";

/** The last table of episodes is written again with each new one, so it is kept short. */
const EPISODES_PER_TABLE = 50;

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

export interface EpisodeSummary {
  task: string;
  length: number;
  /** By feature. */
  stats: Record<string, Stats>;
  /** Where it came from. */
  origin: object;
}

/** As much of a dataset as adding to it needs. */
export interface Meta {
  frames: number;
  tasks: string[];
  /** One for each episode. */
  origins: object[];
  stats?: Record<string, Stats>;
  /** The last table of episodes: which it is, and its rows. */
  table: { nth: number; rows: Row[] };
}

export const EMPTY_META: Meta = { frames: 0, tasks: [], origins: [], table: { nth: 0, rows: [] } };

export function withTask(tasks: string[], task: string): string[] {
  return tasks.includes(task) ? tasks : [...tasks, task];
}

export function withEpisode(meta: Meta, format: DatasetFormat, episode: EpisodeSummary): Meta {
  const { nth, rows } =
    meta.table.rows.length < EPISODES_PER_TABLE ? meta.table : { nth: meta.table.nth + 1, rows: [] };
  const merged = Object.entries(episode.stats).map(([name, own]) => [
    name,
    meta.stats ? mergeStats(meta.stats[name], own) : own,
  ]);
  return {
    frames: meta.frames + episode.length,
    tasks: withTask(meta.tasks, episode.task),
    origins: [...meta.origins, episode.origin],
    stats: Object.fromEntries(merged),
    table: { nth, rows: [...rows, rowOf(meta, format, episode, nth)] },
  };
}

/** A picture's statistics have the shape (3, 1, 1). */
function shapedStats(format: DatasetFormat, stats: Record<string, Stats>): [string, Record<string, unknown[]>][] {
  return Object.entries(featuresOf(format)).map(([key, feature]) => {
    const shaped = (name: string): unknown[] =>
      isPicture(feature) && name !== "count" ? stats[key][name].map((value) => [[value]]) : stats[key][name];
    return [key, Object.fromEntries(STAT_NAMES.map((name) => [name, shaped(name)]))];
  });
}

function rowOf(before: Meta, format: DatasetFormat, { task, length, stats }: EpisodeSummary, table: number): Row {
  const episode = before.origins.length;
  const row: Row = { episode_index: BigInt(episode), tasks: [task], length: BigInt(length) };
  const locate = (kind: string, nth: number): void => {
    for (const [name, index] of Object.entries(fileIndexOf(nth))) row[`${kind}/${name}`] = BigInt(index);
  };
  locate("data", episode);
  row.dataset_from_index = BigInt(before.frames);
  row.dataset_to_index = BigInt(before.frames + length);
  for (const key of videoKeysOf(format)) {
    locate(`videos/${key}`, episode);
    row[`videos/${key}/from_timestamp`] = 0;
    row[`videos/${key}/to_timestamp`] = length / format.fps;
  }
  for (const [key, own] of shapedStats(format, stats))
    for (const name of STAT_NAMES) row[`stats/${key}/${name}`] = name === "count" ? [BigInt(length)] : own[name];
  locate("meta/episodes", table);
  return row;
}

/** The reverse of `rowOf`. */
export function summaryOf(row: Row, format: DatasetFormat, origin: object): EpisodeSummary {
  const statsOf = (key: string): Stats =>
    Object.fromEntries(STAT_NAMES.map((name) => [name, (row[`stats/${key}/${name}`] as []).flat(2).map(Number)]));
  const stats = Object.fromEntries(Object.keys(featuresOf(format)).map((key) => [key, statsOf(key)]));
  return { task: (row.tasks as string[])[0], length: Number(row.length), stats, origin };
}

export function videoKeysOf(format: DatasetFormat): string[] {
  return Object.entries(featuresOf(format)).flatMap(([key, { dtype }]) => (dtype === "video" ? key : []));
}

const json = (value: object): string => `${JSON.stringify(value, null, 2)}\n`;

export function provenanceFile({ origins }: Meta, about: object): [path: string, content: string] {
  return [PATHS.provenance, json({ ...about, episodes: origins })];
}

/** LeRobot's files. info.json is last: an episode counts once that says so. */
export function metaFiles(meta: Meta, format: DatasetFormat): [path: string, content: string | Uint8Array][] {
  const tasks = meta.tasks.map((task, index) => ({ task_index: BigInt(index), task }));
  const info = {
    codebase_version: VERSION,
    robot_type: format.layout.robotType,
    total_episodes: meta.origins.length,
    total_frames: meta.frames,
    total_tasks: tasks.length,
    chunks_size: FILES_PER_CHUNK,
    data_files_size_in_mb: 100,
    video_files_size_in_mb: 200,
    fps: format.fps,
    splits: { train: `0:${meta.origins.length}` },
    data_path: PATHS.data,
    video_path: videoKeysOf(format).length ? PATHS.video : null,
    features: featuresOf(format),
  };
  return [
    [PATHS.tasks, encodeTable(tasks, [{ key: "pandas", value: JSON.stringify(TASKS_AS_PANDAS) }])],
    [pathOf(PATHS.episodes, fileIndexOf(meta.table.nth)), encodeTable(meta.table.rows)],
    [PATHS.stats, json(Object.fromEntries(shapedStats(format, meta.stats ?? {})))],
    [PATHS.info, json(info)],
  ];
}

import { readFile } from "node:fs/promises";
import { setImmediate as yieldToEventLoop } from "node:timers/promises";
import { fileWriter, ParquetWriter } from "hyparquet-writer";
import { imageKey } from "../../robot/vector-layout.ts";
import type { StagedEpisode } from "./episode-writer.ts";
import { imageFileOf } from "./image-track.ts";
import { featuresOf } from "./layout.ts";
import { columnsOf, image, list, type Row, scalar, tableOf } from "./parquet.ts";
import { type Stats, statsOf } from "./stats.ts";

/** A group of rows is in memory at once, and holds up the event loop while it is encoded. */
const ROWS_PER_GROUP = { withImages: 100, without: 1000 };

/** Where an episode goes in its dataset. */
export interface Placement {
  episode: number;
  /** The dataset's index of its first frame. */
  first: number;
  task: number;
}

/** Writes an episode's table of frames, and returns each feature's statistics. */
export async function writeDataFile(
  path: string,
  { format, states, actions, tracks }: StagedEpisode,
  { episode, first, task }: Placement,
): Promise<Record<string, Stats>> {
  const counted = (valueAt: (frame: number) => number): number[][] => states.map((_, frame) => [valueAt(frame)]);
  const numbers: Record<string, number[][]> = {
    "observation.state": states,
    action: actions,
    timestamp: counted((frame) => frame / format.fps),
    frame_index: counted((frame) => frame),
    episode_index: counted(() => episode),
    index: counted((frame) => first + frame),
    task_index: counted(() => task),
  };
  const pictures = Object.fromEntries(format.cameras.map(({ name }, index) => [imageKey(name), tracks[index]]));

  const columns = Object.entries(featuresOf(format)).flatMap(([name, { dtype, shape }]) => {
    const column = (schema: ReturnType<typeof scalar>, valueAt: (frame: number) => unknown) => [
      { name, schema, valueAt },
    ];
    if (dtype === "video") return [];
    if (dtype === "image")
      return column(image(name), async (frame) => ({
        bytes: await readFile(imageFileOf(pictures[name].path, frame)),
        path: null,
      }));
    if (shape[0] > 1) return column(list(name, scalar("element", dtype)), (frame) => numbers[name][frame]);
    // LeRobot keeps a feature of one value as a scalar.
    return column(scalar(name, dtype), (frame) => (dtype === "int64" ? BigInt : Number)(numbers[name][frame][0]));
  });

  const schema = tableOf(columns.map((column) => column.schema));
  const parquet = new ParquetWriter({ writer: fileWriter(path), schema, codec: "UNCOMPRESSED", statistics: false });
  const group = format.images ? ROWS_PER_GROUP.withImages : ROWS_PER_GROUP.without;
  let rows: Row[] = [];
  for (const frame of states.keys()) {
    const row: Row = {};
    for (const { name, valueAt } of columns) row[name] = await valueAt(frame);
    if (rows.push(row) < group && frame < states.length - 1) continue;
    await parquet.write({ columnData: columnsOf(rows) });
    rows = [];
    await yieldToEventLoop();
  }
  await parquet.finish();
  return Object.fromEntries([
    ...Object.entries(numbers).map(([name, vectors]) => [name, statsOf(vectors)]),
    ...Object.entries(pictures).map(([name, { stats }]) => [name, stats]),
  ]);
}

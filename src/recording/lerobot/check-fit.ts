import { invalid } from "../../platform/errors.ts";
import { type DatasetFormat, featuresOf } from "./layout.ts";
import type { DatasetInfo } from "./read-dataset.ts";

type FormatInfo = Pick<DatasetInfo, "fps" | "robot_type" | "features">;

export function infoOf(format: DatasetFormat): FormatInfo {
  return { fps: format.fps, robot_type: format.layout.robotType, features: featuresOf(format) };
}

function describe({ fps, robot_type, features }: FormatInfo): [what: string, value: unknown][] {
  const namesOf = (key: string): string => [features[key].names].flat().join(", ");
  const cameras = Object.entries(features)
    .filter(([, { shape }]) => shape.length === 3)
    .map(([key, { dtype, shape }]) => `${key.replace("observation.images.", "")} (${shape[1]}×${shape[0]} ${dtype})`);
  return [
    ["frame rate is", fps],
    ["robot is", robot_type],
    ["state is", namesOf("observation.state")],
    ["action is", namesOf("action")],
    ["cameras are", cameras.sort().join(", ") || "none"],
  ];
}

/** Refuses episodes of a format that is not the dataset's. */
export function checkFit(dataset: FormatInfo, format: DatasetFormat): void {
  const offered = describe(infoOf(format));
  for (const [index, [what, value]] of describe(dataset).entries())
    if (value !== offered[index][1])
      throw invalid(
        `The dataset's ${what} ${value}, and the new episode's ${what} ${offered[index][1]}. Use the same settings, or a new folder.`,
      );
}

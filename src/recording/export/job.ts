import { unknownName } from "../../platform/errors.ts";
import type { Units, VectorLayout } from "../../robot/vector-layout.ts";
import type { StagedEpisode } from "../lerobot/episode-writer.ts";
import type { DatasetFormat } from "../lerobot/layout.ts";

export interface FrameOptions {
  fps: number;
  width: number;
  height: number;
  /** Default: all that the world or the unit has. */
  cameras?: string[];
  units: Units;
  images?: boolean;
}

/** A recording to make episodes of. */
export interface ExportJob extends FrameOptions {
  /** A finished recording, or a trial's draft. */
  file: string;
  /** The folder to make them in. */
  staging: string;
}

export interface Exported {
  /** The world's name, or the unit's. */
  subject: string;
  episodes: StagedEpisode[];
  /** What its user should know about them. */
  remarks: string[];
}

export function formatOf(job: ExportJob, layout: VectorLayout, available: string[]): DatasetFormat {
  const { fps, width, height, images, cameras = available } = job;
  const unknown = cameras.find((name) => !available.includes(name));
  if (unknown !== undefined) throw unknownName("camera", unknown, available);
  return { fps, layout, images, cameras: [...new Set(cameras)].map((name) => ({ name, width, height })) };
}

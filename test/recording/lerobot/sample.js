// A small dataset whose every value follows from its episode and frame.
// As a program, `sample.js FOLDER N` adds an episode, and is killed just before its Nth rename.
import fs from "node:fs";
import { syncBuiltinESMExports } from "node:module";
import { DatasetWriter } from "../../../dist/recording/lerobot/dataset-writer.js";

const joints = ["pan.pos", "lift.pos"].map((name) => ({ name, robot: "arm", joint: name, scale: 1, offset: 0 }));
export const FORMAT = {
  fps: 30,
  layout: { robotType: "so_follower", state: joints, action: joints },
  cameras: [{ name: "top", width: 64, height: 64 }],
};
export const FRAMES = 12;

export const colorAt = (episode, frame) => [20 * frame, 200 - 10 * (episode % 20), 60];

export function frameAt(episode, frame, { width, height } = FORMAT.cameras[0]) {
  const rgb = Buffer.alloc(3 * width * height, Buffer.from(colorAt(episode, frame)));
  return { state: [episode, frame], action: [episode + 0.5, -frame - 1], pictures: { top: { rgb } } };
}

export function addEpisode(writer, task = `Task ${writer.episodes}`) {
  const episode = writer.beginEpisode(task);
  for (let frame = 0; frame < FRAMES; frame++) episode.addFrame(frameAt(writer.episodes, frame));
  return episode.save();
}

export async function addEpisodes(folder, count, format = FORMAT) {
  const writer = await DatasetWriter.open(folder, format);
  for (let added = 0; added < count; added++) await addEpisode(writer);
  await writer.close();
}

if (import.meta.main) {
  const { renameSync } = fs;
  let left = Number(process.argv[3]);
  fs.renameSync = (from, to) => (--left ? renameSync(from, to) : process.kill(process.pid, "SIGKILL"));
  syncBuiltinESMExports();
  await addEpisodes(process.argv[2], 1);
}

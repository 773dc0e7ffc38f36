import { execFile } from "node:child_process";
import { cpSync, existsSync, globSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import sharp from "sharp";
import { afterAll, afterEach, describe, expect, it, vi } from "vitest";
import { DatasetWriter } from "../../../dist/recording/lerobot/dataset-writer.js";
import { readEpisode } from "../../../dist/recording/lerobot/read-dataset.js";
import { temporaryFolder } from "../../support/host.ts";
import { HAS_FFMPEG, loadDataset, meanColor } from "./datasets.ts";
import { addEpisode, addEpisodes, colorAt, FORMAT, FRAMES, frameAt } from "./sample.js";

const parent = temporaryFolder();
afterAll(() => rmSync(parent, { recursive: true }));
afterEach(() => vi.unstubAllEnvs());
let count = 0;
/** ffmpeg would take parts of this name for a protocol and a pattern. */
const newFolder = () => join(parent, `a:b %d 到 ${++count}`);
const range = (length) => [...Array(length).keys()];
const filesIn = (folder) => globSync(["**/*.*", ".*"], { cwd: folder }).sort();
const NO_CAMERAS = { ...FORMAT, cameras: [] };

function expectColors(pictures, episode) {
  const errors = pictures.flatMap((rgb, frame) =>
    meanColor(rgb).map((level, at) => level - colorAt(episode, frame)[at]),
  );
  expect(pictures.length).toBe(FRAMES);
  expect(Math.max(...errors.map(Math.abs))).toBeLessThan(6);
}

async function expectWhole(folder, episodes) {
  const dataset = await loadDataset(folder);
  const expected = range(episodes * FRAMES).map((index) => {
    const [episode, frame] = [Math.floor(index / FRAMES), index % FRAMES];
    const { state, action } = frameAt(episode, frame);
    const counters = { index: BigInt(index), episode_index: BigInt(episode), frame_index: BigInt(frame) };
    return { "observation.state": state, action, ...counters, task: `Task ${episode}` };
  });
  expect(dataset.info.total_episodes).toBe(episodes);
  expect(dataset.frames).toMatchObject(expected);
  return dataset;
}

describe.skipIf(!HAS_FFMPEG)("a dataset with video", () => {
  it("is resumed, with every frame's picture and the statistics of all of its episodes", async () => {
    const folder = newFolder();
    await addEpisodes(folder, 2);
    await addEpisodes(folder, 1);
    const { video, stats, episodes } = await expectWhole(folder, 3);
    for (const episode of range(3)) expectColors(video(episode, "top"), episode);
    expect(episodes.map((row) => Number(row.dataset_from_index))).toEqual([0, 12, 24]);
    expect(stats["observation.state"]).toMatchObject({ mean: [1, 5.5], min: [0, 0], max: [2, 11], count: [36] });
    expect(stats["observation.state"].std[0]).toBeCloseTo(Math.sqrt(2 / 3), 6);
    expect(stats["observation.images.top"].mean).toEqual(
      [110, 190, 60].map((level) => [[expect.closeTo(level / 255)]]),
    );
    expect(await readEpisode(folder, 2)).toEqual({
      fps: 30,
      robotType: "so_follower",
      actionNames: ["pan.pos", "lift.pos"],
      actions: range(FRAMES).map((frame) => frameAt(2, frame).action),
      task: "Task 2",
    });
  });

  it("takes JPEGs of any size, for a camera with odd sides", async () => {
    const folder = newFolder();
    const writer = await DatasetWriter.open(folder, { ...FORMAT, cameras: [{ name: "top", width: 33, height: 17 }] });
    const episode = writer.beginEpisode("Task 0");
    for (const frame of range(FRAMES)) {
      const size = frame < 6 ? { width: 64, height: 48 } : { width: 80, height: 60 };
      const { pictures, ...joints } = frameAt(0, frame, size);
      const jpeg = await sharp(pictures.top.rgb, { raw: { ...size, channels: 3 } })
        .jpeg()
        .toBuffer();
      episode.addFrame({ ...joints, pictures: { top: { jpeg } } });
    }
    await episode.save();
    await writer.close();
    expectColors((await expectWhole(folder, 1)).video(0, "top"), 0);
  });

  it("loses only the episode that is bad, discarded or open at the end", async () => {
    const folder = newFolder();
    const writer = await DatasetWriter.open(folder, FORMAT);
    const saved = (...frames) => {
      const episode = writer.beginEpisode("Lost");
      for (const frame of frames) episode.addFrame(frame);
      return episode.save();
    };
    const good = frameAt(0, 0);
    const jpeg = await sharp(good.pictures.top.rgb, { raw: { width: 64, height: 64, channels: 3 } })
      .jpeg()
      .toBuffer();
    const withJpeg = (bytes) => ({ ...good, pictures: { top: { jpeg: bytes } } });
    await expect(saved()).rejects.toThrow("It has no frames");
    await expect(saved(good, { ...good, action: [0, NaN] })).rejects.toThrow("Frame 1's action is not 2 finite");
    await expect(saved({ ...good, pictures: {} })).rejects.toThrow('no picture from the camera "top"');
    await expect(saved(...[jpeg, Buffer.from("<html>"), jpeg].map(withJpeg))).rejects.toThrow("2 pictures, and not 3");
    const flood = Array(64).fill(withJpeg(Buffer.alloc(2 ** 23)));
    await expect(saved(...flood)).rejects.toThrow("faster than they could be encoded");
    const [discarded, open] = [writer.beginEpisode("Lost"), writer.beginEpisode("Lost")];
    for (const episode of [discarded, open]) episode.addFrame(good);
    await discarded.discard();
    expect(await addEpisode(writer)).toBe(0);
    await writer.close();
    await expect(open.save()).rejects.toThrow("has been closed");
    await expectWhole(folder, 1);
    expect(filesIn(folder).filter((path) => /mp4|staging/.test(path))).toHaveLength(1);
  });

  it("keeps its earlier episodes through a kill at each step of a save, and is then resumed", async () => {
    const killedAt = (folder, rename) =>
      new Promise((resolve) =>
        execFile(process.execPath, [join(import.meta.dirname, "sample.js"), folder, rename], (error) =>
          resolve(error?.signal === "SIGKILL"),
        ),
      );
    const [start, clean] = [newFolder(), newFolder()];
    await addEpisodes(start, 1);
    await addEpisodes(clean, 1);
    let folder;
    let kills = 0;
    for (; ; kills++) {
      folder = newFolder();
      cpSync(start, folder, { recursive: true });
      if (!(await killedAt(folder, kills + 1))) break;
      await expectWhole(folder, 1);
      await addEpisodes(folder, 0);
      expect(filesIn(folder)).toEqual(filesIn(clean));
      const { episodes, stats, provenance } = await expectWhole(folder, 1);
      expect([episodes.length, provenance.episodes.length, stats.action.count]).toEqual([1, 1, [FRAMES]]);
    }
    expect(kills).toBe(7);
    await expectWhole(folder, 2);

    const first = newFolder();
    expect(await killedAt(first, 7)).toBe(true);
    await addEpisodes(first, 2, NO_CAMERAS);
    await expectWhole(first, 2);
    expect(filesIn(first).filter((path) => path.endsWith(".mp4"))).toEqual([]);
  });
});

describe("a dataset", () => {
  it("needs ffmpeg for video, but not for JPEGs, which it keeps to when resumed", async () => {
    const folder = newFolder();
    vi.stubEnv("PATH", parent);
    await expect(DatasetWriter.open(folder, FORMAT)).rejects.toThrow("ffmpeg is not installed");
    await addEpisodes(folder, 1, { ...FORMAT, images: true });
    await addEpisodes(folder, 1);
    const { frames } = await expectWhole(folder, 2);
    const decoded = frames.slice(FRAMES).map((row) => sharp(row["observation.images.top"].bytes).raw().toBuffer());
    expectColors(await Promise.all(decoded), 1);
  });

  it("goes on from one table of episodes to the next", async () => {
    const folder = newFolder();
    await addEpisodes(folder, 50, NO_CAMERAS);
    await addEpisodes(folder, 2, NO_CAMERAS);
    const { episodes } = await expectWhole(folder, 52);
    expect(episodes.slice(49).map((row) => row["meta/episodes/file_index"])).toEqual([0n, 1n, 1n]);
    expect((await readEpisode(folder, 51)).actions[0]).toEqual([51.5, -1]);
    await expect(readEpisode(folder, 52)).rejects.toThrow("has no episode 52. It has 52");
  });

  it("refuses a second writer, another format and what it did not write, and changes nothing", async () => {
    const folder = newFolder();
    const open = (changes) => DatasetWriter.open(folder, { ...NO_CAMERAS, ...changes });
    const writer = await open();
    await addEpisode(writer);
    await expect(open()).rejects.toThrow("Another command is writing");
    await writer.close();
    await expect(open({ fps: 15 })).rejects.toThrow("frame rate is 30, and the new episode's frame rate is 15");
    await expect(open(FORMAT)).rejects.toThrow("cameras are none, and the new episode's cameras are top (64×64 video)");
    const swapped = { ...FORMAT.layout, action: FORMAT.layout.action.toReversed() };
    await expect(open({ layout: swapped })).rejects.toThrow("action is lift.pos, pan.pos");
    await expectWhole(folder, 1);

    const info = join(folder, "meta/info.json");
    writeFileSync(info, readFileSync(info, "utf8").replace('"total_episodes": 1', '"total_episodes": 2'));
    await expect(open()).rejects.toThrow("Another program, such as LeRobot, wrote or changed");
    await expect(readEpisode(folder, 1)).rejects.toThrow("damaged or incomplete");
    rmSync(join(folder, "meta/armature.json"));
    await expect(open()).rejects.toThrow("Another program, such as LeRobot, wrote or changed");

    const other = newFolder();
    mkdirSync(join(other, "photos"), { recursive: true });
    await expect(DatasetWriter.open(other, FORMAT)).rejects.toThrow("is not empty, and is not a dataset");
    await expect(readEpisode(other, 0)).rejects.toThrow("is not a LeRobot dataset");
    expect(existsSync(join(other, ".armature.lock"))).toBe(false);
  });
});

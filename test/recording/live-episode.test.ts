import { expect, it } from "vitest";
import { LiveEpisode } from "../../src/recording/teleop/live-episode.ts";

const component = { name: "a", robot: "arm", joint: "a", scale: 1, offset: 0 };
const format = { fps: 30, cameras: [{ name: "top" }], layout: { state: [component], action: [component] } };

/** Each sample and picture holds its own time. The pictures all arrive after the samples. */
function recorded(pictureTimes) {
  const frames = [];
  const episode = {
    addFrame: (frame) => frames.push(frame),
    get frames() {
      return frames.length;
    },
  };
  const live = new LiveEpisode(episode, format, 100);
  live.endAt(102.01);
  for (let time = 100.003; time < 103; time += 0.01)
    live.addSample({ robot: "arm", time, joints: { a: time }, goals: { a: -time } });
  for (const time of pictureTimes) live.addPicture("top", { time, jpeg: time });
  return { live, frames };
}

const atRate = (hertz) => Array.from({ length: 3 * hertz }, (_, at) => 99.99 + at / hertz);

it.each([30, 60, 12])("gives each frame the nearest joints, and the nearest of %i pictures a second", (hertz) => {
  const { live, frames } = recorded(atRate(hertz));
  expect([frames.length, live.isComplete, live.problem]).toEqual([61, true, undefined]);
  for (const [at, { state, action, pictures }] of frames.entries()) {
    expect(Math.abs(state[0] - 100 - at / 30)).toBeLessThanOrEqual(0.005);
    expect(action[0]).toBe(-state[0]);
    expect(Math.abs(pictures.top.jpeg - 100 - at / 30)).toBeLessThanOrEqual(0.5 / hertz);
  }
  expect(live.notes).toEqual(hertz < 30 ? [expect.stringMatching(/top gave only 12\.\d frames/)] : []);
});

it("does not fill a camera's long gap with an old picture", () => {
  const { live } = recorded(atRate(30).filter((time) => time < 100.3 || time > 101.5));
  expect([live.isComplete, live.problem]).toEqual([false, "The camera top gave nothing for over 1 s."]);
});

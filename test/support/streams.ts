import { setTimeout as sleep } from "node:timers/promises";

/** Calls `send(seconds)` at this rate until it returns false or the time is up. Resolves to what each call gave. */
export async function atRate(hertz, seconds, send) {
  const [startedAt, results] = [performance.now(), []];
  for (let frame = 0; frame < hertz * seconds && results.at(-1) !== false; frame++) {
    await sleep(Math.max(0, startedAt + (1000 * frame) / hertz - performance.now()));
    results.push(await send((performance.now() - startedAt) / 1000));
  }
  return results;
}

/** Sends the same targets over /control until an answer passes the test, and resolves to that answer. */
export async function streamUntil(channel, joints, isDone) {
  let answer;
  await atRate(30, 30, async () => {
    answer = await channel.send({ stream: joints });
    return !isDone(answer);
  });
  if (!isDone(answer)) throw new Error(`The stream did not get there: ${JSON.stringify(answer)}`);
  return answer;
}

/** A test of answers, which passes once the joints have been still for a third of a second. */
export function isStill() {
  const seen = [];
  return ({ joints }) => {
    seen.push(Object.values(joints));
    return seen.length > 10 && seen.at(-1).every((value, at) => Math.abs(value - seen.at(-11)[at]) < 0.002);
  };
}

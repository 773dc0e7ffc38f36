import { setImmediate as settled } from "node:timers/promises";
import { describe, expect, it } from "vitest";
import { FairSemaphore } from "../../src/platform/fair-semaphore.ts";

/** Jobs are named by their principal and a number, as in "a1". */
function jobsIn(slots) {
  const running = new Map();
  const ask = (name, more) =>
    slots.use({ principal: name[0], ...more }, () => new Promise((resolve) => running.set(name, resolve)));
  const now = () => settled().then(() => [...running.keys()].join(" "));
  return {
    ask,
    start(names, more) {
      for (const name of names.split(" ")) void ask(name, more);
      return now();
    },
    end(name) {
      running.get(name)();
      running.delete(name);
      return now();
    },
  };
}

describe("a fair semaphore's slots", () => {
  it("all go to a lone principal, and a freed one to the principal that holds least", async () => {
    const jobs = jobsIn(new FairSemaphore(2));
    expect(await jobs.start("a1 a2 a3 a4 b1 b2")).toBe("a1 a2");
    expect(await jobs.end("a1")).toBe("a2 b1");
    expect(await jobs.end("a2")).toBe("b1 a3");
    expect(await jobs.end("b1")).toBe("a3 b2");
  });

  it("rotate between principals, when there are fewer slots than principals", async () => {
    const jobs = jobsIn(new FairSemaphore(1));
    await jobs.start("a1 a2 b1 b2 c1");
    expect([await jobs.end("a1"), await jobs.end("b1"), await jobs.end("c1")]).toEqual(["b1", "c1", "a2"]);
  });

  it("are lent up to a fair share, with some kept for newcomers, and never exceed size plus spare", async () => {
    const jobs = jobsIn(new FairSemaphore(6, 4));
    expect(await jobs.start("a1 a2 a3 a4 a5 a6 a7 b1 b2 b3 c1 d1 e1")).toBe("a1 a2 a3 a4 a5 a6 b1 b2 c1 d1");
    expect(await jobs.end("a1")).toBe("a2 a3 a4 a5 a6 b1 b2 c1 d1 e1");
  });

  it("count costs, and run an oversized request alone without starving it", async () => {
    const jobs = jobsIn(new FairSemaphore(10));
    await jobs.start("a1 a2 a3", { cost: 4 });
    expect(await jobs.start("b1", { cost: 30 })).toBe("a1 a2");
    expect(await jobs.end("a1")).toBe("a2");
    expect(await jobs.end("a2")).toBe("b1");
    expect(await jobs.end("b1")).toBe("a3");
  });

  it("forget a waiter that is cancelled", async () => {
    const [jobs, cancel] = [jobsIn(new FairSemaphore(1)), new AbortController()];
    await jobs.start("a1");
    const waiting = jobs.ask("b1", { signal: cancel.signal });
    await jobs.start("c1");
    cancel.abort();
    await expect(waiting).rejects.toMatchObject({ code: "wrong_state" });
    expect(await jobs.end("a1")).toBe("c1");
  });
});

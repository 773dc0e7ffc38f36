import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, beforeAll, describe, expect, it } from "vitest";
import { allGrants } from "../../../src/platform/access/grants.ts";
import { Site, until } from "../../support/host.ts";
import { asOwner } from "../../support/rig.ts";

let site;
beforeAll(async () => {
  site = await Site.start();
});
afterAll(() => site.close());

/** A principal whose verb `command` is in a grant of its own, and a world in which a motion takes a minute. */
async function slowWorld(name) {
  const agent = await site.agent(name);
  const world = await agent.launch("simulation/warehouse");
  await world.act("speed", { x: 0.02 });
  await world.act("run");
  const add = (verbs, expiresAt = null) =>
    asOwner(site, (owner) => owner.addGrant(name, { on: "sim:*", verbs, limits: {}, expiresAt }));
  const grants = await asOwner(site, ({ store }) => allGrants(store));
  const standing = grants.find(({ principal, on }) => principal === name && on === "sim:*");
  await add(["read"]);
  const revoke = () => asOwner(site, (owner) => owner.revokeGrant(standing.id));
  const joints = async () => Object.values((await world.describe()).robots[0].joints);
  const start = await joints();
  const distance = async () => Math.hypot(...(await joints()).map((value, at) => value - start[at]));
  return {
    world,
    add,
    revoke,
    untilMoving: () => until(async () => (await distance()) > 0.005, "the arm to move"),
    async expectStopped() {
      await until(async () => (await world.describe()).clock === "paused", "the world to stop", 10);
      const { digest } = await world.describe();
      await sleep(200);
      expect((await world.describe()).digest).toBe(digest);
      // No motion resumes when time passes again.
      const stoppedAt = await distance();
      await add(["command"]);
      await world.act("step", { n: 2000 });
      expect(Math.abs((await distance()) - stoppedAt)).toBeLessThan(0.1);
    },
  };
}

describe("the end of a grant to command simulated worlds", () => {
  it("stops the running motion, those that wait, and a program that would go on", async () => {
    const { world, revoke, untilMoving, expectStopped } = await slowWorld("ada");
    const patience = { signal: AbortSignal.timeout(30_000) };
    const far = [-0.1, 0.5, 0.4];
    const calls = [
      world.call("ik", { target: far }, patience),
      world.call(
        "evaluate_code",
        { code: `for (;;) await robot.moveTo([${far}]).catch(() => {})`, timeoutMs: 99_000 },
        patience,
      ),
    ];
    await untilMoving();
    calls.push(world.call("ik", { target: [0.4, -0.3, 0.3] }, patience));
    const codes = Promise.all(calls.map((call) => call.catch(({ code }) => code)));
    await revoke();
    await expectStopped();
    expect(await codes).toEqual(["forbidden", "forbidden", "forbidden"]);
  });

  it("by its expiry stops a robot that is on its way to a target, with no call under way", async () => {
    const { world, add, revoke, untilMoving, expectStopped } = await slowWorld("bob");
    const [actuator] = Object.keys((await world.call("list_controls")).robots[0].actuators);
    await world.act("ctrl", { targets: { [actuator]: 2.5 } });
    await untilMoving();
    await add(["command"], new Date(Date.now() + 2000).toISOString());
    await revoke();
    await expectStopped();
  });
});

import { execFileSync } from "node:child_process";
import { appendFileSync, existsSync, rmSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it, onTestFinished } from "vitest";
import { Site, until } from "../support/host.ts";
import { asOwner } from "../support/rig.ts";

/** A host whose home is a file system of 64 MiB. */
async function started() {
  const site = new Site();
  execFileSync("mount", ["-t", "tmpfs", "-o", "size=64m,mode=700", "armature-test", site.home]);
  onTestFinished(async () => {
    await site.stopHost();
    execFileSync("umount", ["--lazy", site.home]);
    await site.close();
  });
  const agent = await site.agent("ada");
  await site.startHost();
  const world = await agent.launch("simulation/desk");
  const { recordingId } = await world.call("start_recording");
  await world.call("ik", { target: [0.2, 0, 0.1] });
  await agent.call("stop_recording", { recordingId });

  /** Until the disk is full, and the room that the database had within its own files is used too. */
  const fill = async ({ reserve = true } = {}) => {
    const grow = () => appendFileSync(join(site.home, "filler"), Buffer.alloc(64 * 2 ** 20));
    expect(grow).toThrow("ENOSPC");
    if (!reserve) rmSync(join(site.home, "reserve"), { force: true });
    expect(grow).toThrow("ENOSPC");
    await until(async () => (await agent.post("act", { action: "pause" })).status === 500, "a change to be refused");
  };
  return { site, agent, world, recordingId, fill };
}

describe.skipIf(process.platform !== "linux" || process.getuid() !== 0)(
  "on a full disk, which takes root to mount",
  () => {
    it("doctor names the disk, and a shutdown still saves the worlds", async () => {
      const { site, world, fill } = await started();
      const { digest } = await world.describe();
      await fill();
      expect(await site.cli(["doctor"])).toMatchObject({
        status: 1,
        stdout: expect.stringContaining(`problem  computer: The disk that holds ${site.home} is full`),
      });
      expect(await site.cli(["shutdown"])).toMatchObject({ status: 0, stdout: expect.stringContaining("are saved") });
      rmSync(join(site.home, "filler"));
      await site.startHost();
      expect((await world.describe()).digest).toBe(digest);
    });

    it("a shutdown that cannot save a world names it", async () => {
      const { site, world, fill } = await started();
      await fill({ reserve: false });
      const { status, stdout } = await site.cli(["shutdown"]);
      expect(stdout).toContain(`ada's world ${world.embodimentId} (simulation/desk) was not saved`);
      expect([status, stdout]).toEqual([1, expect.stringContaining("is full")]);
      expect((await site.cli(["doctor"])).stdout).toContain("is full");
    });

    it("delete_recording frees space even with no reserve left, and is recorded", async () => {
      const { site, agent, world, recordingId, fill } = await started();
      await fill({ reserve: false });
      await agent.call("delete_recording", { recordingId });
      expect(existsSync(join(site.home, "recordings", `${recordingId}.mcap`))).toBe(false);
      expect((await agent.call("list_recordings")).recordings).toEqual([]);
      await world.act("step");
      expect((await site.journal()).map(({ tool }) => tool)).toContain("delete_recording");
    });

    it("the owner can revoke, and archive to another disk", async () => {
      const { site, agent, world, fill } = await started();
      const event = { type: "call", principal: "ada", arguments: { text: "x".repeat(1000) } };
      await asOwner(site, ({ journal }) => Promise.all(Array.from({ length: 15_000 }, () => journal.append(event))));
      const { grants } = await site.json("grant", "list", "ada");
      await fill();
      await site.json("grant", "revoke", grants.find(({ on }) => on === "code:*").id);
      expect((await agent.refusal("evaluate_code", { code: "1" })).code).toBe("forbidden");
      expect((await site.json("archive", "old.gz", "--keep-days", "0")).freedBytes).toBeGreaterThan(15e6);
      await world.act("step");
      expect((await site.json("journal", "verify", "old.gz")).ok).toBe(true);
    });
  },
);

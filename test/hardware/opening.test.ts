import { expect, it, onTestFinished } from "vitest";
import { Site } from "../support/host.ts";
import { grant } from "../support/rig.ts";
import { startRig } from "./devices.ts";

it("leaves no process on the port of an arm whose twin could not be loaded", async () => {
  const site = await Site.start({ limits: { workerBytes: 2 ** 20 } });
  onTestFinished(() => site.close());
  const [agent, rig] = await Promise.all([site.agent("ada"), startRig(site, "so101")]);
  onTestFinished(() => rig.close());
  await grant(site, agent, rig.name);
  expect(await agent.refusal("open_channel", { unit: rig.name })).toMatchObject({ limit: "workerBytes" });
  expect(site.workers().filter(({ command }) => command.includes("hardware/port-process"))).toEqual([]);
});

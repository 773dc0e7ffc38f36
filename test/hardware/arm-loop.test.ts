import { afterAll, expect, it } from "vitest";
import { emulatedArm } from "../support/arm-loop.ts";
import { Site } from "../support/host.ts";

const site = new Site();
afterAll(() => site.close());

it("does not confirm a stop by a reading that was taken before it", async () => {
  const { rig, driver, loop } = await emulatedArm(site, "so101");
  await loop.confirmRest();
  // One reading is held up, as on a busy computer, while the line goes dead and the stop comes.
  const [taken, stopped] = [Promise.withResolvers(), Promise.withResolvers()];
  const read = driver.read.bind(driver);
  driver.read = async () => {
    const reading = await read();
    taken.resolve();
    await stopped.promise;
    return reading;
  };
  await taken.promise;
  await rig.tell("mute");
  await loop.hold(new Error("stopped"));
  const confirmed = loop.confirmRest();
  stopped.resolve();
  await expect(confirmed).rejects.toMatchObject({ code: "device_fault" });
});

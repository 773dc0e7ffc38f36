import { expect, it, onTestFinished, vi } from "vitest";
import { heap } from "../../../src/sim/render/heap.ts";
import { observe } from "../../../src/sim/world/camera.ts";
import { openWorld } from "../../support/worlds.ts";

it("a world is drawn once the renderer has memory for it again", async () => {
  const world = openWorld({ objects: [{ id: "block", size: [1, 1, 1] }] });
  onTestFinished(() => world.dispose());
  vi.spyOn(heap, "allocate").mockImplementationOnce(() => heap.allocate(2 ** 31));
  await expect(observe(world, { width: 64, height: 48 })).rejects.toMatchObject({ code: "limit" });
  expect((await observe(world, { width: 64, height: 48 })).objects).toMatchObject([{ id: "block" }]);
});

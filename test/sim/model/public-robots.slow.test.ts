import { afterAll, beforeAll, describe, expect, it } from "vitest";
import { Site } from "../../support/host.ts";
import { CUBE_IN_BIN, copyModelsTo, putCubeInBin } from "../../support/public-robots.ts";
import { HAS_SHARED_MODELS } from "../../support/worlds.ts";

const site = await Site.start();
const agent = await site.agent("modeller");
afterAll(() => site.close());

describe.skipIf(!HAS_SHARED_MODELS)("the public robots in ../shared", { timeout: 120_000 }, () => {
  beforeAll(() => copyModelsTo(site));

  it.each(Object.keys(CUBE_IN_BIN))("%s puts a cube in a bin", async (robot) => {
    expect(await putCubeInBin(agent, CUBE_IN_BIN[robot], 3, 1)).toMatchObject({ successes: 3 });
  });
});

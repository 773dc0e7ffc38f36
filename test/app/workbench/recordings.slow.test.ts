import { expect, it, onTestFinished } from "vitest";
import { Site } from "../../support/host.ts";
import { CHROMIUM, flawsOf, goTo, launchBrowser, linkTo } from "./browser.ts";

it.skipIf(!CHROMIUM)("the workbench scrubs through a recording, and plays it", { timeout: 200_000 }, async () => {
  const [site, browser] = await Promise.all([Site.start(), launchBrowser()]);
  onTestFinished(() => Promise.all([browser.close(), site.close()]));
  const agent = await site.agent("scout");
  const { robots } = await agent.call("launch", { world: "simulation/warehouse", record: true });
  await agent.call("ik", { target: [0.3, 0, 0.4] });
  await agent.refusal("pick", { object: "<b>bold</b>" });
  const page = await browser.newPage();
  page.setDefaultTimeout(60_000);
  await page.goto(await linkTo(site));
  await goTo(page, "Recordings");
  await page.getByRole("button", { name: "End recording" }).click();

  const toolAt = (position) =>
    page.getByText(`Tool at ${position.map((m) => (+m.toFixed(3) + 0).toFixed(3)).join(", ")}`);
  const picture = () => page.getByRole("img", { name: /camera's picture/ }).getAttribute("src");
  await toolAt(robots[0].tool.position).waitFor();
  const first = await picture();
  expect(await page.getByText("<b>bold</b>").count()).toBe(0);
  await page.getByRole("slider", { name: "Time" }).press("End");
  await toolAt([0.3, 0, 0.4]).waitFor();
  expect(await picture()).not.toBe(first);
  expect(await page.getByText("<b>bold</b>").count()).toBe(2);
  expect(await flawsOf(page, "recordings")).toEqual([]);

  await page.getByRole("slider", { name: "Time" }).press("Home");
  await toolAt(robots[0].tool.position).waitFor();
  await page.getByRole("button", { name: "Play" }).click();
  await toolAt([0.3, 0, 0.4]).waitFor();
});

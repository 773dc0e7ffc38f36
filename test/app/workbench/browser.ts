import { spawnSync } from "node:child_process";
import { join } from "node:path";
import axe from "axe-core";
import { chromium } from "playwright-core";
import { asOwner } from "../../support/rig.ts";

export const CHROMIUM = spawnSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).stdout.trim();

export function launchBrowser() {
  return chromium.launch({ executablePath: CHROMIUM, args: ["--enable-unsafe-swiftshader"] });
}

export async function linkTo(site) {
  return `${site.info.workbenchUrl}/#ticket=${await asOwner(site, (owner) => owner.issueTicket())}`;
}

export function goTo(page, pane) {
  return page.getByRole("navigation").getByRole("button", { name: pane }).click();
}

/** What axe finds serious, in light at a laptop's width and in dark at a phone's. ARMATURE_SHOTS keeps all four pictures. */
export async function flawsOf(page, name) {
  const folder = process.env.ARMATURE_SHOTS;
  const flaws = [];
  await page.evaluate(`window.axe ?? (() => { ${axe.source} })()`);
  const [laptop, phone] = [
    { width: 1280, height: 720 },
    { width: 375, height: 720 },
  ];
  for (const [size, colorScheme] of [
    ...(folder
      ? [
          [phone, "light"],
          [laptop, "dark"],
        ]
      : []),
    [phone, "dark"],
    [laptop, "light"],
  ]) {
    await page.setViewportSize(size);
    await page.emulateMedia({ colorScheme });
    const { violations } = await page.evaluate("axe.run({ resultTypes: ['violations'] })");
    for (const { id, impact, nodes } of violations)
      if (["serious", "critical"].includes(impact))
        flaws.push(`${name} ${colorScheme} ${id}: ${nodes[0].html.slice(0, 200)}`);
    const stop = await page.getByRole("button", { name: /^Stop/ }).boundingBox();
    if (stop.y < 0 || stop.x + stop.width > size.width) flaws.push(`${name}: Stop is out of view`);
    if (folder) await page.screenshot({ path: join(folder, `${name}-${size.width}-${colorScheme}.png`) });
  }
  return flaws;
}

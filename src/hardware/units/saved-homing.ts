// Carries a machine's homing from one channel to the next. The driver decides whether it is still valid.
import { mkdir, readFile, rm, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { PRIVATE_FILE } from "../../platform/file-modes.ts";
import type { GcodeDriver, HomingMark } from "../drivers/driver.ts";
import type { UnitRecord } from "./unit.ts";

/** It is in the unit's own folder, so it is deleted when the unit is replaced or removed. */
const pathOf = (home: string, { id }: UnitRecord): string => join(home, "units", id, "homing.json");

export async function writeHomingMark(home: string, unit: UnitRecord, mark: HomingMark): Promise<void> {
  await mkdir(dirname(pathOf(home, unit)), { recursive: true });
  await writeFile(pathOf(home, unit), JSON.stringify(mark), { mode: PRIVATE_FILE });
}

/** For a machine that has been stopped, before its port is closed. If this fails, it needs homing next time. */
export async function saveHoming(driver: GcodeDriver, home: string, unit: UnitRecord): Promise<void> {
  try {
    const mark = await driver.homing?.mark();
    if (mark) await writeHomingMark(home, unit, mark);
  } catch (error) {
    console.error(error);
  }
}

/** A mark is used once, so a channel that ends badly leaves none. */
export async function restoreHoming(driver: GcodeDriver, home: string, unit: UnitRecord): Promise<void> {
  const mark: HomingMark | undefined = await readFile(pathOf(home, unit), "utf8")
    .then(JSON.parse)
    .catch(() => undefined);
  await rm(pathOf(home, unit), { force: true });
  if (mark) await driver.homing?.restore(mark);
}

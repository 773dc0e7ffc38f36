// Marks the arms whose torque may be on. Each has a file in the home, which outlives a crash of its channel or the
// host.
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { PRIVATE_FILE } from "../../platform/file-modes.ts";
import type { UnitRecord } from "./unit.ts";

const folderOf = (home: string): string => join(home, "holding");

/** It changes when the adapter is plugged in again, after which the path may lead to another machine. */
function adapterIdentity({ port, serialNumber }: UnitRecord): string {
  if (serialNumber) return serialNumber;
  const node = statSync(port, { throwIfNoEntry: false });
  // Not every file system has a birth time. The change time is a fallback only, since a chmod moves it too.
  return node ? `${node.ino} ${node.birthtimeMs || node.ctimeMs}` : port;
}

export function markTorqueOn(home: string, unit: UnitRecord): void {
  mkdirSync(folderOf(home), { recursive: true });
  writeFileSync(join(folderOf(home), unit.name), adapterIdentity(unit), { mode: PRIVATE_FILE });
}

export function clearTorqueMark(home: string, name: string): void {
  rmSync(join(folderOf(home), name), { force: true });
}

/** Returns their names. */
export function armsWithTorqueOn(home: string): string[] {
  return existsSync(folderOf(home)) ? readdirSync(folderOf(home)) : [];
}

/** Whether its port is certainly still the adapter that it was when it was marked. */
export function isSameDevice(home: string, unit: UnitRecord): boolean {
  return readFileSync(join(folderOf(home), unit.name), "utf8") === adapterIdentity(unit);
}

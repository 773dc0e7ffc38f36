import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";

/** The absolute path of a file that ships in the package. */
export function installedPath(relative: string): string {
  return fileURLToPath(new URL(`../../${relative}`, import.meta.url));
}

const manifest = JSON.parse(readFileSync(installedPath("package.json"), "utf8"));

export const VERSION: string = manifest.version;

/**
 * The versions that a simulation's exact results depend on. V8 is included because Math.pow, for example, differs
 * between its versions.
 */
export const ENGINE = `Armature ${VERSION}, MuJoCo ${manifest.dependencies["@mujoco/mujoco"]}, V8 ${process.versions.v8.split(".", 2).join(".")}`;

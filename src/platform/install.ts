import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";

/** The absolute path of a file that ships in the package. */
export function installedPath(relative: string): string {
  return fileURLToPath(new URL(`../../${relative}`, import.meta.url));
}

const manifest = JSON.parse(readFileSync(installedPath("package.json"), "utf8"));

export const VERSION: string = manifest.version;

/** All that a simulation's bits depend on. V8 is in it because Math.pow, for one, differs between its versions. */
export const ENGINE = `Armature ${VERSION}, MuJoCo ${manifest.dependencies["@mujoco/mujoco"]}, V8 ${process.versions.v8.split(".", 2).join(".")}`;

import { resolve } from "node:path";
import envPaths from "env-paths";

/** The folder for what can be worked out again. Deleting it loses nothing. */
export function cachePath(): string {
  return resolve(process.env.ARMATURE_CACHE || envPaths("armature", { suffix: "" }).cache);
}

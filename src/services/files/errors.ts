import { ArmatureError, quoted, systemCodeOf } from "../../platform/errors.ts";

const CAUSES: Record<string, [code: ArmatureError["code"], cause: string]> = {
  EACCES: ["forbidden", "the host's account may not. Ask the owner to change its mode"],
  EPERM: ["forbidden", "the host's account may not. Ask the owner to change its mode"],
  EROFS: ["forbidden", "its disk is read-only. Ask the owner"],
  ENOSPC: ["wrong_state", "its disk is full. Ask the owner"],
  ENOENT: ["not_found", "it has just been removed"],
  ENOTDIR: ["invalid_argument", "a part of the path is a file, and not a folder. Choose another path"],
  EEXIST: ["invalid_argument", "a part of the path is a file, and not a folder. Choose another path"],
  ENAMETOOLONG: ["invalid_argument", "a name in it is too long. Choose a shorter one"],
};

/** The system's own message would reveal the file's absolute path. */
export function toFileError(error: unknown, path: string, done: "read" | "written"): unknown {
  const system = error instanceof ArmatureError ? undefined : systemCodeOf(error);
  if (!system) return error;
  const [code, cause] = CAUSES[system] ?? ["internal", `the system said ${system}. Ask the owner`];
  return new ArmatureError(code, `${quoted(path)} cannot be ${done}: ${cause}.`);
}

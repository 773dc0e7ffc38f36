import { createHash } from "node:crypto";
import { ArmatureError, messageOf } from "../../platform/errors.ts";
import { type MjModel, mujoco } from "../engine.ts";
import type { Composition } from "./composition.ts";
import { unusableNumberIn } from "./finite-check.ts";
import { allocated } from "./memory.ts";
import { matchWeldRounding } from "./weld-rounding.ts";
import { writeXml } from "./xml.ts";

const ROOT_FILE = "world.xml";

/** A composition's documents as text, by file name. */
export interface Documents {
  texts: Map<string, string>;
  /** The source of each line. Lines are numbered on from one document to the next, so a line number alone finds it. */
  origins: (string | undefined)[];
}

export function writeDocuments({ root, files }: Composition): Documents {
  const origins: (string | undefined)[] = [];
  const documents = [[ROOT_FILE, root] as const, ...files.documents];
  const texts = documents.map(([name, node]) => [name, "\n".repeat(origins.length) + writeXml(node, origins)] as const);
  return { texts: new Map(texts), origins };
}

/** `documents` are the composition's, if they are already written. The caller deletes the model. */
export function compileModel(composition: Composition, documents = writeDocuments(composition)): MjModel {
  const model = load(composition, documents);
  matchWeldRounding(model);
  const problem = unusableNumberIn(model);
  if (!problem) return model;
  model.delete();
  throw new ArmatureError(
    "invalid_argument",
    `${problem}. Correct it: look for nan, inf, or a size or scale far out of range.`,
  );
}

function load(composition: Composition, { texts, origins }: Documents): MjModel {
  // Write to MuJoCo's in-memory file system. An MjVFS would work too, but is filled one byte at a time.
  const { assets, sources } = composition.files;
  for (const [name, text] of texts) mujoco.FS.writeFile(name, new TextEncoder().encode(text), { canOwn: true });
  for (const [name, bytes] of assets) {
    mujoco.FS.writeFile(name, bytes, { canOwn: true });
    // MuJoCo caches a file by its name and modification time, so derive that time from the content.
    const digest = createHash("sha256").update(bytes).digest("hex");
    const stamp = 1000 * Number.parseInt(digest.slice(0, 10), 16);
    mujoco.FS.utime(name, stamp, stamp);
  }
  try {
    return allocated(() => mujoco.MjModel.from_xml_path(ROOT_FILE));
  } catch (error) {
    if (error instanceof WebAssembly.RuntimeError || error instanceof ArmatureError) throw error;
    const cause = messageOf(error)
      .replace(/MuJoCo Error: |Loading error: |XML Error: |Error: |, id -?\d+/g, "")
      .replace(/line (\d+)/g, (line, number) => origins[number - 1] ?? line)
      .replace(/asset_\d+(\.\w+)?/g, (name) => sources.get(name) ?? name)
      .trim()
      .replace(/\s*\n\s*/g, ". ");
    throw new ArmatureError("invalid_argument", `MuJoCo cannot load this world: ${cause.slice(0, 1000)}.`);
  } finally {
    for (const name of [...texts.keys(), ...assets.keys()]) mujoco.FS.unlink(name);
  }
}

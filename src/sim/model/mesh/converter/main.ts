// The process that `convert` starts: one request on standard input, and its answer on standard output.
import { Console } from "node:console";
import { buffer } from "node:stream/consumers";
import { deserialize, serialize } from "node:v8";
import { ArmatureError } from "../../../../platform/errors.ts";
import { cannotBeRead } from "../mesh-file.ts";
import type { Triangles } from "../triangles.ts";
import type { GltfFiles } from "./gltf.ts";

const conversions = {
  gltf: async (files: GltfFiles) => (await import("./gltf.ts")).meshOf(files),
  solid: async (mesh: Triangles) => (await import("./solid.ts")).solidOf(mesh),
  texture: async (image: Uint8Array) => (await import("./texture.ts")).textureOf(image),
};

export type Conversions = typeof conversions;
/** A `problem` follows the file's name in a sentence. */
export type Answer = { output: unknown } | { code: ArmatureError["code"]; problem: string };

async function answer(): Promise<Answer> {
  const { kind, input } = deserialize(await buffer(process.stdin));
  try {
    return { output: await conversions[kind as keyof Conversions](input) };
  } catch (error) {
    if (error instanceof ArmatureError) return { code: error.code, problem: error.message };
    return { code: "invalid_argument", problem: cannotBeRead(error) };
  }
}

// What a library prints must stay out of the answer.
globalThis.console = new Console(process.stderr);
process.stdout.write(serialize(await answer()));

import { createHash } from "node:crypto";
import { extname } from "node:path";
import { ArmatureError } from "../platform/errors.ts";
import { DEFAULT_LIMITS } from "../platform/limits.ts";
import { composeWorld, type WorldSources } from "../sim/model/compose.ts";
import { World } from "../sim/world/world.ts";
import type { DraftWriter } from "./draft-writer.ts";
import { type PackedWorld, TOPICS } from "./format.ts";

/** Writes all that is needed to rebuild this world in its present state, with no other file. */
export function packWorld(draft: DraftWriter, world: World, sources: WorldSources): void {
  const { definition, seed, compiled } = world;
  const { root, files } = composeWorld(definition, { ...sources, launchedFrom: compiled.digests });
  const assets = [...files.assets].map(([name, bytes]): [string, string] => {
    const attachment = createHash("sha256").update(bytes).digest("hex") + extname(name);
    draft.attach(attachment, bytes);
    return [name, attachment];
  });
  const lists = { documents: [...files.documents], sources: [...files.sources], digests: [...files.digests] };
  draft.write(TOPICS.world, { definition, seed, state: world.save(), root, assets, ...lists } satisfies PackedWorld);
}

/** The caller disposes of it. */
export function unpackWorld(packed: PackedWorld, attachments: Map<string, Uint8Array>): World {
  const assets = packed.assets.map(([name, attachment]) => {
    const bytes = attachments.get(attachment);
    if (!bytes) throw new ArmatureError("invalid_argument", "The recording lacks one of its model's files.");
    return [name, bytes] as const;
  });
  const files = {
    assets: new Map(assets),
    documents: new Map(packed.documents),
    sources: new Map(packed.sources),
    digests: new Map(packed.digests),
    notes: new Set<string>(),
  };
  const sources = { project: { root: "" }, limits: DEFAULT_LIMITS, composed: { root: packed.root, files } };
  return new World(packed.definition, packed.seed, sources, packed.state);
}

import { z } from "zod";

export const TRIANGLES_MODE = 4;

const index = z.int().min(0);
const list = <Item extends z.ZodType>(item: Item): z.ZodDefault<z.ZodArray<Item>> => z.array(item).default([]);
const attributes = z.record(z.string(), index);
const uri = z.string().optional();

/** What is checked or used here. three reads the rest. */
export const gltfSchema = z.looseObject({
  asset: z.looseObject({ version: z.string().regex(/^2\./, "only glTF 2 is read") }),
  extensionsRequired: list(z.string()),
  buffers: list(z.looseObject({ uri })),
  bufferViews: list(
    z.looseObject({
      buffer: index,
      byteOffset: index.default(0),
      byteLength: index,
      extensions: z
        .record(z.string(), z.looseObject({ count: index.optional(), byteStride: index.optional() }))
        .optional(),
    }),
  ),
  accessors: list(z.looseObject({ count: index })),
  images: list(z.looseObject({ uri, bufferView: index.optional() })),
  meshes: list(
    z.looseObject({
      primitives: z.array(
        z.looseObject({ attributes, indices: index.optional(), mode: index.default(TRIANGLES_MODE) }),
      ),
    }),
  ),
  nodes: list(
    z.looseObject({
      mesh: index.optional(),
      children: list(index),
      extensions: z.looseObject({ EXT_mesh_gpu_instancing: z.looseObject({ attributes }).optional() }).optional(),
    }),
  ),
  scenes: list(z.looseObject({ nodes: list(index) })),
});

export type Gltf = z.infer<typeof gltfSchema>;

import { MeshoptDecoder } from "meshoptimizer/decoder";
import { DoubleSide, LoadingManager, type MeshBasicMaterial, Texture, Vector2 } from "three";
import { GLTFLoader } from "three/addons/loaders/GLTFLoader.js";
import type { Gltf } from "../gltf-schema.ts";
import type { MeshFile } from "../mesh-file.ts";
import { type Appearance, piecesOf, srgbOf } from "../scene.ts";

/** A glTF file, and the bytes of each of its buffers. */
export interface GltfFiles {
  gltf: Gltf;
  buffers: Uint8Array[];
}

interface Source {
  source?: number;
}

interface OldMaterial {
  extensions?: { KHR_materials_pbrSpecularGlossiness?: { diffuseFactor?: unknown; diffuseTexture?: unknown } };
  pbrMetallicRoughness?: unknown;
}

/** Clear glass would not show at all. */
const MIN_GLASS_OPACITY = 0.3;

// three's loader reports its progress with this class, which Node lacks.
Object.assign(globalThis, { ProgressEvent: Event });

/** Each piece's `texture` is the number of an image. */
export async function meshOf({ gltf, buffers }: GltfFiles): Promise<MeshFile> {
  const blobs = buffers.map((bytes) => URL.createObjectURL(new Blob([bytes as Uint8Array<ArrayBuffer>])));
  const manager = new LoadingManager().setURLModifier((url) => {
    if (!blobs.includes(url)) throw new Error("it names something to fetch");
    return url;
  });
  const textures = (gltf.textures ?? []) as (Source & { extensions?: Record<string, Source> })[];
  const loader = new GLTFLoader(manager).setMeshoptDecoder(MeshoptDecoder).register(() => ({
    name: "image_numbers",
    loadTexture: async (at: number) => {
      const { extensions = {}, source = Object.values(extensions)[0]?.source } = textures[at];
      return Object.assign(new Texture(), { name: String(source), flipY: false });
    },
  }));
  const children = new Set(gltf.nodes.flatMap((node) => node.children));
  const json = {
    ...gltf,
    scenes: gltf.scenes.length
      ? gltf.scenes
      : [{ nodes: [...gltf.nodes.keys()].filter((node) => !children.has(node)) }],
    buffers: gltf.buffers.map((buffer, at) => ({ ...buffer, uri: blobs[at] })),
    textures: textures.map(() => ({})),
    materials: ((gltf.materials ?? []) as OldMaterial[]).map(withBaseColor),
    animations: undefined,
    // A file that does not require Draco has its plain data too.
    extensionsUsed: ((gltf.extensionsUsed ?? []) as string[]).filter((used) => !used.includes("draco")),
    meshes: gltf.meshes.map((mesh) => ({
      ...mesh,
      primitives: mesh.primitives.map((primitive) => ({ ...primitive, extensions: undefined })),
    })),
  };
  const { scene, parser } = await loader.parseAsync(JSON.stringify(json), "");
  const isStated = (material: MeshBasicMaterial): boolean => parser.associations.get(material)?.materials !== undefined;
  return piecesOf(scene, (material) => (isStated(material) ? appearanceOf(material) : {}));
}

/** Many scans have the older kind of material, which three no longer reads. */
function withBaseColor(material: OldMaterial): OldMaterial {
  const old = material.extensions?.KHR_materials_pbrSpecularGlossiness;
  if (!old) return material;
  return {
    ...material,
    pbrMetallicRoughness: { baseColorFactor: old.diffuseFactor, baseColorTexture: old.diffuseTexture },
  };
}

function appearanceOf(material: MeshBasicMaterial & { transmission?: number }): Appearance {
  const { map, transmission = 0 } = material;
  const alpha = (material.transparent ? material.opacity : 1) * Math.max(MIN_GLASS_OPACITY, 1 - transmission);
  const look = { rgba: [...srgbOf(material), alpha], twoSided: material.side === DoubleSide };
  if (!map) return look;
  if (map.matrixAutoUpdate) map.updateMatrix();
  return {
    ...look,
    texture: map.name,
    uvSet: map.channel ? `uv${map.channel}` : "uv",
    mapUv: (u, v) => new Vector2(u, v).applyMatrix3(map.matrix).toArray(),
  };
}

import type { ModelFiles } from "./files.ts";
import { type Look, MeshAssets } from "./mesh/assets.ts";
import { type LoadedMesh, loadMesh, noteRemarks, shapeOf, uprightAsInRos } from "./mesh/load.ts";
import { facingOutwards } from "./mesh/looks.ts";
import { mshOf } from "./mesh/msh.ts";
import { withDefaults } from "./mjcf-defaults.ts";
import { LAST_DRAWN_GROUP } from "./tree.ts";
import { element, type XmlNode } from "./xml.ts";

/** The formats that MuJoCo does not read by itself. */
export const FOREIGN_MESH = /\.(dae|gltf|glb)$/i;

/**
 * Stages the Collada and glTF meshes of an MJCF document, which `paths` gives by their <mesh> elements. A geom that
 * states no colour or material is drawn with its mesh's own.
 */
export function stageForeignMeshes(document: XmlNode, paths: Map<XmlNode, string>, files: ModelFiles): void {
  if (!paths.size) return;
  const assets = new MeshAssets(files);
  const geoms = withDefaults(document, "geom");
  for (const [asset, path] of paths) {
    const mesh = uprightAsInRos(loadMesh(path, files));
    asset.attributes.file = files.stageBytes(mshOf(shapeOf(mesh)), ".msh", mesh.name);
    delete asset.attributes.content_type;
    const plain = geoms.filter(
      ({ attributes: { mesh, type, rgba, material, group = 0 } }) =>
        mesh === asset.attributes.name && type === "mesh" && !rgba && !material && Number(group) <= LAST_DRAWN_GROUP,
    );
    if (!plain.length || !mesh.pieces.some(({ rgba }) => rgba)) continue;
    const looks = looksOf(mesh, asset, assets, files);
    for (const { node, parent } of plain) {
      const drawn = { ...node.attributes, name: undefined, mass: 0, contype: 0, conaffinity: 0 };
      parent.children.push(
        ...looks.map((look) => ({ ...element("geom", { ...drawn, ...look }), origin: node.origin })),
      );
      node.attributes.rgba = "0 0 0 0";
    }
  }
  document.children.push(assets.node);
}

function looksOf(mesh: LoadedMesh, asset: XmlNode, assets: MeshAssets, files: ModelFiles): Look[] {
  noteRemarks(mesh, files);
  const { class: ownClass, scale, refpos, refquat } = asset.attributes;
  return assets.addLooks(facingOutwards(mesh.pieces), mesh.name, { class: ownClass, scale, refpos, refquat });
}

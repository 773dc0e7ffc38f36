import { basename, dirname, extname, resolve } from "node:path";
import type { ModelFiles } from "./files.ts";
import { FOREIGN_MESH, stageForeignMeshes } from "./mjcf-meshes.ts";
import { childrenNamed, descendants, faultAt, type XmlNode } from "./xml.ts";

const FILE_ATTRIBUTE = /^file(right|left|up|down|front|back)?$/;
const MAX_NESTED_FILES = 32;

/**
 * Makes an MJCF document self-contained: includes are put in place, and each file that it names is staged.
 * `folder` is where its paths start. `parents` are the files that led to it.
 */
export function resolveMjcf(document: XmlNode, folder: string, files: ModelFiles, parents: string[] = []): XmlNode {
  const folders = new Map<XmlNode, string>();
  const included = new Set<string>();

  const expand = (node: XmlNode, from: string, depth: number): XmlNode[] => {
    if (node.tag !== "include") {
      folders.set(node, from);
      node.children = node.children.flatMap((child) => expand(child, from, depth));
      return [node];
    }
    const written = node.attributes.file ?? "";
    const path = files.find(`${node.origin}: the include`, written, [resolve(folder, written), resolve(from, written)]);
    if (included.has(path) || depth > MAX_NESTED_FILES)
      throw faultAt(node, `${written} is included twice, or from too deep. MuJoCo takes each file once.`);
    included.add(path);
    const { children } = files.readXml(path, ["mujoco", "mujocoinclude"]);
    return children.flatMap((child) => expand(child, dirname(path), depth + 1));
  };
  expand(document, folder, 0);

  const settings = takeFolderSettings(document);
  const foreignMeshes = new Map<XmlNode, string>();
  for (const node of descendants(document)) {
    for (const [attribute, value] of Object.entries(node.attributes)) {
      if (!FILE_ATTRIBUTE.test(attribute) || value === "") continue;
      const written = settings.strippath === "true" ? basename(value.replaceAll("\\", "/")) : value;
      const own = node.tag === "texture" ? settings.texturedir : settings.meshdir;
      const prefix = node.tag === "model" ? "" : (own ?? settings.assetdir ?? "");
      const from = folders.get(node) ?? folder;
      const candidates = [resolve(folder, prefix, written), resolve(from, written), resolve(from, prefix, written)];
      const path = files.find(`${node.origin}: the ${node.tag}`, value, candidates);
      if (node.tag === "model") {
        node.attributes.file = stageSubmodel(node, path, files, parents);
        continue;
      }
      // An unnamed asset is named after its file, so fix the name before the file is renamed.
      const needsName = attribute === "file" && !(node.tag === "texture" && node.attributes.type === "skybox");
      if (needsName) node.attributes.name ??= basename(written.replaceAll("\\", "/"), extname(written));
      if (node.tag === "mesh" && FOREIGN_MESH.test(path)) foreignMeshes.set(node, path);
      else node.attributes[attribute] = files.stageAsset(path);
    }
  }
  stageForeignMeshes(document, foreignMeshes, files);
  nameTheUnnamed(document);
  return document;
}

function stageSubmodel(node: XmlNode, path: string, files: ModelFiles, parents: string[]): string {
  if (parents.includes(path) || parents.length > MAX_NESTED_FILES)
    throw faultAt(node, "this model contains itself, or nests too deeply.");
  return files.stageDocument(resolveMjcf(files.readXml(path, ["mujoco"]), dirname(path), files, [...parents, path]));
}

type FolderSettings = Partial<Record<"assetdir" | "meshdir" | "texturedir" | "strippath", string>>;

function takeFolderSettings(document: XmlNode): FolderSettings {
  const settings: FolderSettings = {};
  for (const { attributes } of childrenNamed(document, "compiler")) {
    for (const name of ["assetdir", "meshdir", "texturedir", "strippath"] as const) {
      settings[name] = attributes[name] ?? settings[name];
      delete attributes[name];
    }
  }
  return settings;
}

/** Saved states, commands and messages all refer to parts by name. */
function nameTheUnnamed(document: XmlNode): void {
  const counts = new Map<string, number>();
  const name = (node: XmlNode, kind: string): void => {
    counts.set(kind, (counts.get(kind) ?? 0) + 1);
    node.attributes.name ||= `${kind}#${counts.get(kind)}`;
  };
  for (const section of childrenNamed(document, "worldbody")) {
    for (const parent of [section, ...descendants(section)]) {
      if (parent.tag === "composite") continue;
      for (const node of parent.children)
        if (["body", "joint", "freejoint", "camera"].includes(node.tag)) name(node, node.tag.replace("free", ""));
    }
  }
  for (const section of childrenNamed(document, "actuator"))
    for (const node of section.children) name(node, "actuator");
  for (const section of childrenNamed(document, "keyframe")) for (const node of section.children) name(node, "key");
}

import type { Composition } from "./composition.ts";
import { childrenNamed, descendants, type XmlNode } from "./xml.ts";

/** A <body>, and the <mujoco> that it is written in. */
export interface BodyElement {
  body: XmlNode;
  document: XmlNode;
}

/** The elements of a composition's bodies, by the names that they have once it is compiled. Replicas are left out. */
export function bodyElementsOf({ root, files }: Composition, prefix = ""): Map<string, BodyElement> {
  const found = new Map<string, BodyElement>();
  for (const node of childrenNamed(root, "worldbody").flatMap((section) => [...descendants(section)])) {
    if (node.tag === "body") found.set(prefix + node.attributes.name, { body: node, document: root });
    const attached = node.tag === "attach" && submodelOf({ root, files }, node.attributes.model);
    if (attached)
      for (const entry of bodyElementsOf({ root: attached, files }, prefix + (node.attributes.prefix ?? "")))
        found.set(...entry);
  }
  return found;
}

/** The <model> asset of this name, which is its document's own unless it states another. */
export function submodelAsset({ root, files }: Composition, name: string): XmlNode | undefined {
  return childrenNamed(root, "asset")
    .flatMap((section) => childrenNamed(section, "model"))
    .find(({ attributes }) => (attributes.name ?? files.documents.get(attributes.file)?.attributes.model) === name);
}

export function submodelOf(composition: Composition, name: string): XmlNode | undefined {
  return composition.files.documents.get(submodelAsset(composition, name)?.attributes.file ?? "");
}

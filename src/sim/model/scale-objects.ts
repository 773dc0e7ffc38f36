// Scales objects in a world's MJCF, so that MuJoCo works out their masses, hulls and bounds as for any other.
import { invalid } from "../../platform/errors.ts";
import { bodyElementsOf, submodelAsset } from "./body-elements.ts";
import type { Composition } from "./composition.ts";
import { withDefaults } from "./mjcf-defaults.ts";
import { childrenNamed, descendants, element, type XmlNode } from "./xml.ts";

/** By tag and attribute: the power of the scale that it grows with. Densities stay as they are. */
const POWERS: Record<string, Record<string, number>> = {
  camera: { pos: 1 },
  light: { pos: 1 },
  joint: { pos: 1 },
  site: { pos: 1, size: 1, fromto: 1 },
  geom: { pos: 1, size: 1, fromto: 1, mass: 3 },
  inertial: { pos: 1, mass: 3, diaginertia: 5, fullinertia: 5 },
};
/** The elements that hold others, and take no defaults. */
const PLACEMENTS = new Map([
  ["body", "pos"],
  ["frame", "pos"],
  ["replicate", "offset"],
]);
const SLIDE_POWERS = { pos: 1, range: 1, ref: 1, springref: 1 };
/** These hold lengths that are not scaled here. */
const UNSCALABLE = ["composite", "flexcomp", "tendon", "connect", "weld"];

function times(numbers: string, factor: number): string {
  return numbers.replace(/\S+/g, (number) => String(factor * Number(number)));
}

/** Scales each object about its body's origin. Returns the ids that name no <body> of its own, such as a replica. */
export function scaleObjects(composition: Composition, scales: [id: string, scale: number][]): string[] {
  if (!scales.length) return [];
  const elements = bodyElementsOf(composition);
  const unscaled: string[] = [];
  for (const [id, scale] of scales) {
    const found = elements.get(id);
    const isOwn = found && [...elements.values()].filter(({ body }) => body === found.body).length === 1;
    if (isOwn) scaleContent(composition, found.document, found.body, id, scale);
    else unscaled.push(id);
  }
  return unscaled;
}

export function cannotScale(id: string, cause: string): Error {
  return invalid(`randomize.objects.${id}: it cannot be scaled, since ${cause}. Remove its \`scale\`.`);
}

/** Scales all that is inside `parent`, which is part of `document`. */
function scaleContent(composition: Composition, document: XmlNode, parent: XmlNode, id: string, scale: number): void {
  const inside = new Set(descendants(parent));
  const odd = [...inside].find(({ tag, attributes }) => UNSCALABLE.includes(tag) || attributes.hfield);
  if (odd) throw cannotScale(id, `it has a <${odd.attributes.hfield ? "hfield" : odd.tag}>`);
  for (const { tag, attributes } of inside) {
    const name = PLACEMENTS.get(tag);
    if (name && name in attributes) attributes[name] = times(attributes[name], scale);
  }
  const meshes = new Map<string, string>();
  for (const tag in POWERS) {
    for (const { node, attributes } of withDefaults(document, tag).filter(({ node }) => inside.has(node))) {
      const powers = attributes.type === "slide" ? SLIDE_POWERS : POWERS[tag];
      for (const [name, power] of Object.entries(powers))
        if (name in attributes) node.attributes[name] = times(attributes[name], scale ** power);
      if (attributes.mesh)
        node.attributes.mesh = meshes.getOrInsertComputed(attributes.mesh, (name) =>
          addScaledMesh(composition, document, name, id, scale),
        );
    }
  }
  for (const node of inside) if (node.tag === "attach") scaleAttachment(composition, document, node, id, scale);
}

/** Other objects may have the same mesh, so this one gets a copy. Returns its name. */
function addScaledMesh(
  { root, files }: Composition,
  document: XmlNode,
  name: string,
  id: string,
  scale: number,
): string {
  // The parts of a large layout use the meshes of the document that they were split from.
  for (const owner of [document, root, ...files.documents.values()]) {
    const mesh = withDefaults(owner, "mesh").find(({ attributes }) => attributes.name === name);
    if (!mesh) continue;
    const scaled = { name: `${name}#${id}`, scale: times(mesh.attributes.scale ?? "1 1 1", scale) };
    mesh.parent.children.push({ ...mesh.node, attributes: { ...mesh.node.attributes, ...scaled } });
    return scaled.name;
  }
  throw cannotScale(id, `its mesh ${name} was not found`);
}

/** Other objects may attach the same document, so this one gets a copy. */
function scaleAttachment(
  composition: Composition,
  document: XmlNode,
  attach: XmlNode,
  id: string,
  scale: number,
): void {
  const { documents } = composition.files;
  const asset = submodelAsset({ ...composition, root: document }, attach.attributes.model);
  const copy = structuredClone(documents.get(asset?.attributes.file ?? ""));
  if (!copy) throw cannotScale(id, "a model that it attaches was not found");
  const name = `scaled${documents.size}.xml`;
  documents.set(name, copy);
  childrenNamed(document, "asset")
    .at(-1)
    ?.children.push(element("model", { name, file: name }));
  attach.attributes.model = name;
  scaleContent(composition, copy, copy, id, scale);
}

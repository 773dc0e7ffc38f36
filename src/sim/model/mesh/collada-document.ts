import { DOMParser, type Document, type Element } from "@xmldom/xmldom";
import { ArmatureError, quoted } from "../../../platform/errors.ts";
import { MAX_FACE_CORNERS } from "../meshes.ts";
import { withoutComments } from "../xml.ts";
import { checkExpansion } from "./expansion.ts";
import { MAX_TRIANGLES, tooManyTriangles } from "./mesh-file.ts";

/** The rest has no bearing on shape or colour, and three fails on much of it. */
const USED = /^(asset|scene|library_(images|effects|materials|geometries|nodes|visual_scenes))$/;
/** three copies this many numbers for each corner. */
const MAX_STRIDE = 16;
const PRIMITIVES = ["triangles", "polylist", "polygons", "tristrips", "trifans"];
const TRANSFORMS = ["matrix", "translate", "rotate", "scale"];

/** A Collada file in the form that three reads correctly. */
export interface ColladaDocument {
  document: Document;
  /** The path of each textured material's picture, by the material's name. */
  textures: Map<string, string>;
  up?: string;
}

const childrenOf = (parent: Element, ...tags: string[]): Element[] =>
  ([...parent.childNodes] as Element[]).filter(
    (node) => node.nodeType === node.ELEMENT_NODE && (!tags.length || tags.includes(node.tagName)),
  );
const all = (root: Element | undefined, tag: string): Element[] => [...(root?.getElementsByTagName(tag) ?? [])];
const textOf = (root: Element | undefined, tag: string): string | undefined => all(root, tag)[0]?.textContent?.trim();
const wordsOf = (node: Element): string[] => node.textContent?.match(/\S+/g) ?? [];
const remove = (node: Element): unknown => node.parentNode?.removeChild(node);

function append(parent: Element, tag: string, text = ""): Element {
  const node = (parent.ownerDocument as Document).createElement(tag);
  node.textContent = text;
  return parent.appendChild(node) as Element;
}

/** Finds the first element of a kind that has an id, written with or without `#`. */
function lookUp(root: Element, tag: string): (reference: string | null | undefined) => Element | undefined {
  const byId = new Map(
    all(root, tag)
      .toReversed()
      .map((node) => [node.getAttribute("id"), node]),
  );
  return (reference) => (reference ? byId.get(reference.replace(/^#/, "")) : undefined);
}

export function prepareCollada(text: string, name: string): ColladaDocument {
  const document = parse(text, name);
  const root = document.documentElement as Element;
  useBindPoses(root);
  const sections = new Map<string, Element>();
  for (const section of childrenOf(root)) {
    const first = sections.get(section.tagName);
    if (first) for (const child of childrenOf(section)) first.appendChild(child);
    if (first || !USED.test(section.tagName)) remove(section);
    else sections.set(section.tagName, section);
  }
  if (!sections.has("asset")) append(root, "asset");
  for (const tag of ["instance_light", "instance_camera", "instance_kinematics_scene"]) all(root, tag).forEach(remove);
  const textures = takeTextures(root);
  const triangles = new Map(all(root, "geometry").map((geometry) => [geometry, prepareGeometry(geometry)]));
  if ([...triangles.values()].reduce((sum, count) => sum + count, 0) > MAX_TRIANGLES) throw tooManyTriangles(name);
  prepareNodes(root, triangles, name);
  return { document, textures, up: textOf(sections.get("asset"), "up_axis") };
}

function parse(text: string, name: string): Document {
  let fault = "it has no <COLLADA> element";
  try {
    const onError = (level: string, message: string): void => {
      if (level === "fatalError") fault = quoted(message);
    };
    const plain = withoutComments(text.replace(/<!\[CDATA\[([^<&\]]*)\]\]>/g, "$1"));
    const document = /<COLLADA[\s>]/.test(text) && new DOMParser({ onError }).parseFromString(plain, "text/xml");
    if (document && document.documentElement?.tagName === "COLLADA") return document;
  } catch {
    // onError has the cause.
  }
  throw new ArmatureError(
    "invalid_argument",
    `${name} is not a whole Collada mesh: ${fault}. It may be cut short, or be a Git LFS pointer. Export or fetch it again.`,
  );
}

/** Replaces each use of a skinned or morphed mesh with that mesh at rest. */
function useBindPoses(root: Element): void {
  const controllerOf = lookUp(root, "controller");
  for (const use of all(root, "instance_controller")) {
    const [deformer] = childrenOf(controllerOf(use.getAttribute("url")) ?? use, "skin", "morph");
    const node = append(use.parentNode as Element, "node");
    const matrix = textOf(deformer, "bind_shape_matrix");
    if (matrix) append(node, "matrix", matrix);
    const source = deformer?.getAttribute("source") ?? "";
    const plain = append(node, "instance_geometry");
    plain.setAttribute("url", all(controllerOf(source), "morph")[0]?.getAttribute("source") ?? source);
    for (const binding of childrenOf(use, "bind_material")) plain.appendChild(binding);
    remove(use);
  }
}

/** Takes all pictures out of the document, since three would try to fetch them. */
function takeTextures(root: Element): Map<string, string> {
  const [effectOf, imageOf] = [lookUp(root, "effect"), lookUp(root, "image")];
  const textures = new Map<string, string>();
  for (const [index, material] of all(root, "material").entries()) {
    material.setAttribute("name", `material ${index}`);
    const effect = effectOf(all(material, "instance_effect")[0]?.getAttribute("url"));
    if (!all(effect, "technique").length) remove(material);
    let reference = all(all(effect, "diffuse")[0], "texture")[0]?.getAttribute("texture") ?? undefined;
    // A texture names a sampler, which names a surface, which names an image. Exporters skip any of these steps.
    for (const tag of ["source", "init_from"]) {
      const parameter = all(effect, "newparam").find((node) => node.getAttribute("sid") === reference);
      reference = all(parameter, "instance_image")[0]?.getAttribute("url") ?? textOf(parameter, tag) ?? reference;
    }
    const path = textOf(imageOf(reference), "init_from");
    if (path) textures.set(`material ${index}`, path);
  }
  for (const texture of all(root, "texture")) remove(texture.parentNode as Element);
  all(root, "library_images").forEach(remove);
  const materialOf = lookUp(root, "material");
  for (const use of all(root, "instance_material")) if (!materialOf(use.getAttribute("target"))) remove(use);
  return textures;
}

/** Returns how many triangles it has. */
function prepareGeometry(geometry: Element): number {
  if (
    all(geometry, "accessor").some(
      (accessor) => Number.parseInt(accessor.getAttribute("stride") ?? "", 10) > MAX_STRIDE,
    )
  )
    throw new Error(`an accessor has a stride over ${MAX_STRIDE}`);
  let triangles = 0;
  for (const mesh of childrenOf(geometry, "mesh")) {
    for (const lines of childrenOf(mesh, "lines", "linestrips")) remove(lines);
    for (const primitive of childrenOf(mesh, ...PRIMITIVES)) {
      const inputs = childrenOf(primitive, "input");
      const stride = inputs.reduce((most, input) => Math.max(most, Number(input.getAttribute("offset")) + 1), 1);
      const faces = facesOf(primitive, stride);
      triangles += faces.counts.reduce((sum, count) => sum + Math.max(0, count - 2), 0);
      // three sorts primitives by kind, counts on `count`, and knows neither strips nor fans.
      const list = append(mesh, "polylist");
      list.setAttribute("count", String(faces.counts.length));
      list.setAttribute("material", primitive.getAttribute("material") || "none");
      // It takes texture coordinates only from set 0.
      const uvs = inputs.find((input) => input.getAttribute("semantic") === "TEXCOORD");
      uvs?.removeAttribute("set");
      for (const input of inputs) {
        const used = input === uvs || /^(VERTEX|COLOR)$/.test(input.getAttribute("semantic") ?? "");
        if (!used) input.setAttribute("semantic", "UNUSED");
        list.appendChild(input);
      }
      append(list, "vcount", faces.counts.join(" "));
      append(list, "p", faces.indices.join(" "));
      remove(primitive);
      if (!faces.counts.length) remove(list);
    }
  }
  return triangles;
}

/** Any primitive as a list of polygons: the corners of each, and `stride` indices for each corner. */
function facesOf(primitive: Element, stride: number): { counts: number[]; indices: string[] } {
  const runs = all(primitive, "p").map(wordsOf);
  if (!runs.every((run) => run.every((index) => /^-?\d{1,9}$/.test(index))))
    throw new Error("an index is out of range");
  const { tagName } = primitive;
  if (tagName === "tristrips" || tagName === "trifans") {
    const indices = runs.flatMap((run) =>
      Array.from({ length: run.length / stride - 2 }, (_, at) => {
        const corners = tagName === "trifans" ? [0, at + 1, at + 2] : [at + (at % 2), at + 1 - (at % 2), at + 2];
        return corners.flatMap((corner) => run.slice(stride * corner, stride * (corner + 1)));
      }).flat(),
    );
    return { counts: new Array(indices.length / stride / 3).fill(3), indices };
  }
  const indices = runs.length === 1 ? runs[0] : runs.flat();
  if (tagName === "triangles") return { counts: new Array(Math.floor(indices.length / stride / 3)).fill(3), indices };
  const counts =
    tagName === "polygons"
      ? runs.map((run) => run.length / stride)
      : all(primitive, "vcount").flatMap(wordsOf).map(Number);
  if (!counts.every((count) => Number.isInteger(count) && count <= MAX_FACE_CORNERS))
    throw new Error(`a face lacks a corner, or has over ${MAX_FACE_CORNERS}`);
  return { counts, indices };
}

function prepareNodes(root: Element, triangles: Map<Element, number>, name: string): void {
  const [nodeOf, geometryOf] = [lookUp(root, "node"), lookUp(root, "geometry")];
  const trianglesIn = (use: Element): number => {
    const count = triangles.get(geometryOf(use.getAttribute("url")) as Element);
    if (!count) remove(use);
    return count ?? 0;
  };
  const describe = (node: Element): { triangles: number; children: Element[] } => ({
    triangles: childrenOf(node, "instance_geometry").reduce((sum, use) => sum + trianglesIn(use), 0),
    children: childrenOf(node, "node", "instance_node").map((child) => {
      const target = child.tagName === "node" ? child : nodeOf(child.getAttribute("url"));
      if (!target) throw new Error(`it has no node ${quoted(child.getAttribute("url") ?? "")}`);
      return target;
    }),
  });
  const scenes = all(root, "visual_scene");
  checkExpansion(scenes, describe, name);
  if (!all(root, "instance_visual_scene").length && scenes.length) {
    all(root, "scene").forEach(remove);
    append(append(root, "scene"), "instance_visual_scene").setAttribute("url", `#${scenes[0].getAttribute("id")}`);
  }
  for (const node of all(root, "node")) {
    // three takes a node for the first that has its id, and skips the unnamed transforms of one that has pivots.
    if (nodeOf(node.getAttribute("id")) !== node) node.removeAttribute("id");
    for (const transform of childrenOf(node, ...TRANSFORMS)) transform.removeAttribute("sid");
    // It replaces the transform of an instance that is its node's only child.
    if (childrenOf(node, "instance_node").length) append(node, "node");
  }
}

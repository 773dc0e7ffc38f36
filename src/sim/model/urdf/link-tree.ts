import { listed, quoted } from "../../../platform/errors.ts";
import { childNamed, childrenNamed, element, faultAt, writeXml, type XmlNode } from "../xml.ts";
import { requiredText } from "./attributes.ts";

/** A URDF's links, and the joints between them. */
export interface LinkTree {
  root: string;
  links: Map<string, XmlNode>;
  joints: XmlNode[];
}

export function linkAt(joint: XmlNode, end: "parent" | "child"): string {
  return childNamed(joint, end)?.attributes.link ?? "";
}

/** Repairs what keeps the links from being one tree, if it is clear what was meant. Each repair adds to `notes`. */
export function linkTreeOf(robot: XmlNode, notes: Set<string>): LinkTree {
  const links = new Map<string, XmlNode>();
  for (const link of withoutCopies(childrenNamed(robot, "link"), notes)) {
    const name = requiredText(link, "name");
    if (links.has(name)) throw faultAt(link, `there are two links named ${quoted(name)}, which differ. Rename one.`);
    links.set(name, link);
  }
  if (!links.size)
    throw faultAt(
      robot,
      "this has no <link>. If it only defines xacro macros, launch the file that includes it and calls them.",
    );
  const joints = withOwnNames(withoutCopies(childrenNamed(robot, "joint"), notes), notes);

  const children = new Set<string>();
  const missing = new Map<string, { joint: XmlNode; end: string }>();
  for (const joint of joints) {
    for (const end of ["parent", "child"] as const) {
      const name = linkAt(joint, end);
      if (!name) throw faultAt(joint, `<joint> needs a <${end} link="…"/>.`);
      if (!links.has(name) && !missing.has(name)) missing.set(name, { joint, end });
    }
    const child = linkAt(joint, "child");
    if (children.has(child)) throw faultAt(joint, `link ${quoted(child)} has two parents. A URDF is a tree.`);
    children.add(child);
  }

  const parents = new Set(joints.map((joint) => linkAt(joint, "parent")));
  const parentless = [...links.keys(), ...missing.keys()].filter((name) => !children.has(name));
  const isStray = (name: string): boolean =>
    !parents.has(name) && !["visual", "collision"].some((tag) => childNamed(links.get(name), tag));
  const roots = parentless.every(isStray) ? parentless.slice(0, 1) : parentless.filter((name) => !isStray(name));
  if (roots.length !== 1 || (missing.size && parentless.length > 1)) {
    // A link that is misspelt in a joint is both missing and left without a parent or a child.
    for (const [name, { joint, end }] of missing)
      throw faultAt(joint, `the ${end} link ${quoted(name)} is not defined.`);
    const wayOut = roots.length
      ? "Join them with fixed joints, or put each in a file of its own."
      : "Its joints form a loop.";
    throw faultAt(robot, `a URDF needs one link with no parent, and this has ${listed(roots)}. ${wayOut}`);
  }
  const strays = parentless.filter((name) => name !== roots[0]);
  for (const name of strays) links.delete(name);
  if (strays.length) notes.add(`These links have no joint and no shape, and were left out: ${listed(strays)}.`);
  for (const [name, { joint }] of missing) links.set(name, { ...element("link", { name }), origin: joint.origin });
  if (missing.size)
    notes.add(`These links are not defined, and were taken as empty frames: ${listed(missing.keys())}.`);
  return { root: roots[0], links, joints };
}

function withoutCopies(nodes: XmlNode[], notes: Set<string>): XmlNode[] {
  const firsts = new Map<string, XmlNode>();
  const copies = new Set<XmlNode>();
  for (const node of nodes) {
    const first = firsts.get(node.attributes.name);
    if (!first) firsts.set(node.attributes.name, node);
    else if (writeXml(first) === writeXml(node)) copies.add(node);
  }
  const names = new Set(Array.from(copies, (node) => node.attributes.name));
  if (names.size) notes.add(`These ${nodes[0].tag}s are written twice, and were read once: ${listed(names)}.`);
  return nodes.filter((node) => !copies.has(node));
}

/** A fixed joint's name is never used, so it may repeat. */
function withOwnNames(joints: XmlNode[], notes: Set<string>): XmlNode[] {
  const taken = new Set<string>();
  return joints.map((joint) => {
    if (joint.attributes.type === "fixed") return joint;
    const written = requiredText(joint, "name");
    const name = taken.has(written) ? `${written}_${linkAt(joint, "child")}` : written;
    if (name !== written) notes.add(`${joint.origin}: a second joint is named ${written}, and was renamed ${name}.`);
    taken.add(name);
    return { ...joint, attributes: { ...joint.attributes, name } };
  });
}

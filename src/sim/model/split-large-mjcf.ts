import type { ModelFiles } from "./files.ts";
import { element, type XmlNode } from "./xml.ts";

const ELEMENTS_PER_PART = 1000;

const sizeOf = (node: XmlNode): number => node.children.reduce((sum, child) => sum + sizeOf(child), 1);
/** An attachment must stay in the document that lists its model. */
const attaches = (node: XmlNode): boolean => node.tag === "attach" || node.children.some(attaches);

/**
 * MuJoCo's reader lists a document's whole tree again for each element that it adds. So a large layout's bodies and
 * shapes go into documents of their own, which are attached where they stood. The compiled model is the same.
 */
export function addLayout(root: XmlNode, layout: XmlNode, files: ModelFiles): void {
  // Defaults do not apply inside an attached document, and keyframes do not fit a part of the tree.
  const mayPart = root.children.every(({ tag }) => ["asset", "visual", "statistic"].includes(tag));

  const attached = (part: XmlNode[]): XmlNode => {
    const file = files.stageDocument(element("mujoco", {}, [element("worldbody", {}, part)]));
    root.children.push(element("asset", {}, [element("model", { name: file, file })]));
    return element("frame", {}, [element("attach", { model: file, prefix: "" })]);
  };

  const parted = (node: XmlNode): XmlNode => {
    if (sizeOf(node) <= ELEMENTS_PER_PART) return node;
    const children: XmlNode[] = [];
    let [part, room]: [XmlNode[], number] = [[], 0];
    for (const child of node.children) {
      const size = sizeOf(child);
      if (size > ELEMENTS_PER_PART || attaches(child) || (child.tag !== "body" && child.tag !== "geom")) {
        children.push(parted(child));
        room = 0;
        continue;
      }
      if (size > room) {
        [part, room] = [[], ELEMENTS_PER_PART];
        children.push(attached(part));
      }
      part.push(child);
      room -= size;
    }
    return { ...node, children };
  };

  root.children.push(mayPart ? parted(layout) : layout);
}

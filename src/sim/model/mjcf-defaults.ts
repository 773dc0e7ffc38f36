import { childNamed, childrenNamed, type XmlNode } from "./xml.ts";

/** An element, with the attributes that its class gives it beneath its own. */
export interface Classed {
  node: XmlNode;
  parent: XmlNode;
  attributes: XmlNode["attributes"];
}

/** Every element of an MJCF document that has one tag, outside its <default> sections. */
export function withDefaults(document: XmlNode, tag: string): Classed[] {
  const classes = new Map<string, XmlNode["attributes"]>();
  const define = (node: XmlNode, name: string, inherited?: XmlNode["attributes"]): void => {
    const attributes = { ...inherited, ...childNamed(node, tag)?.attributes };
    classes.set(name, attributes);
    for (const child of childrenNamed(node, "default")) define(child, child.attributes.class, attributes);
  };
  for (const section of childrenNamed(document, "default")) define(section, "main", classes.get("main"));

  const found: Classed[] = [];
  const visit = (parent: XmlNode, inherited: string): void => {
    for (const node of parent.children) {
      const { class: own = inherited, childclass = inherited } = node.attributes;
      if (node.tag === tag) found.push({ node, parent, attributes: { ...classes.get(own), ...node.attributes } });
      else if (node.tag !== "default") visit(node, childclass);
    }
  };
  visit(document, "main");
  return found;
}

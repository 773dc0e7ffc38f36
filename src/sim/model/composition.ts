import type { ModelFiles } from "./files.ts";
import type { XmlNode } from "./xml.ts";

/** A world as MuJoCo takes it. */
export interface Composition {
  root: XmlNode;
  files: Pick<ModelFiles, "assets" | "documents" | "sources" | "notes" | "digests">;
}

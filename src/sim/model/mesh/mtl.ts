import type { Piece } from "./mesh-file.ts";
import { restOf } from "./obj.ts";

export type ObjMaterial = Pick<Piece, "rgba" | "texture"> & {
  /** What multiplies the texture coordinates, and what is then added to them. */
  tiling?: { scale: number[]; offset: number[] };
};

/** An option of a texture: its name, and then numbers or one word. */
const TEXTURE_OPTION =
  /^-(?:(s|o|t|mm|bm|boost|texres)((?:\s+[-+]?[\d.]+(?=\s)){1,3})|(?:blend[uv]|cc|clamp|imfchan|type)\s+\S+)\s+/;

/** The materials of an MTL file, by name. Only their diffuse colour, its texture and their opacity are read. */
export function readMtl(text: string): Map<string, ObjMaterial> {
  const statements = new Map<string, Map<string, string>>();
  let current: Map<string, string> | undefined;
  for (const line of text.split(/\r\n?|\n/)) {
    const keyword = line.trim().split(/\s/, 1)[0].toLowerCase();
    if (keyword === "newmtl") {
      current = new Map();
      statements.set(restOf(line), current);
    } else current?.set(keyword, restOf(line));
  }
  return new Map([...statements].map(([name, own]) => [name, materialOf(own)]));
}

function numbersIn(text = ""): number[] {
  return text.trim().split(/\s+/).map(Number.parseFloat).filter(Number.isFinite);
}

function materialOf(statements: Map<string, string>): ObjMaterial {
  const [red, green = red, blue = red] = numbersIn(statements.get("kd"));
  const [opacity = 1 - (numbersIn(statements.get("tr"))[0] ?? 0)] = numbersIn(statements.get("d"));
  // Exporters disagree on which way `d` and `Tr` run, and none means a material to be invisible.
  const rgba = red === undefined ? undefined : [red, green, blue, opacity > 0 ? opacity : 1];
  let texture = statements.get("map_kd");
  if (!texture) return { rgba };
  const tiling = { scale: [1, 1], offset: [0, 0] };
  for (let option = TEXTURE_OPTION.exec(texture); option; option = TEXTURE_OPTION.exec(texture)) {
    if (option[1] === "s") tiling.scale = [...numbersIn(option[2]), 1];
    if (option[1] === "o") tiling.offset = [...numbersIn(option[2]), 0];
    texture = texture.slice(option[0].length);
  }
  return { rgba, texture: texture.replace(/^"(.*)"$/, "$1"), tiling };
}

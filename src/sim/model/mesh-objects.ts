import { ArmatureError } from "../../platform/errors.ts";
import { scale, type Vec3 } from "../../robot/geometry/vector.ts";
import { toRgb } from "../colors.ts";
import type { ObjectDefinition } from "../definition.ts";
import type { ModelFiles } from "./files.ts";
import type { ObjectContent } from "./layout.ts";
import { type Look, MeshAssets } from "./mesh/assets.ts";
import type { ConvexSolid } from "./mesh/converter/solid.ts";
import { decompose } from "./mesh/decompose.ts";
import { type LoadedMesh, loadMesh, mapped, noteRemarks, shapeOf, upright } from "./mesh/load.ts";
import { facingOutwards } from "./mesh/looks.ts";
import { boundsOf, scaling } from "./mesh/triangles.ts";
import { contactOf, DEFAULT_DENSITY_KG_PER_M3 } from "./object-contact.ts";
import { GEOM_GROUP } from "./tree.ts";
import { element } from "./xml.ts";

/** The longest side, in metres, past which a mesh with no `scale` gets a note, or is refused, as not in metres. */
const ODD_SIZE_M = { loose: { note: 1.5, refuse: 5 }, fixed: { note: 5, refuse: 100 } };
const MIN_SIZE_M = 1e-3;
const MAX_SIZE_M = 1e4;
/** Collision shapes that may be farther off than this get a note. */
const NOTED_TOLERANCE_M = 0.003;

interface Prepared {
  mesh: LoadedMesh;
  solid: ConvexSolid;
  /** The names of the meshes of its convex parts. */
  parts: string[];
  /** With its own colours and textures, and with none. Each is made when an object first needs it. */
  looks?: Look[];
  plainLooks?: Look[];
}

/** Makes the mass and shapes of objects from their mesh files. Objects of one file and scale share their meshes. */
export class MeshObjects {
  readonly assets: MeshAssets;
  readonly #files: ModelFiles;
  readonly #prepared = new Map<string, Prepared>();

  constructor(files: ModelFiles) {
    this.#files = files;
    this.assets = new MeshAssets(files, "object:");
  }

  /** The elements inside the object's <body>, whose origin is the centre of the mesh's bounding box. */
  contentOf(object: ObjectDefinition, written: string): ObjectContent {
    const path = this.#files.find(`object ${object.id}: the mesh`, written, [written]);
    const key = `${object.scale} ${object.fixed} ${path}`;
    const prepared = this.#prepared.get(key) ?? this.#prepare(object, path);
    this.#prepared.set(key, prepared);
    const { volume, centre, inertia } = prepared.solid;
    const mass = object.mass ?? DEFAULT_DENSITY_KG_PER_M3 * volume;
    const solid = { type: "mesh", group: GEOM_GROUP.hidden, mass: 0, ...contactOf(object, true) };
    const drawn = { type: "mesh", group: GEOM_GROUP.drawn, mass: 0, contype: 0, conaffinity: 0 };
    const inertial = element("inertial", { pos: centre, mass, fullinertia: inertia.map((moment) => mass * moment) });
    const geoms = [
      ...prepared.parts.map((mesh) => element("geom", { ...solid, mesh })),
      ...this.#looksOf(object, prepared).map((look) => element("geom", { ...drawn, ...look })),
    ];
    return { nodes: [inertial, ...geoms], shapes: geoms.length };
  }

  #prepare(object: ObjectDefinition, path: string): Prepared {
    const read = loadMesh(path, this.#files);
    if (read.up) this.#files.notes.add(`${read.name} has ${read.up} up, so it was turned to have Z up.`);
    const { scale: by = 1 } = object;
    const scaled = mapped(upright(read), scaling(typeof by === "number" ? [by, by, by] : by));
    const { centre, size } = boundsOf(shapeOf(scaled).vertices);
    this.#checkSize(object, read.name, size);
    const mesh = mapped(scaled, scaling([1, 1, 1]), scale(centre, -1));
    const solid = decompose(shapeOf(mesh), mesh.name);
    if (solid.parts.length > 1 && solid.tolerance > NOTED_TOLERANCE_M)
      this.#files.notes.add(
        `${mesh.name} is large or intricate, so its collision shapes may be ${Math.round(1000 * solid.tolerance)} mm off.`,
      );
    return { mesh, solid, parts: solid.parts.map((part) => this.assets.addMesh(part, mesh.name)) };
  }

  #checkSize({ id, scale, fixed }: ObjectDefinition, name: string, size: Vec3): void {
    const longest = Math.max(...size);
    const measures = `object ${id}: ${name} measures ${size.map((side) => +side.toPrecision(3)).join(" × ")} m.`;
    if (!(longest >= MIN_SIZE_M && longest <= MAX_SIZE_M))
      throw new ArmatureError(
        "invalid_argument",
        `${measures} Give a \`scale\` that makes it between ${MIN_SIZE_M} and ${MAX_SIZE_M} m: 0.001 for a file in millimetres.`,
      );
    if (scale !== undefined) return;
    const advice = `${measures} If the file is in millimetres, give \`scale\`: 0.001. If that size is right, give \`scale\`: 1.`;
    const { note, refuse } = ODD_SIZE_M[fixed ? "fixed" : "loose"];
    if (longest > refuse) throw new ArmatureError("invalid_argument", advice);
    if (longest > note) this.#files.notes.add(advice);
  }

  #looksOf({ color, material }: ObjectDefinition, prepared: Prepared): Look[] {
    const { mesh } = prepared;
    const outwards = (pieces: LoadedMesh["pieces"]): Look[] =>
      this.assets.addLooks(facingOutwards(pieces.map((piece) => ({ ...piece, twoSided: true }))), mesh.name);
    if (color || material) {
      prepared.plainLooks ??= outwards([{ triangles: shapeOf(mesh) }]);
      return prepared.plainLooks.map((look) => ({ ...look, material, rgba: color ? [...toRgb(color), 1] : undefined }));
    }
    noteRemarks(mesh, this.#files);
    prepared.looks ??= outwards(mesh.pieces);
    return prepared.looks.map((look) => (look.rgba || look.material ? look : { ...look, rgba: [...toRgb("grey"), 1] }));
  }
}

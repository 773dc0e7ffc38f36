import type { Vec3 } from "../../robot/geometry/vector.ts";

/** Shares from 0 to 1. */
export type Color = [red: number, green: number, blue: number];

/** Triangles, anticlockwise from outside. Shapes that hold the same object share its memory. */
export interface Mesh {
  /** x, y, z for each vertex, in metres. */
  vertices: Float32Array;
  /** Three vertex numbers for each triangle. */
  corners: Uint32Array;
  /** x, y, z for each corner. */
  normals: Float32Array;
  /** u, v for each corner. */
  uvs?: Float32Array;
}

export interface Texture {
  /** RGBA, face after face, each from its top row down. */
  texels: Uint8Array;
  /** Of one face. */
  width: number;
  height: number;
  /** A cube has one face for all its sides, or six in the order +x, -x, +y, -y, +z, -z. */
  faces: 1 | 6;
  cube: boolean;
}

/** How a texture lies on a shape, and what `scale` then means. */
export type Mapping =
  /** Projected along the shape's z axis. `scale` is repeats per metre in x and y. */
  | "planar"
  /** On each face of a box, or around a round shape. `scale` is repeats across and down. */
  | "wrapped"
  /** By the direction from the shape's origin, stretched by `scale`. */
  | "cube"
  /** By the mesh's `uvs`. */
  | "corners";

export interface Material {
  color: Color;
  alpha: number;
  specular: number;
  shininess: number;
  emission: number;
  texture?: { image: Texture; mapping: Mapping; scale: Vec3 };
}

/** `half` is half of the bounding box. A plane is endless along an axis where it is 0. */
export type Geometry =
  { kind: "plane" | "box" | "ellipsoid" | "capsule" | "cylinder"; half: Vec3 } | { kind: "mesh"; mesh: Mesh };

export interface Shape {
  /** Its index in `Poses`, and its number in `Frame.shapes`. */
  geom: number;
  geometry: Geometry;
  material: Material;
  moves: boolean;
  castsShadow: boolean;
}

export interface Light {
  color: Color;
  specular: number;
  /** The way that its rays, or its axis, point: a unit vector. */
  direction: Vec3;
  castsShadow: boolean;
  /** Without this, its rays are parallel. */
  lamp?: {
    position: Vec3;
    /** From the axis to the rim of its cone, in radians. */
    cutoff: number;
    exponent: number;
    attenuation: [constant: number, linear: number, quadratic: number];
  };
}

export interface Sky {
  zenith: Color;
  horizon: Color;
  nadir: Color;
}

export interface SceneDescription {
  shapes: Shape[];
  /** With none, a default light is used. */
  lights: Light[];
  ambient: Color;
  headlight: Color;
  /** Multiplies all light after the exposure has been chosen, so that the picture does get brighter or darker. */
  gain?: Color;
  sky?: Sky;
  /** The centre of the action. The shadows of still shapes are sharpest around it. */
  focus: Vec3;
}

/** For every geom: three numbers of position, and nine of a row-major rotation. */
export interface Poses {
  positions: Float64Array;
  rotations: Float64Array;
}

export interface View {
  width: number;
  height: number;
  position: Vec3;
  /** Row-major, from camera to world. The camera looks along its -z, with y up. */
  rotation: ArrayLike<number>;
  /** In pixels. The centre of the top left pixel is (0, 0). */
  fx: number;
  fy: number;
  cx: number;
  cy: number;
}

/** Rows from the top. The arrays are views, valid until the next render in this process. */
export interface Frame {
  readonly width: number;
  readonly height: number;
  readonly rgb: Uint8Array;
  /** Metres along the optical axis; 0 where nothing is. */
  readonly depth: Float32Array;
  /** The geom at each pixel; -1 where nothing is. */
  readonly shapes: Int32Array;
}

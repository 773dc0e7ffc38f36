import { compileWasm } from "../../platform/wasm.ts";
import { ORIGIN, scale, subtract, type Vec3 } from "../geometry/vector.ts";
import type { Joints } from "../joint-space.ts";
import type { Box } from "../limits.ts";
import type { Blocker } from "../planning/free-space.ts";
import type { CollisionModel, Shape } from "./collision-model.ts";

/** An offset in the kernel's memory. */
type Address = number;

/** The exports of assembly/index.ts. Each is described where it is defined. */
interface Exports {
  memory: WebAssembly.Memory;
  startScene(joints: number, links: number, shapes: number): Address;
  addLink(parent: number, joint: number, ratio: number, slides: boolean, ...anchorAndAxis: number[]): void;
  allocateKinds(movingGroups: number, groups: number): Address;
  allocateVertices(count: number): Address;
  addShape(kind: number, link: number, group: number, vertices: Address, count: number, ...sizeAndPose: number[]): void;
  setToolBox(link: number, outside: number, ...toolAndBox: number[]): void;
  forgetToolBox(): void;
  finishScene(): void;
  setClearances(links: number, held: number, loose: number, fixed: number): void;
  addException(a: number, b: number, clearance: number): void;
  isLineClear(): number;
  isPoseClear(): number;
  blockedShare(): number;
  blockingShape(): number;
  blockingOther(): number;
  measureBlocker(a: number, b: number): number;
  findGaps(): number;
  foundShape(index: number): number;
  foundOther(index: number): number;
  foundGap(index: number): number;
}

const KINDS: Record<Shape["kind"], number> = { sphere: 0, capsule: 1, box: 2, cylinder: 3, ellipsoid: 4, hull: 5 };

/** Two shapes, by their indices in the model, and a signed distance in metres. `a` is on the later link. */
export interface Gap {
  a: number;
  b: number;
  gap: number;
}

/** The gaps to keep, in metres: one for each kind of `PAIR`, and smaller ones for some pairs of shapes. */
export interface Clearances {
  links: number;
  held: number;
  loose: number;
  fixed: number;
  exceptions: readonly Gap[];
}

/** A box for the tool, and how many metres outside it the tool may be. */
export interface ToolBox extends Box {
  outside: number;
}

/** One kernel serves the whole thread. It holds the scene and the clearances that were last used. */
let kernel: Exports | undefined;
let loadedScene: CollisionScene | undefined;
let loadedClearances: Clearances | undefined;
let lineAddress: Address = 0;
let line = new Float64Array();

/** Answers queries about a model, in WebAssembly. It owns no memory there, so it needs no disposal. */
export class CollisionScene {
  readonly #model: CollisionModel;
  readonly #box: ToolBox | undefined;

  constructor(model: CollisionModel, box?: ToolBox) {
    this.#model = model;
    this.#box = box;
  }

  /** The tool's box is not checked. */
  isPoseClear(clearances: Clearances, joints: Joints): boolean {
    return this.#prepare(clearances, joints, joints).isPoseClear() !== 0;
  }

  /** Whether every pose on the line, or within `deviation` of it, keeps the clearances and the tool's box. */
  isLineClear(clearances: Clearances, from: Joints, to: Joints, deviation?: Joints): boolean {
    return this.#prepare(clearances, from, to, deviation).isLineClear() !== 0;
  }

  /** What blocked the line that was checked last, with these clearances. */
  lastBlocker(clearances: Clearances): (Blocker & Omit<Gap, "gap">) | undefined {
    const { blockingShape, blockingOther, blockedShare } = kernel as Exports;
    const a = blockingShape();
    if (a < 0) return undefined;
    const b = blockingOther();
    return {
      a,
      b,
      share: blockedShare(),
      spareAt: (joints, gradient) => this.spareAt(clearances, { a, b }, joints, gradient),
    };
  }

  /** As a `Blocker`'s, for any two shapes. */
  spareAt(clearances: Clearances, { a, b }: Omit<Gap, "gap">, joints: Joints, gradient: Joints): number {
    const spare = this.#prepare(clearances, joints, joints).measureBlocker(a, b);
    for (let joint = 0; joint < gradient.length; joint++) gradient[joint] = line[3 * joint + 2];
    return spare;
  }

  /** The pairs that are nearer than their clearances. */
  gapsAt(within: Clearances, joints: Joints): Gap[] {
    const { findGaps, foundShape, foundOther, foundGap } = this.#prepare(within, joints, joints);
    const gaps: Gap[] = [];
    for (let index = 0, count = findGaps(); index < count; index++)
      gaps.push({ a: foundShape(index), b: foundOther(index), gap: foundGap(index) });
    return gaps;
  }

  #prepare(clearances: Clearances, from: Joints, to: Joints, deviation?: Joints): Exports {
    kernel ??= new WebAssembly.Instance(compileWasm("robot/collision/collision")).exports as unknown as Exports;
    const { reference } = this.#model;
    if (loadedScene !== this) {
      loadedScene = loadedClearances = undefined;
      load(kernel, this.#model, this.#box);
      loadedScene = this;
    }
    if (loadedClearances !== clearances) {
      kernel.setClearances(clearances.links, clearances.held, clearances.loose, clearances.fixed);
      for (const { a, b, gap } of clearances.exceptions) kernel.addException(a, b, gap);
      loadedClearances = clearances;
    }
    // A view goes empty when the memory grows.
    if (!line.length) line = new Float64Array(kernel.memory.buffer, lineAddress);
    for (let joint = 0; joint < reference.length; joint++) {
      line[3 * joint] = from[joint] - reference[joint];
      line[3 * joint + 1] = to[joint] - reference[joint];
      line[3 * joint + 2] = deviation ? deviation[joint] : 0;
    }
    return kernel;
  }
}

/** The kernel works in single precision, so it is given positions from the arm's first joint. */
function load(kernel: Exports, model: CollisionModel, box: ToolBox | undefined): void {
  const { reference, links, shapes, pairs, groupCount, tool } = model;
  const origin = links[0]?.screw.anchor ?? ORIGIN;
  lineAddress = kernel.startScene(reference.length, links.length, shapes.length);
  line = new Float64Array();
  for (const { parent, screw } of links)
    kernel.addLink(parent, screw.joint, screw.ratio, screw.slides, ...subtract(screw.anchor, origin), ...screw.axis);
  const table = kernel.allocateKinds(groupCount && pairs.length / groupCount, groupCount);
  new Uint8Array(kernel.memory.buffer).set(pairs, table);
  for (const shape of shapes) addShape(kernel, shape, origin);
  if (box && tool.link > 0) {
    const half = scale(subtract(box.max, box.min), 0.5);
    const centre = subtract(subtract(box.max, half), origin);
    kernel.setToolBox(tool.link, box.outside, ...subtract(tool.position, origin), ...centre, ...half);
  } else kernel.forgetToolBox();
  kernel.finishScene();
}

function addShape(kernel: Exports, shape: Shape, origin: Vec3): void {
  const { half, position, xAxis, zAxis, vertices } = shape;
  const count = vertices ? vertices.length / 3 : 0;
  const address = count && kernel.allocateVertices(count);
  if (vertices) new Float32Array(kernel.memory.buffer, address).set(vertices);
  // biome-ignore format: one vector to a line
  kernel.addShape(
    KINDS[shape.kind], shape.link, shape.group, address, count,
    half[0], half[1], half[2],
    position[0] - origin[0], position[1] - origin[1], position[2] - origin[2],
    xAxis[0], xAxis[1], xAxis[2],
    zAxis[0], zAxis[1], zAxis[2],
  );
}

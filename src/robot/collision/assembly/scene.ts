import { vectorOf } from "../../../platform/assembly/simd";
import { Axes } from "./axes";
import { except, kindOf, setDefaults } from "./clearance";
import { commonCarrier, Link, links, startLinks } from "./link";
import { allocate, create, freeAll, List, none } from "./memory";
import { buildObstacleTree } from "./obstacle-tree";
import { Exception, Kind, newShape, Shape } from "./shape";
import { Sphere } from "./sphere";
import { leafOf, treeOf } from "./sphere-tree";

/** Two links with shapes that are checked against each other. `a` is the later. */
@unmanaged
export class LinkPair {
  a: Link;
  b: Link;
  carrier: Link;
  next: LinkPair;
}

const PLACED = changetype<Axes>(memory.data(64, 16));

export let shapes = none<List<Shape>>();
let leaves = none<List<Sphere>>();
/** For each link that has shapes, the root of the tree of spheres around them. */
export let trees = none<List<Sphere>>();
export let obstacles = none<List<Shape>>();
/** For each obstacle, a bit for each link that is checked against it. Links past the 32nd share bits. */
export let obstacleLinks: usize = 0;
export let linkPairs = none<LinkPair>();
/** The joints at the ends of a line, less those of the reference pose, and how far each may deviate: three doubles each. */
export let line: usize = 0;

/** Forgets the last scene. Links, the table of pairs and shapes are added next, and then `finishScene` is called. */
export function startScene(jointCount: i32, linkCount: i32, shapeCount: i32): usize {
  freeAll();
  startLinks(linkCount);
  shapes = List.of<Shape>(shapeCount);
  trees = List.of<Sphere>(linkCount + 1);
  leaves = List.of<Sphere>(shapeCount);
  obstacles = List.of<Shape>(shapeCount);
  line = allocate(24 * jointCount);
  return line;
}

/** Its pose is in the world, at the reference pose: its origin, and then its X and Z shape. */
export function addShape(
  kind: Kind,
  link: i32,
  group: i32,
  vertices: usize,
  vertexCount: i32,
  halfX: f32,
  halfY: f32,
  halfZ: f32,
  x: f32,
  y: f32,
  z: f32,
  xx: f32,
  xy: f32,
  xz: f32,
  zx: f32,
  zy: f32,
  zz: f32,
): void {
  PLACED.orient(vectorOf(xx, xy, xz), vectorOf(zx, zy, zz));
  PLACED.origin = vectorOf(x, y, z);
  const shape = newShape(kind, link, PLACED, vectorOf(halfX, halfY, halfZ), vertices, vertexCount);
  shape.id = shapes.length;
  shape.group = group;
  shapes.push(shape);
  if (link === 0) obstacles.push(shape);
}

export function finishScene(): void {
  obstacleLinks = allocate(4 * obstacles.length);
  linkPairs = none<LinkPair>();
  for (let index = 1; index < links.length; index++) {
    const link = links.at(index);
    const start = leaves.length;
    for (let id = 0; id < shapes.length; id++) {
      const shape = shapes.at(id);
      if (shape.link !== link) continue;
      if (leaves.length === start || leaves.at(leaves.length - 1).shape.group !== shape.group)
        pairUp(link, shape.group, start);
      leaves.push(leafOf(shape));
    }
    if (leaves.length > start) trees.set(index, treeOf(leaves, start, leaves.length));
  }
  buildObstacleTree(obstacles);
}

/** Notes what a group of a link's shapes is checked against: obstacles, and the leaves of earlier links. */
function pairUp(link: Link, group: i32, earlierLeaves: i32): void {
  for (let index = 0; index < obstacles.length; index++) {
    const at = obstacleLinks + 4 * index;
    if (kindOf(group, obstacles.at(index).group)) store<u32>(at, load<u32>(at) | (1 << link.index));
  }
  for (let index = 0; index < earlierLeaves; index++) {
    const other = leaves.at(index).shape;
    if (!kindOf(group, other.group) || isPaired(link, other.link)) continue;
    const pair = create<LinkPair>();
    pair.a = link;
    pair.b = other.link;
    pair.carrier = commonCarrier(link, other.link);
    pair.next = linkPairs;
    linkPairs = pair;
  }
}

function isPaired(a: Link, b: Link): bool {
  for (let pair = linkPairs; pair && pair.a === a; pair = pair.next) if (pair.b === b) return true;
  return false;
}

/** Sets the gap that each kind of pair keeps, and forgets the exceptions. */
export function setClearances(links: f32, held: f32, loose: f32, fixed: f32): void {
  setDefaults(links, held, loose, fixed);
  for (let index = 0; index < leaves.length; index++) leaves.at(index).shape.exceptions = none<Exception>();
}

/** `a` is on the later link. */
export function addException(a: i32, b: i32, clearance: f32): void {
  except(shapes.at(a), shapes.at(b), clearance);
}

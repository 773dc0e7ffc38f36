import { allocate, growTo, heapEnd } from "./memory";
import { Exception, Shape } from "./shape";

/** The gap to keep, for each kind of pair in ../collision-model.ts. Kind 0 is not checked, and kind 1 is two links. */
const CLEARANCES = memory.data(4 * 5, 4);
let kinds: usize = 0;
let groupCount = 0;
let exceptionCount = 0;
/** The widest gap that two moving shapes keep, and that any two do. */
export let widestBetweenLinks: f32 = 0;
export let widest: f32 = 0;

/** Returns the table for the caller to fill: a row for each moving group, with a kind of pair for each group. */
export function allocateKinds(movingGroups: i32, groups: i32): usize {
  kinds = allocate(movingGroups * groups);
  groupCount = groups;
  return kinds;
}

export function kindOf(moving: i32, other: i32): i32 {
  return load<u8>(kinds + moving * groupCount + other);
}

export function setDefaults(links: f32, held: f32, loose: f32, fixed: f32): void {
  store<f32>(CLEARANCES, links, 4);
  store<f32>(CLEARANCES, held, 8);
  store<f32>(CLEARANCES, loose, 12);
  store<f32>(CLEARANCES, fixed, 16);
  widestBetweenLinks = max(links, 0);
  widest = max(max(widestBetweenLinks, held), max(loose, fixed));
  exceptionCount = 0;
}

/** Where the exceptions end, and free memory starts. */
export function exceptionsEnd(): usize {
  return heapEnd() + exceptionCount * offsetof<Exception>();
}

export function except(a: Shape, b: Shape, clearance: f32): void {
  const exception = changetype<Exception>(exceptionsEnd());
  exceptionCount++;
  growTo(exceptionsEnd());
  exception.other = b;
  exception.clearance = clearance;
  exception.next = a.exceptions;
  a.exceptions = exception;
}

export function clearanceOf(a: Shape, b: Shape, kind: i32): f32 {
  for (let exception = a.exceptions; exception; exception = exception.next)
    if (exception.other === b) return exception.clearance;
  return load<f32>(CLEARANCES + 4 * kind);
}

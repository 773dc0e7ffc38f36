/** The cells along each axis of the vertices' box. */
const CELLS = 16;
/** A cell's number along one axis, with two zeros after each bit. */
const SPREAD = Array.from({ length: CELLS }, (_, cell) => Number.parseInt(cell.toString(2), 8));
/** The kernel scans a hull of up to this many vertices whole, in any order. */
const MAX_UNORDERED = 256;

/** The same vertices, n×3, along a Morton curve. The kernel searches a large hull much faster in this order. */
export function inSpatialOrder(vertices: Float32Array): Float32Array {
  const count = vertices.length / 3;
  if (count <= MAX_UNORDERED) return vertices;
  const cells = new Uint16Array(count);
  for (let axis = 0; axis < 3; axis++) {
    let [low, high] = [vertices[axis], vertices[axis]];
    for (let at = axis; at < vertices.length; at += 3) {
      if (vertices[at] < low) low = vertices[at];
      if (vertices[at] > high) high = vertices[at];
    }
    const scale = CELLS / (1.001 * (high - low) + 1e-9);
    for (let vertex = 0; vertex < count; vertex++)
      cells[vertex] |= SPREAD[Math.floor((vertices[3 * vertex + axis] - low) * scale)] << axis;
  }
  // A counting sort.
  const ends = new Uint32Array(CELLS ** 3);
  for (let vertex = 0; vertex < count; vertex++) ends[cells[vertex]]++;
  for (let cell = 1; cell < ends.length; cell++) ends[cell] += ends[cell - 1];
  const ordered = new Float32Array(vertices.length);
  for (let vertex = 0; vertex < count; vertex++) {
    const at = 3 * --ends[cells[vertex]];
    for (let axis = 0; axis < 3; axis++) ordered[at + axis] = vertices[3 * vertex + axis];
  }
  return ordered;
}

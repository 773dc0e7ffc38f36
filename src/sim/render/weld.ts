/** For each vertex, the first one that has the same position, and the same `uvs` if they are given. */
export function firstOfEqualVertices(vertices: Float32Array, uvs?: Float32Array): Uint32Array {
  const count = vertices.length / 3;
  // Adding zero turns -0 into 0, so that equal numbers have equal bits.
  const bits = new Int32Array(vertices.map((value) => value + 0).buffer);
  const same = (a: number, b: number): boolean =>
    bits[3 * a] === bits[3 * b] &&
    bits[3 * a + 1] === bits[3 * b + 1] &&
    bits[3 * a + 2] === bits[3 * b + 2] &&
    (!uvs || (uvs[2 * a] === uvs[2 * b] && uvs[2 * a + 1] === uvs[2 * b + 1]));
  // A hash table with linear probing. A Map with text for keys takes ten times as long.
  const slots = new Int32Array(2 ** Math.ceil(Math.log2(2 * count + 1))).fill(-1);
  const mask = slots.length - 1;
  const firsts = new Uint32Array(count);
  for (let vertex = 0; vertex < count; vertex++) {
    let hash = uvs ? (uvs[2 * vertex] * 2 ** 20) ^ (uvs[2 * vertex + 1] * 2 ** 28) : 0;
    for (let axis = 0; axis < 3; axis++) {
      hash = Math.imul(hash ^ bits[3 * vertex + axis], 0x9e3779b1);
      hash ^= hash >>> 15;
    }
    let slot = hash & mask;
    while (slots[slot] >= 0 && !same(slots[slot], vertex)) slot = (slot + 1) & mask;
    if (slots[slot] < 0) slots[slot] = vertex;
    firsts[vertex] = slots[slot];
  }
  return firsts;
}

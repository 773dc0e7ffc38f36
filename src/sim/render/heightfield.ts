import type { IndexedTriangles } from "./mesh.ts";

export interface HeightField {
  /** From 0 to 1, row after row along y. */
  heights: ArrayLike<number>;
  rows: number;
  columns: number;
  /** In metres: half its extent in x and y, its greatest height, and the depth of its base. */
  size: [halfX: number, halfY: number, top: number, base: number];
}

/** The terrain with the walls and the bottom of its base. Cells are split along the diagonal that `mj_ray` uses. */
export function heightFieldTriangles({ heights, rows, columns, size }: HeightField): IndexedTriangles {
  const [halfX, halfY, top, base] = size;
  const vertices: number[] = [];
  const corners: number[] = [];
  for (let row = 0; row < rows; row++) {
    for (let column = 0; column < columns; column++) {
      const at = row * columns + column;
      vertices.push(
        halfX * ((2 * column) / (columns - 1) - 1),
        halfY * ((2 * row) / (rows - 1) - 1),
        top * heights[at],
      );
      if (row > 0 && column > 0) corners.push(at - columns - 1, at - columns, at, at - columns - 1, at, at - 1);
    }
  }

  // Simplifying the long, flat runs of the base would take a pass over the whole terrain for every few triangles.
  const firstKept = corners.length;

  // The rim, anticlockwise from above.
  const side = (start: number, step: number, count: number): number[] =>
    Array.from({ length: count - 1 }, (_, index) => start + index * step);
  const rim = [
    ...side(0, 1, columns),
    ...side(columns - 1, columns, rows),
    ...side(rows * columns - 1, -1, columns),
    ...side((rows - 1) * columns, -columns, rows),
  ];
  const firstFoot = rows * columns;
  for (const [index, vertex] of rim.entries()) {
    const next = (index + 1) % rim.length;
    vertices.push(vertices[3 * vertex], vertices[3 * vertex + 1], -base);
    corners.push(vertex, firstFoot + index, firstFoot + next, vertex, firstFoot + next, rim[next]);
  }
  // The bottom is a strip between opposite corners.
  for (let low = firstFoot + 1, high = firstFoot + rim.length - 1; low < high; low++, high--) {
    const before = low === firstFoot + 1 ? firstFoot : high + 1;
    if (before !== firstFoot) corners.push(low - 1, before, low);
    corners.push(before, high, low);
    if (high === low + 2) corners.push(low, high, low + 1);
  }
  return { vertices: Float32Array.from(vertices), corners: Uint32Array.from(corners), firstKept };
}

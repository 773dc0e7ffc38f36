import type { Ball } from "../../robot/geometry/vector.ts";
import { clamp } from "../../robot/geometry/vector.ts";
import type { MjModel } from "../engine.ts";

/** With more cells than this in reach, squares of them are joined, so that there are about this many blocks. */
const MAX_CELLS = 2500;

/**
 * The vertices of convex blocks that make up a height field, in its own frame, as is `reach`. They are MuJoCo's own
 * prisms, two to a cell. Where cells are joined, a block is their hull, which fills in any hollow between them.
 */
export function terrainBlocks(model: MjModel, geom: number, reach: Ball | undefined): Float32Array[] {
  const field: number = model.geom_dataid[geom];
  const [halfX, halfY, top, base]: Float64Array = model.hfield_size.subarray(4 * field);
  const [rows, columns]: number[] = [model.hfield_nrow[field], model.hfield_ncol[field]];
  const heights: Float32Array = model.hfield_data.subarray(model.hfield_adr[field]);
  const linesWithin = (axis: number, half: number, count: number): number[] => {
    if (!reach) return [0, count - 1];
    const lineAt = (side: number): number =>
      ((reach.centre[axis] + side * reach.radius + half) * (count - 1)) / (2 * half);
    return [Math.floor(lineAt(-1)), Math.ceil(lineAt(1))].map((line) => clamp(line, 0, count - 1));
  };
  const [[left, right], [near, far]] = [linesWithin(0, halfX, columns), linesWithin(1, halfY, rows)];
  const stride = Math.max(1, Math.ceil(Math.sqrt(((right - left) * (far - near)) / MAX_CELLS)));
  const blockOf = (points: number[][]): Float32Array =>
    Float32Array.from(
      points.flatMap(([row, column]) => {
        const [x, y] = [halfX * ((2 * column) / (columns - 1) - 1), halfY * ((2 * row) / (rows - 1) - 1)];
        return [x, y, top * heights[row * columns + column], x, y, -base];
      }),
    );

  const blocks: Float32Array[] = [];
  for (let row = near; row < far; row += stride)
    for (let column = left; column < right; column += stride) {
      const points: number[][] = [];
      for (let down = row; down <= Math.min(far, row + stride); down++)
        for (let across = column; across <= Math.min(right, column + stride); across++) points.push([down, across]);
      if (stride > 1) blocks.push(blockOf(points));
      else blocks.push(blockOf(points.toSpliced(1, 1)), blockOf(points.toSpliced(2, 1)));
    }
  return blocks;
}

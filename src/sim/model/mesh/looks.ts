import type { Piece } from "./mesh-file.ts";
import { insideOut, isClosed, joined, surfaceOf, volumeOf } from "./triangles.ts";

/** A larger mesh is a scan or a detailed model, whose holes are small. Doubling it would cost more than it shows. */
const MAX_TWO_SIDED_TRIANGLES = 20_000;

/**
 * The renderer draws only the front of a face. So a closed mesh that is inside out is turned the right way, and the
 * two-sided pieces of an open one are given backs.
 */
export function facingOutwards<Image>(pieces: Piece<Image>[]): Piece<Image>[] {
  if (!pieces.some(({ twoSided }) => twoSided)) return pieces;
  const surface = surfaceOf(pieces.map(({ triangles }) => triangles));
  if (isClosed(surface))
    return volumeOf(surface) < 0
      ? pieces.map((piece) => ({ ...piece, triangles: insideOut(piece.triangles) }))
      : pieces;
  if (surface.corners.length > 3 * MAX_TWO_SIDED_TRIANGLES) return pieces;
  return pieces.map((piece) =>
    piece.twoSided ? { ...piece, triangles: joined([piece.triangles, insideOut(piece.triangles)]) } : piece,
  );
}

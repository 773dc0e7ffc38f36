export function distance(a, b) {
  return Math.hypot(...a.map((value, index) => value - b[index]));
}

/** The angle between two quaternions, in degrees. */
export function degreesBetween(a, b) {
  const [p, q] = [a, b].map((quat) => quat.map((value) => value / Math.hypot(...quat)));
  const chord = Math.min(
    distance(p, q),
    distance(
      p,
      q.map((value) => -value),
    ),
  );
  return (4 * Math.asin(chord / 2) * 180) / Math.PI;
}

/** Rotates by a rotation matrix, so that it shares no method with the product. */
export function rotated([w, x, y, z], vector) {
  const rows = [
    [1 - 2 * (y * y + z * z), 2 * (x * y - w * z), 2 * (x * z + w * y)],
    [2 * (x * y + w * z), 1 - 2 * (x * x + z * z), 2 * (y * z - w * x)],
    [2 * (x * z - w * y), 2 * (y * z + w * x), 1 - 2 * (x * x + y * y)],
  ];
  return rows.map((row) => row.reduce((sum, value, index) => sum + value * vector[index], 0));
}

/** The pixel at which an observation's camera sees a point. */
export function project({ pose, intrinsics: { fx, fy, cx, cy } }, point) {
  const [w, ...axis] = pose.quat;
  const [x, y, z] = rotated(
    [-w, ...axis],
    point.map((value, index) => value - pose.position[index]),
  );
  return [cx + (fx * x) / z, cy + (fy * y) / z];
}

export function byId(items, id) {
  return items.find((item) => item.id === id);
}

// One step of damped least squares: step = pull + Jᵀ (J Jᵀ + D)⁻¹ (residual − J pull), where D is diagonal.
// `jacobian` has six numbers for each joint. Both sizes are written out in numbers, which stay in registers: with loops
// over arrays, six rows take four times as long. Elimination needs no pivots, since the matrix is positive definite.

export interface StepProblem {
  jacobian: Float64Array;
  /** The position's error, and then the rotation's. */
  residual: Float64Array;
  /** The entry of D for each row of position, and then for each row of rotation. */
  damping: Float64Array;
  /** The step that is wanted as far as it leaves the residual alone. */
  pull: Float64Array;
  /** The result. */
  step: Float64Array;
}

/** For the three rows of position. */
export function solvePositionStep({ jacobian, residual, damping, pull, step }: StepProblem): void {
  let x = residual[0];
  let y = residual[1];
  let z = residual[2];
  let xx = damping[0];
  let yy = xx;
  let zz = xx;
  let xy = 0;
  let xz = 0;
  let yz = 0;
  for (let joint = 0; joint < pull.length; joint++) {
    const jx = jacobian[6 * joint];
    const jy = jacobian[6 * joint + 1];
    const jz = jacobian[6 * joint + 2];
    x -= jx * pull[joint];
    y -= jy * pull[joint];
    z -= jz * pull[joint];
    xx += jx * jx;
    yy += jy * jy;
    zz += jz * jz;
    xy += jx * jy;
    xz += jx * jz;
    yz += jy * jz;
  }
  const yByX = xy / xx;
  const zByX = xz / xx;
  yy -= yByX * xy;
  yz -= yByX * xz;
  y -= yByX * x;
  const zByY = yz / yy;
  z = (z - zByX * x - zByY * y) / (zz - zByX * xz - zByY * yz);
  y = y / yy - zByY * z;
  x = x / xx - yByX * y - zByX * z;
  for (let joint = 0; joint < pull.length; joint++)
    step[joint] = pull[joint] + jacobian[6 * joint] * x + jacobian[6 * joint + 1] * y + jacobian[6 * joint + 2] * z;
}

/** For all six rows. `aRC` is the matrix's entry in row R and column C, and `bR` is the right-hand side. */
export function solvePoseStep({ jacobian, residual, damping, pull, step }: StepProblem): void {
  let b0 = residual[0];
  let b1 = residual[1];
  let b2 = residual[2];
  let b3 = residual[3];
  let b4 = residual[4];
  let b5 = residual[5];
  let a00 = damping[0];
  let a01 = 0;
  let a02 = 0;
  let a03 = 0;
  let a04 = 0;
  let a05 = 0;
  let a11 = damping[0];
  let a12 = 0;
  let a13 = 0;
  let a14 = 0;
  let a15 = 0;
  let a22 = damping[0];
  let a23 = 0;
  let a24 = 0;
  let a25 = 0;
  let a33 = damping[1];
  let a34 = 0;
  let a35 = 0;
  let a44 = damping[1];
  let a45 = 0;
  let a55 = damping[1];
  for (let joint = 0; joint < pull.length; joint++) {
    const j0 = jacobian[6 * joint];
    const j1 = jacobian[6 * joint + 1];
    const j2 = jacobian[6 * joint + 2];
    const j3 = jacobian[6 * joint + 3];
    const j4 = jacobian[6 * joint + 4];
    const j5 = jacobian[6 * joint + 5];
    const pulled = pull[joint];
    b0 -= j0 * pulled;
    b1 -= j1 * pulled;
    b2 -= j2 * pulled;
    b3 -= j3 * pulled;
    b4 -= j4 * pulled;
    b5 -= j5 * pulled;
    a00 += j0 * j0;
    a01 += j0 * j1;
    a02 += j0 * j2;
    a03 += j0 * j3;
    a04 += j0 * j4;
    a05 += j0 * j5;
    a11 += j1 * j1;
    a12 += j1 * j2;
    a13 += j1 * j3;
    a14 += j1 * j4;
    a15 += j1 * j5;
    a22 += j2 * j2;
    a23 += j2 * j3;
    a24 += j2 * j4;
    a25 += j2 * j5;
    a33 += j3 * j3;
    a34 += j3 * j4;
    a35 += j3 * j5;
    a44 += j4 * j4;
    a45 += j4 * j5;
    a55 += j5 * j5;
  }
  const by0 = 1 / a00;
  a11 -= a01 * by0 * a01;
  a12 -= a01 * by0 * a02;
  a13 -= a01 * by0 * a03;
  a14 -= a01 * by0 * a04;
  a15 -= a01 * by0 * a05;
  b1 -= a01 * by0 * b0;
  a22 -= a02 * by0 * a02;
  a23 -= a02 * by0 * a03;
  a24 -= a02 * by0 * a04;
  a25 -= a02 * by0 * a05;
  b2 -= a02 * by0 * b0;
  a33 -= a03 * by0 * a03;
  a34 -= a03 * by0 * a04;
  a35 -= a03 * by0 * a05;
  b3 -= a03 * by0 * b0;
  a44 -= a04 * by0 * a04;
  a45 -= a04 * by0 * a05;
  b4 -= a04 * by0 * b0;
  a55 -= a05 * by0 * a05;
  b5 -= a05 * by0 * b0;
  const by1 = 1 / a11;
  a22 -= a12 * by1 * a12;
  a23 -= a12 * by1 * a13;
  a24 -= a12 * by1 * a14;
  a25 -= a12 * by1 * a15;
  b2 -= a12 * by1 * b1;
  a33 -= a13 * by1 * a13;
  a34 -= a13 * by1 * a14;
  a35 -= a13 * by1 * a15;
  b3 -= a13 * by1 * b1;
  a44 -= a14 * by1 * a14;
  a45 -= a14 * by1 * a15;
  b4 -= a14 * by1 * b1;
  a55 -= a15 * by1 * a15;
  b5 -= a15 * by1 * b1;
  const by2 = 1 / a22;
  a33 -= a23 * by2 * a23;
  a34 -= a23 * by2 * a24;
  a35 -= a23 * by2 * a25;
  b3 -= a23 * by2 * b2;
  a44 -= a24 * by2 * a24;
  a45 -= a24 * by2 * a25;
  b4 -= a24 * by2 * b2;
  a55 -= a25 * by2 * a25;
  b5 -= a25 * by2 * b2;
  const by3 = 1 / a33;
  a44 -= a34 * by3 * a34;
  a45 -= a34 * by3 * a35;
  b4 -= a34 * by3 * b3;
  a55 -= a35 * by3 * a35;
  b5 -= a35 * by3 * b3;
  const by4 = 1 / a44;
  a55 -= a45 * by4 * a45;
  b5 -= a45 * by4 * b4;
  b5 /= a55;
  b4 = (b4 - a45 * b5) * by4;
  b3 = (b3 - a35 * b5 - a34 * b4) * by3;
  b2 = (b2 - a25 * b5 - a24 * b4 - a23 * b3) * by2;
  b1 = (b1 - a15 * b5 - a14 * b4 - a13 * b3 - a12 * b2) * by1;
  b0 = (b0 - a05 * b5 - a04 * b4 - a03 * b3 - a02 * b2 - a01 * b1) * by0;
  for (let joint = 0, at = 0; joint < pull.length; joint++, at += 6) {
    const linear = jacobian[at] * b0 + jacobian[at + 1] * b1 + jacobian[at + 2] * b2;
    step[joint] = pull[joint] + linear + jacobian[at + 3] * b3 + jacobian[at + 4] * b4 + jacobian[at + 5] * b5;
  }
}

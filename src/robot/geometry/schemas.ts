import { fixedArray } from "../../platform/schemas.ts";
import type { Quat } from "./rotation.ts";
import type { Vec3 } from "./vector.ts";

const notZero = (values: number[]): boolean => Math.hypot(...values) > 1e-9;

export const vec3 = fixedArray<Vec3>(3);
export const direction = vec3.refine(notZero, "a direction cannot be all zeros");
export const quat = fixedArray<Quat>(4).refine(notZero, "a quaternion cannot be all zeros");

// The last stage of shading. Light adds up linearly, and a colour's linear value is taken to be its square.

import {
  add,
  along,
  choose,
  clamp,
  div,
  dot,
  inverseLength,
  maxOf,
  minOf,
  mul,
  mulAdd,
  splat,
  splatX,
  splatY,
  splatZ,
  sub,
} from "../../../platform/assembly/simd";
import { channel, rounded } from "./colors";
import { offsetTo, Raster } from "./raster";
import { Quad } from "./tile";

/** The colours come first, in the order of `defineColor`'s numbers. The lights follow this record. */
@unmanaged
export class Lighting {
  /** Ambient light on a wall, and what is added on a floor or taken away on a ceiling. */
  ambient: v128;
  ambientRise: v128;
  headlight: v128;
  /** The sky, from 0 to 255. */
  zenith: v128;
  horizon: v128;
  nadir: v128;
}

@unmanaged
class Light {
  color: v128;
  /** The direction towards the light. */
  backward: v128;
  /** Constant, linear and quadratic. */
  attenuation: v128;
  x: f64;
  y: f64;
  z: f64;
  specular: f32;
  parallel: bool;
  cosineOfCutoff: f32;
  exponent: f32;
}

export const LIGHTING_BYTES: usize = offsetof<Lighting>();
export const LIGHT_BYTES: usize = (offsetof<Light>() + 15) & ~15;

/** The width of a cone's soft rim, as a difference of cosines. */
const RIM_WIDTH_COSINE: f32 = 0.05;

function lightAt(lighting: Lighting, index: i32): Light {
  return changetype<Light>(changetype<usize>(lighting) + LIGHTING_BYTES + index * LIGHT_BYTES);
}

export function defineColor(lighting: Lighting, index: i32, red: f32, green: f32, blue: f32): void {
  v128.store(changetype<usize>(lighting) + (index << 4), f32x4(red, green, blue, 0));
}

export function defineLight(
  light: Light,
  red: f32,
  green: f32,
  blue: f32,
  specular: f32,
  x: f32,
  y: f32,
  z: f32,
): void {
  light.color = f32x4(red, green, blue, 0);
  light.specular = specular;
  light.backward = f32x4(-x, -y, -z, 0);
  light.parallel = true;
}

export function defineLamp(
  light: Light,
  x: f64,
  y: f64,
  z: f64,
  cosineOfCutoff: f32,
  exponent: f32,
  constant: f32,
  linear: f32,
  quadratic: f32,
): void {
  light.parallel = false;
  light.x = x;
  light.y = y;
  light.z = z;
  light.cosineOfCutoff = cosineOfCutoff;
  light.exponent = exponent;
  light.attenuation = f32x4(constant, linear, quadratic, 0);
}

/** Approximates cosine ^ exponent. */
function lobe(cosine: v128, exponent: v128): v128 {
  const root = maxOf(splat(0), mulAdd(sub(cosine, splat(1)), mul(exponent, splat(0.125)), splat(1)));
  const square = mul(root, root);
  const fourth = mul(square, square);
  return mul(fourth, fourth);
}

function pack(red: v128, green: v128, blue: v128): v128 {
  const low = v128.or(rounded(red), i32x4.shl(rounded(green), 8));
  return v128.or(v128.or(low, i32x4.shl(rounded(blue), 16)), i32x4.splat(0xff000000));
}

function skyColors(lighting: Lighting, rise: v128): v128 {
  // Most pictures see only the sky near the horizon, so the gradient is steepest there.
  const eased = mul(rise, sub(splat(2), f32x4.abs(rise)));
  const up = clamp(eased, splat(0), splat(1));
  const down = clamp(f32x4.neg(eased), splat(0), splat(1));
  const level = sub(sub(splat(1), up), down);
  return pack(
    dot(splatX(lighting.zenith), splatX(lighting.horizon), splatX(lighting.nadir), up, level, down),
    dot(splatY(lighting.zenith), splatY(lighting.horizon), splatY(lighting.nadir), up, level, down),
    dot(splatZ(lighting.zenith), splatZ(lighting.horizon), splatZ(lighting.nadir), up, level, down),
  );
}

function exposed(color: v128, light: v128, shine: v128): v128 {
  return minOf(splat(255), f32x4.sqrt(mulAdd(mul(color, color), light, shine)));
}

function surfaceColors(camera: Raster, lighting: Lighting, lightCount: i32, quad: Quad, toEye: v128): v128 {
  const normalX = quad.normalX;
  const normalY = quad.normalY;
  const normalZ = quad.normalZ;
  const eyeX = mul(quad.x, toEye);
  const eyeY = mul(quad.y, toEye);
  const eyeZ = mul(quad.z, toEye);
  const headOn = maxOf(splat(0), dot(normalX, normalY, normalZ, eyeX, eyeY, eyeZ));
  const glow = mul(channel(quad.finish, 16), splat(1.0 / 255));
  let red = mulAdd(
    splatX(lighting.headlight),
    headOn,
    mulAdd(splatX(lighting.ambientRise), normalZ, splatX(lighting.ambient)),
  );
  let green = mulAdd(
    splatY(lighting.headlight),
    headOn,
    mulAdd(splatY(lighting.ambientRise), normalZ, splatY(lighting.ambient)),
  );
  let blue = mulAdd(
    splatZ(lighting.headlight),
    headOn,
    mulAdd(splatZ(lighting.ambientRise), normalZ, splatZ(lighting.ambient)),
  );
  let shine = splat(0);

  for (let index = 0; index < lightCount; index++) {
    const light = lightAt(lighting, index);
    let x = splatX(light.backward);
    let y = splatY(light.backward);
    let z = splatZ(light.backward);
    let strength = index === 0 ? quad.lit : splat(1);
    if (!light.parallel) {
      const position = offsetTo(camera, light.x, light.y, light.z);
      x = sub(splatX(position), quad.x);
      y = sub(splatY(position), quad.y);
      z = sub(splatZ(position), quad.z);
      const inverse = inverseLength(x, y, z);
      const distance = div(splat(1), inverse);
      x = mul(x, inverse);
      y = mul(y, inverse);
      z = mul(z, inverse);
      const onAxis = along(light.backward, x, y, z);
      const inCone = clamp(
        mulAdd(sub(onAxis, splat(light.cosineOfCutoff)), splat(1 / RIM_WIDTH_COSINE), splat(0.5)),
        splat(0),
        splat(1),
      );
      const fading = along(light.attenuation, splat(1), distance, mul(distance, distance));
      strength = div(mul(mul(strength, inCone), lobe(onAxis, splat(light.exponent))), maxOf(splat(1e-3), fading));
    }
    const incidence = dot(normalX, normalY, normalZ, x, y, z);
    const diffuse = mul(strength, maxOf(splat(0), incidence));
    red = mulAdd(splatX(light.color), diffuse, red);
    green = mulAdd(splatY(light.color), diffuse, green);
    blue = mulAdd(splatZ(light.color), diffuse, blue);
    if (index === 0) {
      // Blinn's highlight, with MuJoCo's exponent of 128 times the shininess.
      const halfway = f32x4.sqrt(maxOf(splat(1e-6), mulAdd(dot(x, y, z, eyeX, eyeY, eyeZ), splat(2), splat(2))));
      const aligned = minOf(splat(1), div(add(incidence, headOn), halfway));
      const highlight = lobe(aligned, mul(channel(quad.finish, 8), splat(128.0 / 255)));
      shine = mul(mul(highlight, diffuse), mul(channel(quad.finish, 0), splat(light.specular * 255)));
    }
  }
  return pack(
    exposed(channel(quad.color, 0), add(red, glow), shine),
    exposed(channel(quad.color, 8), add(green, glow), shine),
    exposed(channel(quad.color, 16), add(blue, glow), shine),
  );
}

/** Sets a quad's `shaded`. */
export function applyLight(camera: Raster, lighting: Lighting, lightCount: i32, quad: Quad): void {
  const inverse = inverseLength(quad.x, quad.y, quad.z);
  const covered = quad.covered;
  let colors = covered;
  if (v128.any_true(covered)) {
    colors = inline.always(surfaceColors(camera, lighting, lightCount, quad, f32x4.neg(inverse)));
  }
  if (!i32x4.all_true(covered)) colors = choose(covered, colors, skyColors(lighting, mul(quad.z, inverse)));
  quad.shaded = colors;
}

export function hasLamp(lighting: Lighting, lightCount: i32): bool {
  for (let index = 0; index < lightCount; index++) if (!lightAt(lighting, index).parallel) return true;
  return false;
}

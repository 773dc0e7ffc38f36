import type { Vec3 } from "../../robot/geometry/vector.ts";
import { addScaled, dot, normalized, scale, subtract } from "../../robot/geometry/vector.ts";
import type { Color, Light, SceneDescription, Sky } from "./description.ts";
import { type Arena, heap } from "./heap.ts";
import { type Address, LIGHT_BYTES, LIGHTING_BYTES } from "./kernel.ts";

export const DEFAULT_LIGHT: Light = {
  color: [0.75, 0.73, 0.68],
  specular: 0.3,
  direction: normalized([-0.35, 0.45, -1]),
  castsShadow: true,
};
const DEFAULT_SKY: Sky = { zenith: [0.5, 0.64, 0.82], horizon: [0.86, 0.89, 0.92], nadir: [0.56, 0.59, 0.64] };

/** As many as MuJoCo draws with. */
const MAX_LIGHTS = 8;
/** Skylight that every scene has, so that colours can still be told apart in shadow. */
const SKYLIGHT: Color = [0.22, 0.23, 0.25];
/** How much brighter the ambient light is on a floor than on a wall, and darker on a ceiling. */
const AMBIENT_RISE = 0.35;
/**
 * Scales down ambient light. MuJoCo adds it to display values, and this renderer to linear ones, where the same amount
 * would flatten shadows.
 */
const FILL_SHARE = 0.45;
/** The most light that a floor at the focus may get. More is scaled down, so that pale colours do not wash out. */
const MAX_FLOOR_LIGHT = 1.15;

export interface Lighting {
  address: Address;
  count: number;
  /** The one light that casts shadows. */
  shadowing?: Light;
}

/** How strongly a light shines on a point that faces it. */
function strengthAt(point: Vec3, { color, direction, lamp }: Light): number {
  const brightness = Math.max(...color);
  if (!lamp) return brightness;
  const ray = subtract(point, lamp.position);
  const distance = Math.hypot(...ray) || 1;
  const onAxis = dot(ray, direction) / distance;
  if (onAxis < Math.cos(lamp.cutoff)) return 0;
  const fading = Math.max(dot(lamp.attenuation, [1, distance, distance ** 2]), 1e-3);
  return (brightness * Math.max(onAxis, 0) ** lamp.exponent) / fading;
}

export function storeLighting(scene: SceneDescription, arena: Arena): Lighting {
  const { focus, sky = DEFAULT_SKY, gain = [1, 1, 1] } = scene;
  const lights = (scene.lights.length > 0 ? scene.lights : [DEFAULT_LIGHT])
    .toSorted((a, b) => Number(b.castsShadow) - Number(a.castsShadow) || strengthAt(focus, b) - strengthAt(focus, a))
    .slice(0, MAX_LIGHTS);
  const ambient = addScaled(SKYLIGHT, scene.ambient, FILL_SHARE);
  const headlight = scale(scene.headlight, FILL_SHARE);
  const onFloor = lights.reduce(
    (sum, light) => sum + strengthAt(focus, light) * Math.max(-light.direction[2], 0),
    Math.max(...addScaled(headlight, ambient, 1 + AMBIENT_RISE)),
  );
  const exposure = Math.min(1, MAX_FLOOR_LIGHT / onFloor);
  const exposed = (color: Color): Color => color.map((share, channel) => share * exposure * gain[channel]) as Color;

  const address = arena.allocate(LIGHTING_BYTES + lights.length * LIGHT_BYTES);
  const { kernel } = heap;
  const fills = [ambient, scale(ambient, AMBIENT_RISE), headlight].map(exposed);
  const backdrop = [sky.zenith, sky.horizon, sky.nadir].map((color) => scale(color, 255));
  for (const [index, color] of [...fills, ...backdrop].entries()) kernel.defineColor(address, index, ...color);
  for (const [index, { color, specular, direction, lamp }] of lights.entries()) {
    const light = address + LIGHTING_BYTES + index * LIGHT_BYTES;
    kernel.defineLight(light, ...exposed(color), specular * exposure * Math.max(...gain), ...direction);
    // A cone that is a whole sphere has no rim to soften.
    const rim = lamp && lamp.cutoff < Math.PI ? Math.cos(lamp.cutoff) : -2;
    if (lamp) kernel.defineLamp(light, ...lamp.position, rim, lamp.exponent, ...lamp.attenuation);
  }
  return { address, count: lights.length, shadowing: lights[0].castsShadow ? lights[0] : undefined };
}

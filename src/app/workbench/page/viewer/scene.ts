import * as THREE from "three";
import type { ViewerScene } from "../../../../sim/worker/viewer-feed.ts";

type Shape = ViewerScene["shapes"][number];

/** In metres: how far an endless plane is drawn, and how far around the focus shadows fall. */
const [PLANE_HALF_SIZE_M, SHADOW_RADIUS_M] = [30, 2.5];

// The model's colours are what a screen should show, as in the host's own pictures.
THREE.ColorManagement.enabled = false;

const bytesOf = (base64: string): ArrayBuffer =>
  Uint8Array.from(atob(base64), (character) => character.charCodeAt(0)).buffer;

/** `values` holds a position and then a quaternion, w first. */
export function place(object: THREE.Object3D, values: ArrayLike<number>, at = 0): void {
  object.position.set(values[at], values[at + 1], values[at + 2]);
  object.quaternion.set(values[at + 4], values[at + 5], values[at + 6], values[at + 3]);
}

function meshGeometry({ vertices, corners, normals, uvs }: ViewerScene["meshes"][number]): THREE.BufferGeometry {
  const attribute = (base64: string, size: number) =>
    new THREE.BufferAttribute(new Float32Array(bytesOf(base64)), size);
  const geometry = new THREE.BufferGeometry()
    .setAttribute("position", attribute(vertices, 3))
    .setIndex(new THREE.BufferAttribute(new Uint32Array(bytesOf(corners)), 1))
    .toNonIndexed()
    .setAttribute("normal", attribute(normals, 3));
  return uvs ? geometry.setAttribute("uv", attribute(uvs, 2)) : geometry;
}

function primitive({ kind, half: [x, y, z] }: Extract<Shape["geometry"], { half: unknown }>): THREE.BufferGeometry {
  if (kind === "plane") return new THREE.PlaneGeometry(2 * (x || PLANE_HALF_SIZE_M), 2 * (y || PLANE_HALF_SIZE_M));
  if (kind === "box") return new THREE.BoxGeometry(2 * x, 2 * y, 2 * z);
  if (kind === "ellipsoid") return new THREE.SphereGeometry(1, 24, 16).scale(x, y, z);
  const upright =
    kind === "capsule" ? new THREE.CapsuleGeometry(x, 2 * (z - x), 8, 24) : new THREE.CylinderGeometry(x, x, 2 * z, 24);
  return upright.rotateX(Math.PI / 2);
}

function mapped(
  geometry: THREE.BufferGeometry,
  { mapping, scale }: NonNullable<Shape["material"]["texture"]>,
): THREE.BufferGeometry {
  const source = geometry.getAttribute(mapping === "planar" ? "position" : "uv");
  if (!source || mapping === "corners" || mapping === "cube") return geometry;
  const uvs = Array.from({ length: source.count }, (_, at) => [
    scale[0] * source.getX(at),
    scale[1] * (mapping === "planar" ? source.getY(at) : 1 - source.getY(at)),
  ]);
  return geometry.clone().setAttribute("uv", new THREE.Float32BufferAttribute(uvs.flat(), 2));
}

function lightsOf({ lights, ambient, focus, gain = [1, 1, 1] }: ViewerScene): THREE.Object3D[] {
  // The gain is for linear light, and this viewer works in display values.
  const colorOf = (color: number[]): THREE.Color =>
    new THREE.Color().fromArray(color).multiply(new THREE.Color().fromArray(gain.map(Math.sqrt)));
  const given = lights.length ? lights : [{ color: [0.6, 0.6, 0.6], direction: [-0.3, 0.4, -1], castsShadow: true }];
  const shadowing = given.find(({ castsShadow }) => castsShadow);
  const suns = given.flatMap((light) => {
    const sun = new THREE.DirectionalLight(colorOf(light.color), Math.PI);
    sun.target.position.fromArray(focus);
    sun.position
      .fromArray(light.direction)
      .multiplyScalar(-4 * SHADOW_RADIUS_M)
      .add(sun.target.position);
    sun.castShadow = light === shadowing;
    Object.assign(sun.shadow, { normalBias: 0.004 }).mapSize.setScalar(2048);
    Object.assign(sun.shadow.camera, {
      left: -SHADOW_RADIUS_M,
      right: SHADOW_RADIUS_M,
      top: SHADOW_RADIUS_M,
      bottom: -SHADOW_RADIUS_M,
      far: 8 * SHADOW_RADIUS_M,
    });
    return [sun, sun.target];
  });
  return [...suns, new THREE.AmbientLight(colorOf(ambient), Math.PI)];
}

/** Builds a world's shapes, each under its body. `onLoad` is called when a texture is ready. */
export function buildScene(
  viewerScene: ViewerScene,
  onLoad: () => void,
): { root: THREE.Group; bodies: THREE.Group[]; dispose(): void } {
  const bodies = Array.from({ length: viewerScene.bodies.length / 7 }, () => new THREE.Group());
  for (const [index, body] of bodies.entries()) place(body, viewerScene.bodies, 7 * index);
  const meshes = viewerScene.meshes.map(meshGeometry);
  const wrapping = { wrapS: THREE.RepeatWrapping, wrapT: THREE.RepeatWrapping, flipY: false, anisotropy: 4 };
  const textures = viewerScene.textures.map((url) =>
    Object.assign(new THREE.TextureLoader().load(url, onLoad), wrapping),
  );
  const owned: { dispose(): void }[] = [...meshes, ...textures];

  for (const { body, position, quat, geometry, material, castsShadow } of viewerScene.shapes) {
    const { color, alpha, specular, shininess, emission, texture } = material;
    const plain = geometry.kind === "mesh" ? meshes[geometry.mesh] : primitive(geometry);
    const shape = new THREE.Mesh(
      texture ? mapped(plain, texture) : plain,
      new THREE.MeshPhongMaterial({
        color: new THREE.Color().fromArray(color),
        emissive: new THREE.Color().fromArray(color).multiplyScalar(emission),
        specular: new THREE.Color().setScalar(0.05 * specular),
        shininess: 128 * shininess,
        map: texture ? textures[texture.image] : null,
        transparent: alpha < 1,
        opacity: alpha,
      }),
    );
    place(shape, [...position, ...quat]);
    bodies[body].add(Object.assign(shape, { castShadow: castsShadow, receiveShadow: true }));
    owned.push(shape.geometry, shape.material);
  }
  const lights = lightsOf(viewerScene);
  owned.push(...lights.filter((light) => light instanceof THREE.Light));
  const dispose = (): void => {
    for (const each of owned) each.dispose();
  };
  return { root: new THREE.Group().add(...bodies, ...lights), bodies, dispose };
}

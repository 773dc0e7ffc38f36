import { Console } from "node:console";
import { Writable } from "node:stream";
import type { Document } from "@xmldom/xmldom";
import type { Object3D } from "three";
import { ArmatureError } from "../../../platform/errors.ts";
import { decodeLoosely } from "../../../platform/parse.ts";
import { prepareCollada } from "./collada-document.ts";
import { cannotBeRead, type MeshFile } from "./mesh-file.ts";
import { piecesOf, srgbOf } from "./scene.ts";
import { loadThree } from "./three.ts";

const UP_AXES: Record<string, MeshFile["up"]> = { X_UP: "X", Y_UP: "Y" };
/** Exporters disagree on which way transparency runs, and none means a material to be invisible. */
const MIN_OPACITY = 0.02;
const DOUBLE_SIDE = 2;

export function readCollada(file: Buffer, name: string): MeshFile {
  try {
    const { document, textures, up = "" } = prepareCollada(decodeLoosely(file), name);
    const scene = sceneOf(document);
    // The matrices are exact, while a position, rotation and scale cannot hold a shear.
    scene.traverse((object) => {
      object.matrixAutoUpdate = false;
    });
    // Keeps the unit of length, and drops the turn to Y up.
    scene.matrix.makeScale(...scene.scale.toArray());
    const mesh = piecesOf(scene, (material) => {
      if (!material.name.startsWith("material ")) return {};
      const texture = textures.get(material.name);
      const alpha = material.opacity >= MIN_OPACITY ? material.opacity : 1;
      const rgba = [...(texture ? [1, 1, 1] : srgbOf(material)), alpha];
      return { rgba, texture, twoSided: material.side === DOUBLE_SIDE, mapUv: (u, v) => [u, 1 - v] };
    });
    return { ...mesh, up: UP_AXES[up] };
  } catch (error) {
    throw error instanceof ArmatureError
      ? error
      : new ArmatureError("invalid_argument", `${name} ${cannotBeRead(error)}`);
  }
}

/** three's loader is made for a browser: it takes its parser from a global, and prints as it goes. */
function sceneOf(document: Document): Object3D {
  const { ColladaLoader } = loadThree<typeof import("three/addons/loaders/ColladaLoader.js")>(
    "addons/loaders/ColladaLoader.js",
  );
  const before = { console, DOMParser: globalThis.DOMParser };
  Object.assign(globalThis, {
    console: new Console(new Writable({ write: (_chunk, _encoding, done) => done() })),
    DOMParser: class {
      parseFromString = (): Document => document;
    },
  });
  try {
    return (new ColladaLoader().parse("parsed", "") as { scene: Object3D }).scene;
  } finally {
    Object.assign(globalThis, before);
  }
}

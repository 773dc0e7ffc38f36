import * as THREE from "three";
import { OrbitControls } from "three/addons/controls/OrbitControls.js";
import { TransformControls } from "three/addons/controls/TransformControls.js";
import { Line2 } from "three/addons/lines/Line2.js";
import { LineGeometry } from "three/addons/lines/LineGeometry.js";
import { LineMaterial } from "three/addons/lines/LineMaterial.js";
import type { Vec3 } from "../../../../robot/geometry/vector.ts";
import type { ViewerFrame, ViewerScene } from "../../../../sim/worker/viewer-feed.ts";
import { buildScene, place } from "./scene.ts";

const PLAIN_SKY = [0.72, 0.77, 0.83];
const [PATH_COLOUR, TARGET_COLOUR] = [0xff2fa0, 0x1f5fd0];

/** Draws one world on a canvas, and only when something has changed. */
export class Viewer {
  /** Called as the target is dragged, and with `dropped` when it is released. */
  onTarget?: (position: Vec3, dropped: boolean) => void;
  readonly #renderer: THREE.WebGLRenderer;
  readonly #scene = new THREE.Scene();
  readonly #camera = new THREE.PerspectiveCamera(45, 1, 0.01, 200);
  readonly #headlight = new THREE.DirectionalLight();
  readonly #orbit: OrbitControls;
  readonly #handles: TransformControls;
  readonly #target = new THREE.Mesh(
    new THREE.SphereGeometry(0.008),
    new THREE.MeshBasicMaterial({ color: TARGET_COLOUR }),
  );
  readonly #path = new Line2(undefined, new LineMaterial({ color: PATH_COLOUR, linewidth: 3 }));
  readonly #resizing: ResizeObserver;
  #world?: ReturnType<typeof buildScene> & { viewerScene: ViewerScene };
  /** The world's camera that the view is fixed to, until the owner orbits. */
  #followedCamera?: ViewerScene["cameras"][number];
  #frame?: number;

  constructor(canvas: HTMLCanvasElement) {
    this.#renderer = Object.assign(new THREE.WebGLRenderer({ canvas, antialias: true }), {
      outputColorSpace: THREE.LinearSRGBColorSpace,
    });
    this.#renderer.shadowMap.enabled = true;
    this.#camera.up.set(0, 0, 1);
    this.#camera.add(this.#headlight, this.#headlight.target);
    this.#headlight.position.set(0, 0, 1);

    this.#orbit = new OrbitControls(this.#camera, canvas);
    this.#orbit.listenToKeyEvents(canvas);
    this.#orbit.addEventListener("change", () => {
      this.#followedCamera = undefined;
      this.#redraw();
    });
    this.#handles = new TransformControls(this.#camera, canvas);
    const tell = (dropped: boolean): void => this.onTarget?.(this.#target.position.toArray(), dropped);
    let dragged = false;
    this.#handles.addEventListener("change", this.#redraw);
    this.#handles.addEventListener("objectChange", () => {
      dragged = true;
      tell(false);
    });
    this.#handles.addEventListener("dragging-changed", ({ value: dragging }) => {
      this.#orbit.enabled = !dragging;
      if (!dragging && dragged) tell(true);
      dragged = false;
    });
    this.#scene.add(this.#camera, this.#target, this.#handles.getHelper(), this.#path);
    this.setTarget(undefined);
    this.setPath(undefined);

    this.#resizing = new ResizeObserver(() => {
      const { clientWidth, clientHeight } = canvas;
      this.#renderer.setDrawingBufferSize(clientWidth, clientHeight, Math.min(2, devicePixelRatio));
      this.#camera.aspect = clientWidth / clientHeight;
      this.#redraw();
    });
    this.#resizing.observe(canvas);
  }

  setViewerScene(viewerScene: ViewerScene): void {
    const isFirst = !this.#world;
    this.#world?.root.removeFromParent();
    this.#world?.dispose();
    this.#world = { ...buildScene(viewerScene, this.#redraw), viewerScene };
    this.#scene.add(this.#world.root).background = new THREE.Color().fromArray(viewerScene.sky?.horizon ?? PLAIN_SKY);
    Object.assign(this.#headlight, { intensity: Math.PI }).color.fromArray(viewerScene.headlight);
    if (isFirst || this.#followedCamera) this.useCamera(this.#followedCamera?.id);
    this.#redraw();
  }

  setViewerFrame({ poses }: ViewerFrame): void {
    const { viewerScene, bodies = [] } = this.#world ?? {};
    for (const [at, body] of viewerScene?.moving.entries() ?? []) place(bodies[body], poses, 7 * at);
    this.#redraw();
  }

  useCamera(id?: string): void {
    const { cameras = [] } = this.#world?.viewerScene ?? {};
    this.#followedCamera = cameras.find((camera) => camera.id === id) ?? cameras[0];
    this.#redraw();
  }

  setTarget(position: Vec3 | undefined): void {
    if (this.#handles.dragging && position) return;
    this.#target.visible = !!position;
    if (position) this.#handles.attach(this.#target).object.position.fromArray(position);
    else this.#handles.detach();
    this.#redraw();
  }

  setPath(points: Vec3[] | undefined): void {
    this.#path.geometry.dispose();
    this.#path.visible = !!points && points.length > 1;
    if (points && this.#path.visible) this.#path.geometry = new LineGeometry().setPositions(points.flat());
    this.#redraw();
  }

  dispose(): void {
    cancelAnimationFrame(this.#frame ?? 0);
    this.#frame = 0;
    this.#resizing.disconnect();
    for (const part of [this.#world, this.#orbit, this.#handles, this.#renderer]) part?.dispose();
    this.#renderer.forceContextLoss();
  }

  readonly #redraw = (): void => {
    this.#frame ??= requestAnimationFrame(() => {
      this.#frame = undefined;
      this.#followCamera();
      this.#camera.updateProjectionMatrix();
      this.#renderer.render(this.#scene, this.#camera);
    });
  };

  /** Also sets the orbit's centre to a point on the camera's axis, at the distance of the world's focus. */
  #followCamera(): void {
    if (!this.#followedCamera || !this.#world) return;
    const { body, position, quat, fov } = this.#followedCamera;
    const camera = this.#camera;
    const mount = this.#world.bodies[body];
    place(camera, [...position, ...quat]);
    camera.position.applyQuaternion(mount.quaternion).add(mount.position);
    camera.quaternion.premultiply(mount.quaternion);
    // A narrow window keeps the width of the camera's own 4:3 picture.
    camera.fov = THREE.MathUtils.radToDeg(2 * Math.atan(Math.tan(fov / 2) * Math.max(1, 4 / 3 / camera.aspect)));
    const range = Math.max(0.1, camera.position.distanceTo(new THREE.Vector3(...this.#world.viewerScene.focus)));
    camera.getWorldDirection(this.#orbit.target).multiplyScalar(range).add(camera.position);
  }
}

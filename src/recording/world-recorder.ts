import { createHash } from "node:crypto";
import { ArmatureError, messageOf, unknownName } from "../platform/errors.ts";
import type { WorldState } from "../sim/definition.ts";
import type { WorldSources } from "../sim/model/compose.ts";
import { digestOf } from "../sim/world/state.ts";
import type { World, WorldObserver } from "../sim/world/world.ts";
import { DraftWriter } from "./draft-writer.ts";
import { type DraftState, packDoubles, SAMPLE_RATE_HZ } from "./format.ts";
import { packWorld } from "./packed-world.ts";

/** The longest that steps wait to be written when they do not fill a sample. */
const FLUSH_DELAY_MS = 50;

export function stateArrays({ data }: World): Float64Array[] {
  return [data.qpos, data.qvel, data.act];
}

/** A hash of every bit, except the sign of a zero, which a saved state does not keep. */
export function checksumOf(parts: Float64Array[]): string {
  const hash = createHash("sha256");
  for (const part of parts) hash.update(part.map((value) => value + 0));
  return hash.digest("hex").slice(0, 16);
}

function same(a: Float64Array, b: Float64Array): boolean {
  for (let index = 0; index < a.length; index++) if (a[index] !== b[index]) return false;
  return a.length === b.length;
}

/**
 * Records every input to a world's physics: the controls at each step, and any state that is set between two steps. So
 * it need not know what a command does, or when a stop or the clock interrupted it. It never changes the world.
 */
export class WorldRecorder implements WorldObserver {
  /** Resolves once it is all on the disk. */
  readonly ended: Promise<DraftState>;
  readonly #draft: DraftWriter;
  readonly #sources: WorldSources;
  #onEnd!: (draftState: Promise<DraftState>) => void;
  #world?: World;
  #views: Float64Array[] = [];
  /** qpos, qvel and act, as the last step left them. `#spring` is the spring at that time. */
  #lastState: Float64Array[] = [];
  #spring: { held?: object; target?: object } = {};
  #controls: Float64Array = new Float64Array();
  #lastWrittenQpos: Float64Array = new Float64Array();
  #rows: number[] = [];
  #count = 0;
  #timer?: NodeJS.Timeout;

  static async start(world: World, sources: WorldSources, draftState: DraftState): Promise<WorldRecorder> {
    const cameras = world.compiled.cameras.map(({ id }) => id);
    const { camera = cameras[0] } = draftState.about;
    if (!draftState.written && !cameras.includes(camera)) throw unknownName("camera", camera, cameras);
    const recorder = new WorldRecorder(new DraftWriter(draftState), sources);
    recorder.follow(world);
    if (!draftState.problem) return recorder;
    await recorder.ended;
    throw new ArmatureError("wrong_state", `The recording could not start. ${draftState.problem}`);
  }

  private constructor(draft: DraftWriter, sources: WorldSources) {
    this.#draft = draft;
    this.#sources = sources;
    this.ended = new Promise((resolve) => (this.#onEnd = resolve));
  }

  follow(world: World): void {
    this.#detach();
    this.#world = world;
    world.observer = this;
    this.#remember(world);
    try {
      packWorld(this.#draft, world, this.#sources);
    } catch (error) {
      this.#draft.state.problem ??= messageOf(error);
    }
    if (this.#draft.state.problem) this.end();
  }

  beforeStep(world: World): void {
    this.#noteEdit(world);
    this.#noteControls(world);
  }

  afterStep(world: World): void {
    for (const [index, part] of this.#parts(world).entries()) this.#lastState[index].set(part);
    this.#draft.state.time += world.timestep;
    if (++this.#count * world.timestep * SAMPLE_RATE_HZ >= 1) this.#flush();
    this.#flushSoon();
    if (this.#draft.state.problem) this.end();
  }

  wasReset(world: World, state: WorldState | undefined): void {
    this.#flush();
    this.#draft.add({ kind: "reset", state, qpos: packDoubles(world.data.qpos) });
    this.#remember(world);
  }

  command(name: string, payload: unknown): void {
    this.#draft.log(name, payload);
    this.#flushSoon();
  }

  failed(reason: string): void {
    this.#draft.log("failed", reason, "warning");
  }

  end(): void {
    const world = this.#world;
    if (!world) return;
    this.#detach();
    this.#draft.add({ kind: "end", digest: digestOf(world.data) });
    this.#onEnd(this.#draft.close());
  }

  #detach(): void {
    const world = this.#world;
    if (!world) return;
    clearTimeout(this.#timer);
    this.#timer = undefined;
    this.beforeStep(world);
    this.#flush();
    world.observer = undefined;
    this.#world = undefined;
  }

  /** A view goes empty when the engine's memory grows. */
  #parts(world: World): Float64Array[] {
    if (!this.#views[0].length) this.#views = stateArrays(world);
    return this.#views;
  }

  #remember(world: World): void {
    this.#views = stateArrays(world);
    this.#lastState = this.#views.map((part) => part.slice());
    this.#spring = { held: world.spring, target: world.spring?.target };
    this.#lastWrittenQpos = this.#lastState[0].slice();
    this.#controls = new Float64Array();
  }

  #noteControls({ controls }: World): void {
    if (same(controls, this.#controls)) return;
    this.#controls = controls.slice();
    this.#rows.push(this.#count, ...controls);
  }

  #noteEdit(world: World): void {
    const { spring, data } = world;
    const sameSpring = spring === this.#spring.held && spring?.target === this.#spring.target;
    if (sameSpring && this.#parts(world).every((part, index) => same(part, this.#lastState[index]))) return;
    this.#flush();
    const [qpos, qvel, act] = this.#parts(world).map(packDoubles);
    this.#draft.add({ kind: "edit", qpos, qvel, act, forces: packDoubles(data.xfrc_applied), spring });
    this.#remember(world);
  }

  #flushSoon(): void {
    this.#timer ??= setTimeout(() => {
      this.#timer = undefined;
      if (this.#world) this.#noteEdit(this.#world);
      this.#flush();
      if (this.#draft.state.problem) this.end();
    }, FLUSH_DELAY_MS);
  }

  #flush(): void {
    if (!this.#count && !this.#rows.length) return;
    const [positions] = this.#lastState;
    const qpos = same(positions, this.#lastWrittenQpos) ? undefined : packDoubles(positions);
    const controls = packDoubles(this.#rows);
    this.#draft.add({ kind: "steps", count: this.#count, controls, check: checksumOf(this.#lastState), qpos });
    this.#lastWrittenQpos.set(positions);
    [this.#count, this.#rows] = [0, []];
  }
}

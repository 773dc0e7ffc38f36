import { ArmatureError, invalid } from "../../platform/errors.ts";
import type { Limits } from "../../platform/limits.ts";
import type { Steps } from "../../robot/robot.ts";
import { decodeVector } from "../../robot/vector-layout.ts";
import { checkPictureSize } from "../../sim/arguments.ts";
import { runCommand } from "../../sim/skills/run-command.ts";
import { cameraNamed, rgbOf } from "../../sim/world/camera.ts";
import { vectorsOf, type WorldVectors } from "../../sim/world/vector-layout.ts";
import type { World } from "../../sim/world/world.ts";
import { PolicyClient } from "../policies/client.ts";
import type { PolicyObservation } from "../policies/codec.ts";
import type { TrialPolicy } from "./arguments.ts";
import type { TrialPhysics } from "./physics.ts";

/** How often `success` is judged while the policy runs, in simulated time. Each time takes a fresh isolate. */
const JUDGE_INTERVAL_S = 0.25;

export interface PolicyOutcome {
  /** Why the trial has failed, whatever `success` would say. */
  reason?: string;
  metrics: [name: string, value: number][];
}

/** Plays a policy in a world. The clock waits for each answer, so a slow server gives the same result as a fast one. */
export class PolicyPlayer {
  readonly #policy: TrialPolicy;
  readonly #limits: Limits;
  readonly #vectors: WorldVectors;
  readonly #cameras: string[];
  /** The last observation's. The next is drawn into the same memory. */
  readonly #pictures: PolicyObservation["pictures"] = Object.create(null);

  /** Throws if the policy cannot run in this world. */
  constructor(world: World, policy: TrialPolicy, limits: Limits) {
    this.#policy = policy;
    this.#limits = limits;
    checkPictureSize(policy, limits);
    this.#cameras = [...new Set(policy.cameras ?? world.compiled.cameras.map(({ id }) => id))];
    for (const camera of this.#cameras) cameraNamed(world, camera);
    this.#vectors = vectorsOf(world, policy.units);
    const { action } = this.#vectors.layout;
    if (!action.length) throw invalid("This world has no robot with actuators, so a policy has nothing to move.");
    // It refuses what is no joint's position.
    decodeVector(action, []);
  }

  /**
   * One trial, on a connection of its own. What is wrong with the server is thrown, since it says nothing of how good
   * the policy is.
   */
  async play(physics: TrialPhysics, succeeds: () => Promise<boolean>, signal: AbortSignal): Promise<PolicyOutcome> {
    const { server, fps, seconds, horizon, successSeconds, prompt } = this.#policy;
    const { world } = physics;
    const client = await PolicyClient.connect(server, signal, this.#limits);
    world.observer?.command("policy", { name: server.name, prompt });
    const [frames, framesPerJudging] = [Math.ceil(seconds * fps - 1e-6), Math.round(JUDGE_INTERVAL_S * fps)];
    let [frame, limitedFrames] = [0, 0];
    let rows: Float64Array[] = [];
    let succeededAt: number | undefined;
    let reason: string | undefined;
    try {
      while (frame < frames) {
        if (!rows.length) {
          const size = this.#vectors.layout.action.length;
          rows = (await client.infer(await this.#observe(physics), size, signal)).slice(0, horizon).reverse();
        }
        // As in a dataset, frame n is at the step nearest to n / fps.
        const until = Math.round(Math.min(seconds, ++frame / fps) / world.timestep);
        limitedFrames += +(await physics.perform(this.#act(world, rows.pop() as Float64Array, until - physics.steps)));
        if (successSeconds === undefined || frame % framesPerJudging) continue;
        succeededAt = (await succeeds()) ? (succeededAt ?? frame) : undefined;
        if (succeededAt !== undefined && frame - succeededAt >= successSeconds * fps) break;
      }
    } catch (error) {
      if (!(error instanceof ArmatureError) || !(error.details.notFinite || error.details.unstable)) throw error;
      reason = error.message;
    } finally {
      client.close();
    }
    return { reason, metrics: [["limited", limitedFrames / Math.max(1, frame)]] };
  }

  async #observe(physics: TrialPhysics): Promise<PolicyObservation> {
    const { width, height, prompt } = this.#policy;
    const pictures = this.#pictures;
    for (const camera of this.#cameras) {
      physics.countPicture({ width, height });
      const rgb = await rgbOf(physics.world, { camera, width, height, into: pictures[camera]?.rgb });
      pictures[camera] = { width, height, rgb };
    }
    return { state: this.#vectors.state(physics.world), pictures, prompt };
  }

  /** Returns whether the guard held any robot short of its target. */
  *#act(world: World, row: Float64Array, steps: number): Steps<boolean> {
    let limited = false;
    for (const [robotId, joints] of Object.entries(decodeVector(this.#vectors.layout.action, row))) {
      const result = yield* runCommand(world, { name: "stream", payload: { joints, robotId } }, this.#limits);
      limited ||= !!(result as { limited?: unknown }).limited;
    }
    for (let step = 0; step < steps; step++) yield;
    return limited;
  }
}

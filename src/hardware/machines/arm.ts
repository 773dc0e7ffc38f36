import { setTimeout as sleep } from "node:timers/promises";
import type { GrantLimits } from "../../platform/access/grants.ts";
import { ArmatureError } from "../../platform/errors.ts";
import { type Command, isCommand, isMotion, returnsJoints } from "../../robot/commands.ts";
import { armJointsOf, homePoseOf, type RobotDescription } from "../../robot/description.ts";
import type { Pose } from "../../robot/geometry/pose.ts";
import { rounded } from "../../robot/geometry/rounding.ts";
import { clamp, distance } from "../../robot/geometry/vector.ts";
import type { Kinematics } from "../../robot/kinematics/forward-kinematics.ts";
import { toolPose } from "../../robot/kinematics/forward-kinematics.ts";
import type { ArmProfile } from "../../robot/profile.ts";
import type { Query } from "../../robot/program-calls.ts";
import type { Evaluation } from "../../robot/program-runner.ts";
import type { Rehearsal } from "../../sim/twin/rehearse.ts";
import type { StateEstimate } from "../../sim/twin/state-estimate.ts";
import { capturePixels, checkCameraRequest, locateOnTable } from "../cameras/observe.ts";
import { TargetStream } from "../channels/target-stream.ts";
import { armCommandOf, type UnitCommand, unitResultOf } from "../channels/unit-command.ts";
import { envelopeOf } from "../guard/limits.ts";
import { type ArmEnvelope, checkMove } from "../guard/trajectory-check.ts";
import type { ArmStatus } from "../port-process/arm-loop.ts";
import { describeLimp } from "../port-process/servo-faults.ts";
import type { Twin } from "../twin/twin.ts";
import type { UnitConnection } from "../units/connection.ts";
import { describeUnit } from "../units/description.ts";
import type { Unit } from "../units/registry.ts";
import { armStreaming } from "./arm-streaming.ts";
import { checkGripper, openingPercent } from "./gripper-check.ts";
import type { Machine, Order, PreparedProgram, ProgramText, Reading, Streaming } from "./machine.ts";
import { JointPlanner, type Planner } from "./planner.ts";
import { type ProgramServices, prepareProgram, waitOf } from "./program.ts";

const HOLD_NOTE =
  "The arm holds its pose with its torque on, even after the channel closes, and its servos warm up. Use relax when you are done.";
/** A hobby servo arm cannot be more exact than this, so a smaller `tolerance` is raised to it. */
const MIN_TOLERANCE_M = 0.005;

type Outcome = ArmStatus & { blocked?: boolean };

/**
 * A real arm. Each motion is rehearsed on the twin from the measured pose, and the twin's setpoints are then played.
 */
export class ArmMachine implements Machine {
  readonly twin: Twin | undefined;
  readonly streaming: Streaming;
  readonly #unit: Unit & { profile: ArmProfile };
  readonly #description: RobotDescription;
  readonly #connection: UnitConnection;
  readonly #services: ProgramServices;
  readonly #planner: Planner;
  #kinematics?: Kinematics;
  /** The share of its speed that the servos' own caps were set for. */
  #armedSpeed = 1;

  constructor(
    unit: Unit & { profile: ArmProfile },
    connection: UnitConnection,
    twin: Twin | undefined,
    services: ProgramServices,
  ) {
    this.#unit = unit;
    this.#description = describeUnit(unit);
    this.#connection = connection;
    this.twin = twin;
    this.#services = services;
    this.#planner = twin ?? new JointPlanner(this.#description);
    this.streaming = armStreaming(unit, connection, twin, (limits) => this.#envelopeFor(limits));
  }

  async open(): Promise<void> {
    [this.#kinematics] = await Promise.all([this.twin?.kinematics({}), this.#connection.connect()]);
  }

  async read(): Promise<Reading> {
    const status = (await this.#connection.refresh())?.arm;
    if (!status) return { joints: {}, tool: null };
    const { faults, goals: _, ...rest } = status;
    return {
      ...rest,
      tool: this.#toolAt(status.joints) ?? null,
      faults: faults.length ? faults : undefined,
      note: status.limp ? describeLimp(status.limp) : status.torque ? HOLD_NOTE : undefined,
    };
  }

  get holds(): boolean {
    return !!this.#connection.status.arm?.torque;
  }

  async estimate(): Promise<StateEstimate> {
    return { state: this.twin?.state, joints: (await this.#connection.refresh())?.arm?.joints };
  }

  async arm(order: Order, maxSpeed: number): Promise<void> {
    await this.#connection.arm(order, maxSpeed);
    await this.#connection.refresh();
    this.#armedSpeed = maxSpeed;
  }

  async command(command: UnitCommand, order: Order, onStart: () => void): Promise<object> {
    if (!command.relax) {
      const motion = armCommandOf(command);
      const result = await this.#perform(motion, order, onStart);
      return { ...unitResultOf(motion, result), ...(!this.twin && { rehearsed: false }) };
    }
    if (command.relax === true)
      await this.#perform({ name: "move_joints", payload: { joints: this.#restingPose() } }, order, onStart);
    else onStart();
    await this.#connection.rpc.call("relax", { askedAt: order.askedAt });
    return { warning: "Torque is off. The arm is limp, and falls if it is not supported." };
  }

  async prepare(source: ProgramText, order: Order): Promise<PreparedProgram> {
    const estimate = { state: this.twin?.state, joints: (await this.#status()).joints };
    const plan = (from: StateEstimate, call: Command): Promise<Rehearsal> =>
      this.#plan(from, call, this.#envelopeFor(order.grant.limits));
    const stream = new TargetStream(this.streaming);
    return prepareProgram(this.#services, source, order, {
      planner: this.#planner,
      streaming: this.streaming,
      estimate,
      plan,
      forTwin: (query) => this.#forTwin(query),
      serve: (running) => this.#serverFor(running, stream),
      finish: () => stream.end(),
    });
  }

  halt(cause: ArmatureError): Promise<void> {
    return this.#connection.halt(cause);
  }

  close(): Promise<void> {
    this.twin?.close();
    return this.#connection.close();
  }

  async #status(): Promise<ArmStatus> {
    return (await this.#connection.rpc.call("status", undefined)).arm as ArmStatus;
  }

  #toolAt(joints: Record<string, number>): Pose | undefined {
    const pose = this.#kinematics && toolPose(this.#kinematics)(joints);
    return pose && { position: rounded(pose.position, 5), quat: rounded(pose.quat, 5) };
  }

  #envelopeFor(limits: GrantLimits): ArmEnvelope {
    return { ...envelopeOf(this.#unit, limits), speedCap: this.#armedSpeed };
  }

  #restingPose(): Record<string, number> {
    const { joints } = envelopeOf(this.#unit, {});
    const pose = armJointsOf(this.#description).map(({ name, rest }) => {
      if (rest === undefined)
        throw new ArmatureError(
          "wrong_state",
          `The device's profile gives ${name} no rest, so the arm cannot be parked. Have someone hold it, and use relax: "now".`,
        );
      return [name, clamp(rest, joints[name].lower, joints[name].upper)];
    });
    return Object.fromEntries(pose);
  }

  async #plan(estimate: StateEstimate, given: Command, envelope: ArmEnvelope): Promise<Rehearsal> {
    const call: Command =
      given.name === "home"
        ? {
            name: "move_joints",
            payload: { ...given.payload, joints: homePoseOf(this.#description) },
          }
        : given;
    // A program's robotId is dropped: the twin has its own id for the arm, and may hold other robots that are not real.
    const rehearsal = await this.#planner.plan(
      estimate,
      { ...call, payload: { ...call.payload, robotId: undefined } } as Command,
      envelope,
    );
    for (const { segment } of rehearsal.segments)
      if (segment.kind === "move") checkMove(segment, envelope, this.#kinematics);
    return rehearsal;
  }

  async #perform(call: Command, order: Order, onStart?: () => void): Promise<unknown> {
    const { askedAt, signal } = order;
    const envelope = this.#envelopeFor(order.grant.limits);
    let status: Outcome = await this.#status();
    const { segments, result } = await this.#plan({ state: this.twin?.state, joints: status.joints }, call, envelope);
    signal.throwIfAborted();
    onStart?.();
    for (const { segment, state, holding } of segments) {
      signal.throwIfAborted();
      const before = status;
      status = await this.#connection.rpc.call("play", { askedAt, segment, envelope, kinematics: this.#kinematics });
      checkGripper(call, { segment, holding }, before, status);
      // The twin must not record a grasp that the real jaws do not have.
      if (state && (!holding || status.gripper?.holding)) this.twin?.updateState(state);
    }
    return this.#measuredResult(call, result as Record<string, unknown>, status);
  }

  /** The twin's expected result, with measured values substituted wherever there are any. */
  #measuredResult(command: Command, expected: Record<string, unknown>, status: Outcome): unknown {
    const { name, payload } = command;
    const { joints, gripper, blocked } = status;
    const { simTime: _, ...rest } = expected;
    if (returnsJoints(command)) return joints;
    if (name === "grip")
      return {
        gripper: gripper?.opening,
        holding: gripper?.holding ? (expected.holding ?? "something") : null,
        blocked: blocked ? `blocked at ${openingPercent(status)}` : undefined,
      };
    const tool = this.#toolAt(joints);
    const placesTool = (name === "move_line" || name === "ik") && isMotion(command) && !payload.frame;
    if (!placesTool || !tool) return rest;
    const error = rounded<number>(distance(tool.position, payload.target), 5);
    if (error <= Math.max(MIN_TOLERANCE_M, ("tolerance" in payload && payload.tolerance) || 0))
      return { ...tool, error, joints };
    throw new ArmatureError(
      "device_fault",
      `The tool stopped at [${tool.position.join(", ")}], ${Math.round(1000 * error)} mm from its target. Check that nothing is in its way, and lighten its load.`,
      { position: tool.position, error },
    );
  }

  /** A twin has its own camera, whatever the unit's is called. */
  #forTwin(query: Query): Query {
    if (query.name !== "world.observe" && query.name !== "world.locate") return query;
    if (query.payload.camera !== "twin") checkCameraRequest(this.#unit, query.payload);
    return { ...query, payload: { ...query.payload, camera: undefined } } as Query;
  }

  #serverFor(order: Order, stream: TargetStream): Evaluation["serve"] {
    const startedAt = performance.now();
    return async (call, ended) => {
      const { name, payload } = call;
      if (name === "world.time") return (performance.now() - startedAt) / 1000;
      if (name === "world.seed") return 0;
      if (name === "world.observe" && payload.camera !== "twin")
        return capturePixels(this.#services, this.#unit, payload);
      if (name === "world.locate" && payload.camera !== "twin") return locateOnTable(this.#unit, payload);
      if (!isCommand(call))
        return this.#planner.answer(
          { state: this.twin?.state, joints: (await this.#status()).joints },
          this.#forTwin(call),
        );
      const wait = waitOf(call, this.#services.limits);
      if (wait !== undefined)
        return sleep(1000 * wait, undefined, { signal: ended }).catch(() => ended.throwIfAborted());
      if (call.name === "stream") {
        const { robotId: _, ...request } = call.payload;
        const { joints, limited } = await stream.send(request, (work) => work(order));
        return { joints, limited };
      }
      if (isMotion(call)) await stream.end();
      return this.#perform(call, { ...order, signal: ended });
    };
  }
}

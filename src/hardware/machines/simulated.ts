import type { Principal } from "../../platform/access/principals.ts";
import { ArmatureError, unknownName } from "../../platform/errors.ts";
import { type ProgramCall, programNameOf } from "../../robot/program-calls.ts";
import type { Embodiment, Embodiments } from "../../sim/host/embodiments.ts";
import type { LoadedWorld } from "../../sim/host/loaded-world.ts";
import { armCommandOf, type UnitCommand, unitResultOf } from "../channels/unit-command.ts";
import { Twin } from "../twin/twin.ts";
import type { Machine, Order, PreparedProgram, ProgramText, Reading, Streaming } from "./machine.ts";
import { type ProgramServices, prepareProgram } from "./program.ts";
import { simulatedStreaming } from "./simulated-streaming.ts";

/** A robot in a running world. Its twin is a copy of that world. */
export class SimulatedMachine implements Machine {
  readonly streaming: Streaming;
  readonly #services: ProgramServices & { embodiments: Embodiments };
  readonly #owner: Principal;
  readonly #embodimentId: string;
  readonly #robotId: string;

  constructor(
    services: ProgramServices & { embodiments: Embodiments },
    owner: Principal,
    embodimentId: string,
    robotId: string,
  ) {
    this.#services = services;
    this.#owner = owner;
    this.#embodimentId = embodimentId;
    this.#robotId = robotId;
    this.streaming = simulatedStreaming(robotId, (work) => this.#use(work));
  }

  async open(): Promise<void> {
    await this.read();
  }

  async read(): Promise<Reading> {
    const { robots, simTime } = await this.#use((world) =>
      world.call("describe", { embodimentId: this.#embodimentId }),
    );
    const robot = robots.find(({ id }) => id === this.#robotId);
    if (!robot)
      throw unknownName(
        "robot",
        this.#robotId,
        robots.map(({ id }) => id),
      );
    const { position, quat } = robot.tool;
    return {
      joints: robot.joints,
      tool: { position, quat },
      gripper: robot.gripper === undefined ? undefined : { opening: robot.gripper },
      simTime,
    };
  }

  async arm(): Promise<void> {}

  async command(command: UnitCommand, { signal }: Order, onStart: () => void): Promise<object> {
    // Its servos cannot be turned off, so it only parks.
    const call = command.relax === "now" ? undefined : armCommandOf(command);
    onStart();
    return call ? unitResultOf(call, await this.#call(call, signal)) : {};
  }

  async prepare(source: ProgramText, order: Order): Promise<PreparedProgram> {
    const { embodiments } = this.#services;
    const { group, definition, state } = await this.#use(async (world) => ({
      group: world.group,
      ...(await world.call("snapshot", {})),
    }));
    const twin = new Twin(definition, (copy) => embodiments.openIn(group, copy));
    return prepareProgram(this.#services, source, order, {
      planner: twin,
      streaming: this.streaming,
      principal: this.#owner.id,
      estimate: { robotId: this.#robotId, state },
      plan: (estimate, call) => twin.plan(estimate, this.#forRobot(call), { maxSpeed: 1 }),
      serve: () => (call, ended) => this.#call(call, ended),
      dispose: () => twin.close(),
    });
  }

  async halt(): Promise<void> {
    const action = { name: "stop", payload: { robotId: this.#robotId } } as const;
    // If its world or robot is gone, there is nothing to stop.
    await this.#use((world) => world.call("act", { action })).catch(() => {});
  }

  close(): Promise<void> {
    return this.halt();
  }

  #forRobot<Call extends ProgramCall>(call: Call): Call {
    const { robotId = this.#robotId } = call.payload as { robotId?: string };
    if (robotId !== this.#robotId)
      throw new ArmatureError("forbidden", `This channel drives ${this.#robotId}, and no other robot.`);
    return programNameOf(call).startsWith("robot.") ? { ...call, payload: { ...call.payload, robotId } } : call;
  }

  #call(call: ProgramCall, signal: AbortSignal): Promise<unknown> {
    return this.#use((world) => world.call("program", { call: this.#forRobot(call) }, signal));
  }

  async #use<Result>(work: (world: LoadedWorld) => Promise<Result>): Promise<Result> {
    const { embodiments } = this.#services;
    const embodiment: Embodiment = embodiments.find(
      { caller: this.#owner, memory: { worlds: [] } },
      { embodimentId: this.#embodimentId },
    );
    return embodiments.use(embodiment, work);
  }
}

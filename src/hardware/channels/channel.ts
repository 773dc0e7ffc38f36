import type { Gate } from "../../platform/access/gate.ts";
import type { Grant, GrantLimits, Permission, UnitVerb } from "../../platform/access/grants.ts";
import type { Principal } from "../../platform/access/principals.ts";
import { monotonic } from "../../platform/clock.ts";
import { ArmatureError, type ErrorBody, messageOf, toArmatureError } from "../../platform/errors.ts";
import { newId } from "../../platform/ids.ts";
import { Mutex } from "../../platform/mutex.ts";
import type { Vec3 } from "../../robot/geometry/vector.ts";
import type { StreamReading, StreamRequest } from "../../robot/streaming/messages.ts";
import { grantEndedError, stoppedBecause, voidedByStop } from "../guard/guard.ts";
import { DEFAULT_SPEED_SHARE, emptyRangeIn, isTighter, motionLimits } from "../guard/limits.ts";
import type {
  Machine,
  Order,
  PreparedProgram,
  ProgramSource,
  RehearsalReport,
  Streaming,
} from "../machines/machine.ts";
import { ChannelEvents } from "./events.ts";
import { nextState, type State } from "./lifecycle.ts";
import { TargetStream } from "./target-stream.ts";
import type { UnitCommand } from "./unit-command.ts";

const MAX_KEPT_ANSWERS = 10_000;
const MAX_WAITING = 64;
const RELAXED = "The unit was relaxed, and is no longer armed.";

export interface Run {
  id: string;
  status: "running" | "done" | "stopped" | "failed";
  progress: number;
  value?: unknown;
  logs?: string[];
  error?: ErrorBody;
}

/** A program that has been rehearsed, and is about to make its first motion. */
export interface StartedRun {
  id: string;
  channel: Channel;
  /** The SHA-256 of its text. */
  program: string;
  source: ProgramSource;
  /** Never rejects. After a stop, it resolves only once the stop has been sent. */
  ended: Promise<Run>;
}

/** `askedAt` is when the tool call reached the host, on the monotonic clock. */
export interface Request {
  askedAt: number;
}

export interface ChannelOwnership {
  /** The unit's id in list_units. */
  unit: string;
  holder: Principal;
  /** The target of the grants that it runs under. */
  target: Permission["on"];
  /** The relay that opened it, whose exit closes it. */
  client?: string;
}

/** A notice for everyone who may read the unit, whether or not they watch its channel. */
export interface ChannelNotice {
  type: "armed" | "stopped" | "fault" | "program_done";
  text: string;
}

/** What a channel needs of the host. */
export interface ChannelContext {
  gate: Gate;
  /** The holder's grants on the unit, as they are now. */
  grants(): Grant[];
  notify(notice: ChannelNotice): void;
  onRun(run: StartedRun): void;
  /** Called whenever the active grants change, with the ids of those whose end must stop the unit. */
  onGrants(ids: string[]): void;
}

/** An order that is still queued. Its grant is looked up when it reaches the front. */
type PendingOrder = Omit<Order, "grant"> & { verb: UnitVerb };

function leaseEndedError(seconds: number): ArmatureError {
  const message = `Disarmed after ${seconds} s without a command. Call arm for a new lease.`;
  return new ArmatureError("wrong_state", message, { stop: true });
}

/** One principal's exclusive use of one unit. Everything that moves the unit is queued here, and runs one at a time. */
export class Channel {
  readonly id = newId("chan");
  readonly events = new ChannelEvents();
  /** Called as each command, or each motion of a program, is sent. They must return at once. */
  readonly motionListeners = new Set<(name: string, details: object) => void>();
  readonly ownership: ChannelOwnership;
  machine!: Machine;
  /** Where the tool went in the last rehearsal of a program. */
  path?: Vec3[];
  #state: State = "open";
  readonly #context: ChannelContext;
  /** Aborted at the next stop, which cancels everything requested before it. */
  #epoch = new AbortController();
  #stoppedAt = -Infinity;
  #lastFault?: string;
  readonly #mutex = new Mutex();
  #waiting = 0;
  /** The motions that have been asked for and have not ended. After one fails, those behind it are dropped. */
  #queue = { length: 0, failures: 0 };
  /** `endsAt` is on the monotonic clock. */
  #lease = { seconds: 0, endsAt: 0 };
  /** The grants under which the unit is armed, and under which its present motion runs. */
  #activeGrants: { arm?: Grant; motion?: Grant } = {};
  #program?: { run: Run; prepared?: PreparedProgram };
  #stream?: TargetStream;
  readonly #answers = new Map<string, Promise<object>>();

  constructor(ownership: ChannelOwnership, context: ChannelContext) {
    this.ownership = ownership;
    this.#context = context;
  }

  get state(): State {
    return this.#state;
  }

  get expiresAt(): string | undefined {
    return this.#isLive ? new Date(Date.now() + this.#lease.endsAt - monotonic()).toISOString() : undefined;
  }

  /** Aborts, with the cause, at the next stop or fault. */
  get stopSignal(): AbortSignal {
    return this.#epoch.signal;
  }

  get streaming(): Streaming {
    if (this.machine.streaming) return this.machine.streaming;
    throw new ArmatureError("invalid_argument", "This unit is a G-code machine, and takes no stream. Give it gcode.");
  }

  /** The tightest of all the holder's grants on the unit. */
  get limits(): GrantLimits {
    return motionLimits(this.#context.grants());
  }

  get run(): Run | undefined {
    const { run, prepared } = this.#program ?? {};
    return run && { ...run, progress: +(prepared?.progress() ?? run.progress).toFixed(3) };
  }

  /** A repeated `requestId` gets the first answer, and moves nothing. */
  once<Answer extends object>(requestId: string | undefined, work: () => Promise<Answer>): Promise<Answer> {
    if (requestId === undefined) return work();
    const answer = (this.#answers.get(requestId) as Promise<Answer> | undefined) ?? work();
    if (this.#answers.set(requestId, answer).size > MAX_KEPT_ANSWERS)
      this.#answers.delete(this.#answers.keys().next().value as string);
    return answer;
  }

  async arm(request: Request, seconds: number): Promise<void> {
    nextState(this.#state, "arm");
    const pending = this.#orderFor(request, "arm");
    const lease = ({ signal, grant }: Order): void => {
      signal.throwIfAborted();
      this.#setActiveGrants({ ...this.#activeGrants, arm: grant });
      this.#lease.seconds = seconds;
      this.#renewLease();
      this.#setState(nextState(this.#state, "arm"));
    };
    if (this.#isLive) return lease(this.#authorize(pending));
    await this.#enqueue(pending, async (order) => {
      await this.machine.arm(order, order.grant.limits.maxSpeed ?? DEFAULT_SPEED_SHARE);
      // The stop may have overtaken the arming on its way to the machine.
      if (order.signal.aborted) await this.machine.halt(order.signal.reason);
      lease(order);
      this.#context.notify({ type: "armed", text: `Armed by ${this.ownership.holder.name}.` });
    });
  }

  /** `started` resolves when the command has been checked and begins, or at once if it is queued behind others. */
  command(request: Request, command: UnitCommand, faulty: boolean): { started: Promise<void>; done: Promise<object> } {
    const pending = this.#orderFor(request, command.relax === "now" ? "drop" : "command");
    // A faulty arm cannot be armed, and going limp may be what it needs.
    if (command.relax === "now" && faulty && this.#state === "open")
      return { started: Promise.resolve(), done: this.#send(command, this.#authorize(pending), () => {}) };
    if (this.#state !== "running" || this.#program?.prepared) nextState(this.#state, "start");
    void this.endStream(request);
    let onStart = (): void => {};
    const started = this.#waiting ? Promise.resolve() : new Promise<void>((resolve) => (onStart = resolve));
    const done = this.#move(pending, async (order) => {
      const result = await this.#send(command, order, onStart);
      if (command.relax) this.#endMotion(new ArmatureError("wrong_state", RELAXED, { stop: true }));
      return result;
    });
    done.catch((error) => this.events.add("refused", { error: toArmatureError(error).toBody() }));
    return { started, done };
  }

  /** Sets the newest targets. The unit is `running` from the first until it holds still again. */
  stream(request: Request, targets: StreamRequest): Promise<StreamReading> {
    this.#orderFor(request, "command");
    this.#stream ??= new TargetStream(this.streaming);
    return this.#stream.send(targets, (work) => {
      nextState(this.#state, "start");
      return this.#move(this.#orderFor(request, "command"), work);
    });
  }

  /** Brakes a stream, so that something else can start. It does nothing for a request that a stop has voided. */
  async endStream({ askedAt }: Request): Promise<void> {
    if (askedAt > this.#stoppedAt) await this.#stream?.end();
  }

  async rehearse(
    request: Request,
    source: ProgramSource,
    signal: AbortSignal,
  ): Promise<{ rehearsal: RehearsalReport; jpeg?: Uint8Array }> {
    nextState(this.#state === "open" ? "armed" : this.#state, "start");
    return this.#enqueue(this.#orderFor(request, "run"), async (order) => {
      const prepared = await this.#prepare(source, {
        ...order,
        signal: AbortSignal.any([order.signal, signal]),
      });
      this.path = prepared.path;
      return { rehearsal: prepared.rehearsal, jpeg: await prepared.picture().finally(prepared.dispose) };
    });
  }

  /** Resolves once the program has been rehearsed, and begins. */
  start(request: Request, source: ProgramSource): Promise<{ runId: string; rehearsal: RehearsalReport }> {
    nextState(this.#state, "start");
    const pending = this.#orderFor(request, "run");
    return new Promise((resolve, reject) => {
      const work = async (order: Order): Promise<void> => {
        const prepared = await this.#prepare(source, order);
        const run: Run = { id: newId("run"), status: "running", progress: 0 };
        let onEnd = (_: Run): void => {};
        const ended = new Promise<Run>((resolve) => (onEnd = resolve));
        try {
          order.signal.throwIfAborted();
          this.#program = { run, prepared };
          this.path = prepared.path;
          this.#context.onRun({ id: run.id, channel: this, program: prepared.program, source, ended });
          resolve({ runId: run.id, rehearsal: prepared.rehearsal });
          Object.assign(run, await prepared.run(order), { status: "done", progress: 1 });
        } catch (thrown) {
          // The program's process may have died in the middle of a motion.
          if (!order.signal.aborted && toArmatureError(thrown).details.lost) void this.stop(toArmatureError(thrown));
          const error = order.signal.aborted ? toArmatureError(order.signal.reason) : toArmatureError(thrown);
          Object.assign(run, {
            status: error.details.stop ? "stopped" : "failed",
            progress: prepared.progress(),
            error: error.toBody(),
          });
          throw error;
        } finally {
          onEnd(run);
          prepared.dispose();
          if (this.#program?.run === run) {
            this.#program = { run };
            this.events.add("run", { runId: run.id, status: run.status, error: run.error });
            const ending = run.error ? `${run.status}. ${run.error.message}` : "is done.";
            this.#context.notify({ type: "program_done", text: `The program ${run.id} ${ending}` });
          }
        }
      };
      this.#move(pending, work).catch(reject);
    });
  }

  /** Queues a change to the twin, which must not happen during a motion. */
  whenStill<Result>(request: Request, work: () => Promise<Result>): Promise<Result> {
    nextState(this.#state === "open" || this.#state === "disconnected" ? "armed" : this.#state, "start");
    return this.#enqueue(this.#orderFor(request, "run"), work);
  }

  /** Sends the stop first. Resolves to undefined once the machine is at rest, or to why that could not be confirmed. */
  stop(cause: ArmatureError): Promise<string | undefined> {
    const halted = this.machine.halt(cause);
    this.#endMotion(cause);
    return halted.then(() => undefined, messageOf);
  }

  /** Records a stop or a fault that came from the machine or its process. */
  stopped(cause: ArmatureError): void {
    // A disconnection is noticed in several places, but is reported once.
    if (this.#state === "disconnected" && cause.message === this.#lastFault) return;
    if (cause.code === "device_fault" || this.#isLive) this.#endMotion(cause);
  }

  async close(cause: ArmatureError): Promise<void> {
    if (this.#state === "closed") return;
    const stopped = this.stop(cause);
    this.#setState(nextState(this.#state, "close"));
    // Otherwise an `arm` that is under way could connect again after the close.
    await Promise.all([stopped, this.#mutex.drain()]);
    await this.machine.close();
  }

  /**
   * Stops the unit if a grant or the lease has ended. Called many times a second with the holder's grants on the unit.
   */
  supervise(grants: Grant[]): void {
    const { motion } = this.#activeGrants;
    const ended = Object.values(this.#activeGrants).find((grant) => grant && !grants.some(({ id }) => id === grant.id));
    if (ended) void this.stop(grantEndedError(ended.id));
    else if (motion && isTighter(motionLimits(grants), motion.limits))
      void this.stop(stoppedBecause("a new grant has tighter limits"));
    else if (this.#state === "running") this.#renewLease();
    else if (this.#state === "armed" && monotonic() > this.#lease.endsAt)
      void this.stop(leaseEndedError(this.#lease.seconds));
  }

  get #isLive(): boolean {
    return this.#state === "armed" || this.#state === "running";
  }

  #prepare(source: ProgramSource, order: Order): Promise<PreparedProgram> {
    return "prepare" in source ? source.prepare(order) : this.machine.prepare(source, order);
  }

  #send(command: UnitCommand, order: Order, onStart: () => void): Promise<object> {
    for (const listener of this.motionListeners) listener("send_command", command);
    return this.machine.command(command, order, onStart);
  }

  #orderFor({ askedAt }: Request, verb: UnitVerb): PendingOrder {
    if (askedAt <= this.#stoppedAt) throw voidedByStop();
    const { holder: caller, target, unit } = this.ownership;
    const { signal } = this.#epoch;
    const need = { on: target, verb } as Permission;
    const pass: Order["pass"] = (tool, details, send) =>
      this.#context.gate.pass({ caller, tool, input: { unit, ...details }, need, kind: "change" }, () => {
        signal.throwIfAborted();
        for (const listener of this.motionListeners) listener(tool, details);
        return send();
      });
    const sumUp: Order["sumUp"] = (what, totals) => {
      this.events.add(what, totals);
      this.#context.gate.note({ type: "summary", principal: caller.name, unit, of: what, ...totals });
    };
    return { askedAt, signal, pass, sumUp, verb };
  }

  /** The order runs under the newest grant that has its verb, and within the limits of all of them. */
  #authorize(pending: PendingOrder): Order {
    const { holder, target } = this.ownership;
    const allowing = this.#context.gate.check(holder, { on: target, verb: pending.verb } as Permission);
    const { limits } = this;
    const blocked = pending.verb !== "drop" && emptyRangeIn(limits);
    if (blocked)
      throw new ArmatureError(
        "forbidden",
        `The limits of your grants on ${target} do not overlap, and leave ${blocked} no room. Nothing moved. Ask the owner to revoke one.`,
      );
    return { ...pending, grant: { ...allowing[allowing.length - 1], limits } };
  }

  #enqueue<Result>(pending: PendingOrder, work: (order: Order) => Promise<Result>): Promise<Result> {
    if (this.#waiting >= MAX_WAITING)
      throw new ArmatureError("limit", `${MAX_WAITING} commands are waiting. Let them finish, or call stop.`);
    this.#waiting++;
    const { signal } = pending;
    return this.#mutex.run(async () => {
      try {
        if (signal.aborted) throw voidedByStop();
        // Authorised only now, since its grant may have ended while it was queued.
        return await work(this.#authorize(pending));
      } catch (error) {
        throw signal.aborted && !toArmatureError(error).details.stop ? signal.reason : error;
      } finally {
        this.#waiting--;
      }
    });
  }

  /** The unit is `running` for as long as a motion is in its queue. */
  #move<Result>(pending: PendingOrder, work: (order: Order) => Promise<Result>): Promise<Result> {
    const queue = this.#queue;
    const { failures } = queue;
    const moved = this.#enqueue(pending, async (order) => {
      if (queue.failures > failures)
        throw new ArmatureError(
          "wrong_state",
          "A command ahead of this one failed, so this one was dropped. read_channel gives the cause.",
        );
      this.#setActiveGrants({ ...this.#activeGrants, motion: order.grant });
      try {
        return await work(order);
      } catch (error) {
        queue.failures++;
        throw error;
      } finally {
        if (!order.signal.aborted) this.#setActiveGrants({ arm: this.#activeGrants.arm });
      }
    });
    queue.length++;
    if (this.#state !== "running") this.#setState(nextState(this.#state, "start"));
    return moved.finally(() => {
      if (--queue.length > 0 || pending.signal.aborted || this.#state !== "running") return;
      this.#renewLease();
      this.#setState(nextState(this.#state, "end"));
    });
  }

  #setActiveGrants(grants: { arm?: Grant; motion?: Grant }): void {
    this.#activeGrants = grants;
    this.#context.onGrants(Object.values(grants).flatMap((grant) => grant?.id ?? []));
  }

  #renewLease(): void {
    this.#lease.endsAt = monotonic() + 1000 * this.#lease.seconds;
  }

  #endMotion(cause: ArmatureError): void {
    const isFault = cause.code === "device_fault";
    const wasLive = this.#isLive;
    this.#stoppedAt = monotonic();
    this.#epoch.abort(cause);
    this.#epoch = new AbortController();
    this.#queue = { length: 0, failures: 0 };
    this.#setActiveGrants({});
    if (isFault || wasLive) {
      this.#lastFault = cause.message;
      this.events.add(isFault ? "fault" : "stop", { ...cause.details, stop: undefined, message: cause.message });
      this.#context.gate.note({
        type: isFault ? "fault" : "stopped",
        principal: this.ownership.holder.name,
        unit: this.ownership.unit,
        message: cause.message,
      });
      this.#context.notify({ type: isFault ? "fault" : "stopped", text: cause.message });
    }
    this.#setState(nextState(this.#state, cause.details.fault === "disconnected" ? "lose" : "stop"));
  }

  #setState(state: State): void {
    if (state === this.#state) return;
    this.#state = state;
    this.events.add("state", { state });
  }
}

import { setTimeout as sleep } from "node:timers/promises";
import { z } from "zod";
import type { Gate } from "../platform/access/gate.ts";
import { grantedFile } from "../platform/access/granted-files.ts";
import type { Permission, UnitVerb } from "../platform/access/grants.ts";
import type { Journal } from "../platform/access/journal.ts";
import type { Principal } from "../platform/access/principals.ts";
import { type Call, toolsOf } from "../platform/access/tool.ts";
import { ArmatureError } from "../platform/errors.ts";
import { validate } from "../platform/parse.ts";
import { programParams, programPath, programText, readProgram } from "../platform/project/program-source.ts";
import { OVER_LIMIT, waitSeconds } from "../platform/schemas.ts";
import { type PolicyArguments, policyArguments } from "../robot/policy-arguments.ts";
import type { WorldSources } from "../sim/model/compose.ts";
import type { Channel } from "./channels/channel.ts";
import { simulatedParts } from "./channels/channels.ts";
import { STATES } from "./channels/lifecycle.ts";
import { unitCommand } from "./channels/unit-command.ts";
import { stoppedBecause } from "./guard/guard.ts";
import type { ProgramSource } from "./machines/machine.ts";
import { checkLatch, isLatched } from "./stop/latch.ts";
import { type StopServices, stop } from "./stop/stop-all.ts";
import { seenObject } from "./twin/twin.ts";
import { drivableUnits } from "./units/registry.ts";

export interface ControlServices extends StopServices {
  home: string;
  gate: Gate;
  journal: Journal;
  sources: WorldSources;
  policySource(channel: Channel, policy: PolicyArguments): ProgramSource;
  recordings: {
    during<Started>(call: Call, channel: Channel, start: () => Promise<Started>): Promise<Started>;
  };
}

const tool = toolsOf<ControlServices>("control", ["host"]);

const channel = z.string().describe("From open_channel.");
const requestId = z
  .string()
  .max(200)
  .optional()
  .describe("Any text. A repeat of it gets the first answer, and moves nothing.");
const state = z.enum(STATES);
const reading = { joints: z.record(z.string(), z.number().nullable()), tool: z.looseObject({}).nullable() };
const lenientName = z.string().optional().catch(undefined);

/**
 * For a tool that takes a channel: a grant on any unit makes it visible, and a call needs the verb on that channel's
 * unit.
 */
function onChannel(verb: UnitVerb) {
  const needsFor = ({ channel }: { channel: string }, { channels }: ControlServices, caller: Principal): Permission =>
    ({ on: channels.find(caller, channel).ownership.target, verb }) as Permission;
  return { needs: { on: "unit:*", verb } as const, needsFor };
}

/** Cancelling a call stops what it set moving. */
async function stoppingOnCancel<Result>(held: Channel, { signal }: Call, work: () => Promise<Result>): Promise<Result> {
  const cancel = (): void => void held.stop(stoppedBecause("the call was cancelled"));
  signal.throwIfAborted();
  signal.addEventListener("abort", cancel);
  return work().finally(() => signal.removeEventListener("abort", cancel));
}

function sourceOf(
  input: { code?: string; gcode?: string; path?: string; policy?: PolicyArguments; params: object },
  held: Channel,
  { gate, sources, policySource }: ControlServices,
  { caller }: Call,
): ProgramSource {
  const { code, gcode, path, policy, params } = input;
  if ([code, gcode, path, policy].filter((given) => given !== undefined).length !== 1)
    throw new ArmatureError("invalid_argument", "Give exactly one of code, gcode, path and policy.");
  if (policy) return policySource(held, policy);
  if (gcode !== undefined) return { gcode, params };
  const file = path === undefined ? undefined : grantedFile(sources.project, path, (need) => gate.check(caller, need));
  if (file && held.machine.streamsFiles) return { file: file.absolute, params, path: file.path };
  return { code: readProgram(input, sources.limits, () => file?.absolute as string), params, path: file?.path };
}

export const controlTools = [
  tool({
    name: "list_units",
    description:
      "Lists the machines that can be driven through a channel: the real ones that the owner has registered, and the robots in your running worlds. To drive one: open_channel, arm, then send_command or run_program, and stop.",
    input: z.strictObject({}),
    output: z.object({
      units: z.array(z.looseObject({ id: z.string(), device: z.string(), kind: z.enum(["real", "sim"]), state })),
      ownerStop: z.boolean().optional().describe("The owner has stopped every real unit."),
    }),
    effect: "reads",
    needs: "nothing",
    async handler(_, { store, channels, embodiments, home }, { caller }) {
      const channelOf = (id: string) => {
        const open = channels.of(id);
        return {
          state: open?.state ?? "closed",
          ...(caller && open && { channel: open.id, holder: open.ownership.holder.name }),
        };
      };
      const real = drivableUnits(store).map(({ name, profile, emulatorPid, twin, cameras }) => ({
        id: name,
        device: profile.id,
        kind: "real" as const,
        ...channelOf(name),
        emulated: emulatorPid ? true : undefined,
        twin: !!twin,
        camera: !!cameras?.length,
        cameras: cameras?.map((camera) => camera.name),
      }));
      const simulated = (caller ? embodiments.list(caller) : [])
        .filter(({ status }) => status !== "lost")
        .map(async (embodiment) => {
          const robots = await embodiments.use(embodiment, (world) => world.call("controls", {})).catch(() => []);
          return robots
            .map(({ id, device = "model" }) => ({
              id: `${embodiment.embodimentId}/${id}`,
              device,
              kind: "sim" as const,
            }))
            .map((unit) => ({ ...unit, ...channelOf(unit.id) }));
        });
      return { units: [...real, ...(await Promise.all(simulated)).flat()], ownerStop: isLatched(home) || undefined };
    },
  }),
  tool({
    name: "open_channel",
    description:
      'Takes hold of a unit, and reads its state. Nothing moves, and no torque comes on, until arm. A unit has one holder at a time. objects are those that its twin was told of earlier. Example: {"unit": "left_arm"}.',
    input: z.strictObject({ unit: z.string().describe("An id from list_units.") }),
    output: z.looseObject({ channel: z.string(), state, ...reading }),
    effect: "changes",
    needs: { on: "unit:*", verb: "open" },
    needsFor: ({ unit }, { channels }, caller) => channels.permission(caller, unit, "open"),
    async handler({ unit }, { channels }, call) {
      const opened = await channels.open(call, unit);
      const objects = opened.machine.twin?.addedObjects;
      return {
        channel: opened.id,
        ...(await opened.machine.read()),
        ...(objects?.length && { objects }),
        state: opened.state,
      };
    },
  }),
  tool({
    name: "arm",
    description:
      "Lets the unit move. A real arm's torque comes on where it stands. It stays armed while it works and for ttl seconds after; then, or after any stop or fault, it holds until you arm it again.",
    input: z.strictObject({
      channel,
      ttl: z.number().positive().max(3600, OVER_LIMIT).default(60).describe("Seconds that it may be idle."),
    }),
    output: z.object({ state, expiresAt: z.string().optional() }),
    effect: "moves",
    ...onChannel("arm"),
    async handler({ channel, ttl }, { channels, home, journal }, call) {
      const held = channels.heldBy(call.caller, channel);
      const { unit } = held.ownership;
      if (!simulatedParts(unit)) {
        checkLatch(home);
        journal.checkNotTruncated();
      }
      await stoppingOnCancel(held, call, () => held.arm(call, ttl));
      return { state: held.state, expiresAt: held.expiresAt };
    },
  }),
  tool({
    name: "send_command",
    description:
      'Makes one motion on an armed unit. An arm\'s is first rehearsed on its twin; what breaks a limit or would collide is refused, and nothing moves. Radians and metres. Examples of command: {"home": true}; {"joints": {"shoulder_pan": 0.3}}; {"target": [0.2, 0, 0.1], "along": [0, 0, -1]}; {"gripper": 0}; {"pick": "cube"}; {"relax": true}; for a G-code machine, {"gcode": "G0 X10"}. {"stream": {"shoulder_pan": 0.3}} returns at once: the arm follows the newest targets as near as is safe, limited says what holds it short, and after 0.25 s with none it holds.',
    input: z.strictObject({ channel, command: unitCommand, wait: waitSeconds(true), requestId }),
    output: z.looseObject({ state, ...reading }),
    effect: "moves",
    needs: { on: "unit:*", verb: "command" },
    needsFor: (input, services, caller) =>
      onChannel(input.command.relax === "now" ? "drop" : "command").needsFor(input, services, caller),
    recordsItself: ({ command }) => !!command.stream,
    handler({ channel, command, wait, requestId }, { channels }, call) {
      const held = channels.heldBy(call.caller, channel);
      const { stream: joints, speed } = command;
      if (joints)
        return held.once(requestId, async () => {
          const { limited } = await held.stream(call, { joints, speed });
          return { ...(await held.machine.read()), note: undefined, limited, state: held.state };
        });
      const send = async (): Promise<object> => {
        const faulty = command.relax === "now" && !!(await held.machine.read()).faults;
        const { started, done } = held.command(call, command, faulty);
        const over = new AbortController();
        const signal = AbortSignal.any([over.signal, call.signal]);
        const waited = started.then(() => sleep(1000 * wait, undefined, { signal })).catch(() => {});
        return Promise.race([done, waited.then(() => ({}))]).finally(() => over.abort());
      };
      return held.once(requestId, async () => ({
        ...(await stoppingOnCancel(held, call, send)),
        ...(await held.machine.read()),
        state: held.state,
      }));
    },
  }),
  tool({
    name: "run_program",
    description:
      "Runs a program on an armed unit: for an arm, the same code that evaluate_code and sim_trials take; for a G-code machine, G-code. The whole of it is rehearsed or checked first, and refused if any part would collide or break a limit. It returns once the program starts: follow it with read_channel and wait. With dryRun it only rehearses, and needs no arming.",
    input: z.strictObject({
      channel,
      code: programText.optional(),
      gcode: z.string().optional(),
      path: programPath.optional(),
      policy: policyArguments
        .optional()
        .describe("In place of code: a learned policy drives the arm, behind the guard."),
      params: programParams,
      dryRun: z
        .boolean()
        .optional()
        .describe("Gives the duration, the least clearance and a picture, and moves nothing."),
      record: z.boolean().optional().describe("Records the run, as start_recording does, and gives its recordingId."),
      requestId,
    }),
    effect: "moves",
    ...onChannel("run"),
    async handler({ channel, dryRun, record, requestId, ...input }, services, call) {
      const held = services.channels.heldBy(call.caller, channel);
      await held.endStream(call);
      const source = (): ProgramSource => sourceOf(input, held, services, call);
      const start = async (): ReturnType<Channel["start"]> => held.start(call, source());
      type Answer = { runId?: string; recordingId?: string; state: string; rehearsal: object; jpeg?: Uint8Array };
      const answer = async (): Promise<Answer> => ({
        ...(await (dryRun
          ? held.rehearse(call, source(), call.signal)
          : stoppingOnCancel(held, call, record ? () => services.recordings.during(call, held, start) : start))),
        state: held.state,
      });
      return held.once(dryRun ? undefined : requestId, answer);
    },
  }),
  tool({
    name: "read_channel",
    description:
      'Gives a unit\'s state, measured joints and tool pose, its program\'s progress and value, and what has happened: stops, faults and refusals. With wait it first waits for all queued motions to end, or with since, for a new event. Example: {"channel": "chan_1a2b", "wait": true}.',
    input: z.strictObject({
      channel: z.string().describe("From open_channel. To watch another's unit, from list_units."),
      since: z.int().min(0).optional().describe("The cursor of your last read."),
      wait: waitSeconds(false),
    }),
    output: z.looseObject({
      state,
      ...reading,
      run: z.looseObject({ status: z.string(), progress: z.number() }).nullable(),
      events: z.array(z.looseObject({})),
      cursor: z.number(),
    }),
    effect: "reads",
    ...onChannel("read"),
    async handler({ channel, since, wait }, { channels }, { caller, signal }) {
      const watched = channels.find(caller, channel);
      const { events, machine } = watched;
      await events.wait(
        () =>
          since === undefined
            ? watched.state !== "running" && watched.run?.status !== "running"
            : events.cursor > since,
        wait,
        signal,
      );
      const before = watched.run;
      const measured = watched.state === "closed" ? { joints: {}, tool: null } : await machine.read();
      // A run is never reported as finished together with joints that were read before its end.
      const run = before?.status === "running" ? before : watched.run;
      return {
        ...measured,
        state: watched.state,
        expiresAt: watched.expiresAt,
        run: run ? { ...run } : null,
        events: events.since(since),
        cursor: events.cursor,
      };
    },
  }),
  tool({
    name: "stop",
    description:
      "Stops at once, ahead of everything else. An arm holds its pose and its load; a G-code machine halts, with its spindle and heaters off. It voids all that was asked before, and disarms. With no arguments it stops everything that you may drive, on paired hosts too. It is never refused.",
    input: z.looseObject({ channel: lenientName, unit: lenientName }),
    output: z.object({
      stopped: z.array(z.string()),
      problems: z.array(z.string()).optional().describe("Machines not known to have stopped. Tell a person at once."),
    }),
    effect: "changes",
    needs: "identity",
    stops: () => true,
    handler: ({ channel, unit }, services, { caller }) => stop(services, caller, [channel, unit]),
  }),
  tool({
    name: "set_object",
    description:
      'Tells a real arm\'s twin of an object that you have seen, so that motions avoid it and pick can find it. It stays with the unit: use this again when it has moved, and with remove when it is gone. Example: {"channel": "chan_1a2b", "id": "cube", "position": [0.22, 0.03, 0.0125], "size": [0.025, 0.025, 0.025], "yaw": 0.3}.',
    input: seenObject.partial({ position: true, size: true }).extend({
      channel,
      remove: z.boolean().optional().describe("true forgets the object. Without it, position and size are needed."),
    }),
    output: z.object({ id: z.string() }),
    effect: "changes",
    ...onChannel("run"),
    async handler({ channel, remove, ...seen }, { channels }, call) {
      const held = channels.heldBy(call.caller, channel);
      const { twin } = held.machine;
      if (!twin)
        throw new ArmatureError(
          "invalid_argument",
          "Only a real arm with a model has a twin to add objects to. A simulated robot already knows its world.",
        );
      await held.endStream(call);
      await held.whenStill(call, () =>
        remove ? twin.removeObject(seen.id) : twin.setObject(validate(seenObject, seen, "set_object")),
      );
      return { id: seen.id };
    },
  }),
  tool({
    name: "close_channel",
    description:
      "Stops the unit, and lets others open it. An arm keeps holding its pose: to let it rest, send relax first.",
    input: z.strictObject({ channel }),
    output: z.object({ state, note: z.string().optional() }),
    effect: "changes",
    needs: "identity",
    stops: () => true,
    async handler({ channel }, { channels }, { caller }) {
      const held = channels.heldBy(caller, channel);
      const { holds } = held.machine;
      await channels.close(held, stoppedBecause("its channel was closed"));
      return {
        state: held.state,
        note: holds
          ? "The arm keeps holding its pose with its torque on. The host watches its servos' heat for as long as it runs."
          : undefined,
      };
    },
  }),
];

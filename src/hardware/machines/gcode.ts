import { createHash } from "node:crypto";
import { createReadStream, createWriteStream, mkdirSync, statSync } from "node:fs";
import { rm } from "node:fs/promises";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import { ArmatureError } from "../../platform/errors.ts";
import { PRIVATE_FILE } from "../../platform/file-modes.ts";
import { newId } from "../../platform/ids.ts";
import { type Limits, overLimit } from "../../platform/limits.ts";
import type { MachineProfile, Travel } from "../../robot/profile.ts";
import type { UnitCommand } from "../channels/unit-command.ts";
import type { MachineLimits } from "../drivers/driver.ts";
import { checkHoming } from "../drivers/gcode/refusals.ts";
import { jpegOf } from "../drivers/gcode/toolpath-image.ts";
import { machineLimitsOf } from "../guard/limits.ts";
import type { UnitConnection } from "../units/connection.ts";
import type { Machine, Order, PreparedProgram, ProgramText, Reading } from "./machine.ts";

/** In the home. A job runs from a copy here, so that what was checked is what is sent. */
export const SPOOL_FOLDER = "spool";

const LATE_STOP_NOTE = "This firmware has no emergency parser, so a stop may be late.";

/** A real G-code machine. */
export class GcodeMachine implements Machine {
  readonly streamsFiles = true;
  readonly #profile: MachineProfile;
  readonly #connection: UnitConnection;
  readonly #services: { home: string; limits: Limits };

  constructor(profile: MachineProfile, connection: UnitConnection, services: { home: string; limits: Limits }) {
    this.#profile = profile;
    this.#connection = connection;
    this.#services = services;
  }

  async open(): Promise<void> {
    await this.#connection.connect();
  }

  async read(): Promise<Reading> {
    const machine = (await this.#connection.refresh())?.machine;
    if (!machine) return { joints: {}, tool: null };
    const position = machine.position.map((millimetres) =>
      millimetres === null ? null : +(millimetres / 1000).toFixed(7),
    );
    const notes = [
      machine.travelProblem ?? (machine.needsHoming && "It needs homing: arm it, and send {home: true}."),
      !machine.promptStop && LATE_STOP_NOTE,
    ];
    return {
      joints: { x: position[0], y: position[1], z: position[2] },
      tool: { position },
      machine,
      note: notes.filter(Boolean).join(" ") || undefined,
    };
  }

  async arm(order: Order, maxSpeed: number): Promise<void> {
    await this.#connection.connect();
    await this.#workspace(order);
    await this.#connection.arm(order, maxSpeed);
  }

  async command({ gcode: text, home }: UnitCommand, order: Order, onStart: () => void): Promise<object> {
    const { askedAt, grant, signal } = order;
    const { rpc } = this.#connection;
    if (text === undefined && !home)
      throw new ArmatureError("invalid_argument", "This unit is a G-code machine. Give gcode or home.");
    const workspace = await this.#workspace(order);
    const gcode = { text: text ?? "", limits: { ...workspace.limits, mayLeaveOn: true } };
    // Homing is checked against the grant's box alone: the owner's travel may exclude the switches.
    if (home) checkHoming(machineLimitsOf({ ...this.#profile, travel: {} }, grant.limits).travel, workspace.home);
    else await rpc.call("check", gcode, signal);
    signal.throwIfAborted();
    onStart();
    await (home ? rpc.call("home", { askedAt }) : rpc.call("stream", { askedAt, ...gcode }));
    return {};
  }

  async prepare(source: ProgramText, order: Order): Promise<PreparedProgram> {
    const { signal } = order;
    if ("code" in source)
      throw new ArmatureError("invalid_argument", "This unit is a G-code machine. Give gcode or path.");
    const folder = join(this.#services.home, SPOOL_FOLDER);
    mkdirSync(folder, { recursive: true });
    const file = join(folder, newId("job"));
    // Removing a large file takes too long for the main thread. A host clears what is left when it starts.
    const dispose = (): void => void rm(file, { force: true }).catch(console.error);
    try {
      const program = await this.#copy(source, file, signal);
      const { travel: view, limits } = await this.#workspace(order);
      const gcode = { file, limits };
      const { seconds, image, ...check } = await this.#connection.rpc.call("check", { ...gcode, view }, signal);
      this.#connection.status.linesDone = 0;
      return {
        program,
        rehearsal: { rehearsed: true, complete: true, duration: +seconds.toFixed(2), ...check },
        picture: async () => image && jpegOf(image),
        progress: () => Math.min(0.99, this.#connection.status.linesDone / Math.max(1, check.lines)),
        dispose,
        run: ({ askedAt, pass }) =>
          pass("gcode", { program, lines: check.lines }, async () => {
            await this.#connection.rpc.call("stream", { askedAt, ...gcode });
            return { value: { lines: check.lines } };
          }),
      };
    } catch (error) {
      dispose();
      throw signal.aborted ? signal.reason : error;
    }
  }

  halt(cause: ArmatureError): Promise<void> {
    return this.#connection.halt(cause);
  }

  close(): Promise<void> {
    return this.#connection.close();
  }

  /**
   * The machine's whole travel, the limits for this order, and the home position. It throws if the travel is unknown.
   */
  async #workspace({ grant }: Order): Promise<{ travel: Travel; limits: MachineLimits; home: number[] }> {
    const { machine } = await this.#connection.rpc.call("status", undefined);
    if (!machine?.travel) throw new ArmatureError("forbidden", String(machine?.travelProblem), { limit: "travel" });
    const { travel, home } = machine;
    return { travel, home, limits: machineLimitsOf({ ...this.#profile, travel }, grant.limits) };
  }

  /** Returns its SHA-256. */
  async #copy(source: { gcode: string } | { file: string }, to: string, signal: AbortSignal): Promise<string> {
    const { gcodeBytes } = this.#services.limits;
    const size = "file" in source ? statSync(source.file).size : Buffer.byteLength(source.gcode);
    if (size > gcodeBytes) throw overLimit("gcodeBytes", gcodeBytes, `The G-code has ${size} bytes`, "Split the job");
    const hash = createHash("sha256");
    const hashed = async function* (chunks: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
      let copied = 0;
      for await (const chunk of chunks) {
        copied += chunk.length;
        hash.update(chunk);
        yield chunk;
      }
      // A truncated job may still be valid G-code, and could end with the tool in the workpiece.
      if (copied !== size)
        throw new ArmatureError("wrong_state", "The file changed while it was read. Run it once it has been saved.");
    };
    const bytes = "file" in source ? createReadStream(source.file, { end: size }) : [Buffer.from(source.gcode)];
    await pipeline(bytes as AsyncIterable<Buffer>, hashed, createWriteStream(to, { mode: PRIVATE_FILE }), { signal });
    return hash.digest("hex");
  }
}

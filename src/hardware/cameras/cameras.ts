import { NICENESS } from "../../platform/child-process.ts";
import { ArmatureError, messageOf } from "../../platform/errors.ts";
import { LazyWorker } from "../../platform/lazy-worker.ts";
import type { Limits } from "../../platform/limits.ts";
import type { UnitCamera } from "../units/unit.ts";
import type { Frame } from "./frame.ts";
import type { ReaderOperations } from "./process/main.ts";

/** Longer than the process itself waits for a camera. */
const PROCESS_SILENCE_S = 25;
const PROCESS = {
  entry: "hardware/cameras/process/main.js",
  exitMessage: "its process ended",
  niceness: NICENESS.camera,
  hasChildren: true,
};

type Camera = Pick<UnitCamera, "name" | "source">;

export function noPicture(name: string, reason: string): ArmatureError {
  const message = `The camera ${name} gave no picture (${reason}). Ask the owner to check it, or use camera: "twin".`;
  return new ArmatureError("device_fault", message, { reason });
}

/** Handles the failure to decode one of a camera's frames. */
export function damagedFrom({ name }: Camera): () => never {
  return () => {
    throw noPicture(name, "what it sent is damaged");
  };
}

/** Keeps one process for each real camera in use, which all of its readers share. */
export class Cameras {
  readonly #limits: Limits;
  /** By source, since two units may look through one camera. */
  readonly #processes = new Map<string, LazyWorker<ReaderOperations>>();

  constructor(limits: Limits) {
    this.#limits = { ...limits, idleSeconds: limits.cameraIdleSeconds, workerSilenceSeconds: PROCESS_SILENCE_S };
  }

  /**
   * A frame at the camera's own size, which shows the scene as it was after this call. With `after`, it is instead the
   * newest frame, once that is later than this time.
   */
  async frame({ name, source }: Camera, after?: number): Promise<Frame> {
    const worker = this.#processes.getOrInsertComputed(source, () => new LazyWorker(PROCESS, this.#limits));
    try {
      return await worker.use((rpc) => rpc.call("frame", { source, after }));
    } catch (error) {
      throw noPicture(name, messageOf(error));
    }
  }

  close(): void {
    for (const worker of this.#processes.values()) worker.close();
  }
}

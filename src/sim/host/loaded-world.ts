import { newId } from "../../platform/ids.ts";
import type { Operations } from "../../platform/rpc.ts";
import type { WorldSources } from "../model/compose.ts";
import type { Snapshot, WorkerOperations } from "../worker/operations.ts";
import type { WorkerPool, WorldWorker } from "./worker-pool.ts";

/** Calls a worker's operations on one of its worlds. */
interface WorldCaller<Offered extends Operations> {
  call<Name extends keyof Offered>(
    name: Name,
    request: Omit<Parameters<Offered[Name]>[0], "id">,
    signal?: AbortSignal,
  ): Promise<Awaited<ReturnType<Offered[Name]>>>;
}

type OnWorld = Exclude<keyof WorkerOperations, "memory" | "warmUp">;
type WorldRequest<Name extends OnWorld> = Omit<Parameters<WorkerOperations[Name]>[0], "id">;
type WorldResult<Name extends OnWorld> = Awaited<ReturnType<WorkerOperations[Name]>>;

/** The host's handle on one world in a worker. */
export class LoadedWorld {
  readonly group: string;
  /** The world's description and loading notes, for the result of `launch`. */
  launchInfo: WorldResult<"open"> = {};
  /** Why its worker is gone, if it is. */
  lost?: string;
  readonly #id = newId("copy");
  readonly #worker: WorldWorker;
  readonly #release: () => void;

  static async open(pool: WorkerPool, group: string, snapshot: Snapshot, sources: WorldSources): Promise<LoadedWorld> {
    const world = new LoadedWorld(pool, group);
    try {
      world.launchInfo = await world.call("open", { snapshot, sources });
      return world;
    } catch (error) {
      world.close();
      throw error;
    }
  }

  private constructor(pool: WorkerPool, group: string) {
    this.group = group;
    const { worker, leave } = pool.take(group, (cause) => {
      this.lost = cause;
    });
    this.#worker = worker;
    this.#release = leave;
  }

  call<Name extends OnWorld>(
    name: Name,
    request: WorldRequest<Name>,
    signal?: AbortSignal,
  ): Promise<WorldResult<Name>> {
    return this.#worker.rpc.call(name, { ...request, id: this.#id } as never, signal);
  }

  /** For the operations that the worker's program passed to `serveWorlds`. */
  extension<Offered extends Operations>(): WorldCaller<Offered> {
    return this as unknown as WorldCaller<Offered>;
  }

  /** It does not wait: the worker may be busy with another world. */
  close(): void {
    // If the worker is gone, so is the world.
    this.call("close", {}).catch(() => {});
    this.#release();
  }
}

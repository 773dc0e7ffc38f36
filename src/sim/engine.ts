import loadMujoco, { type MainModule } from "@mujoco/mujoco";

export type { MjData, MjModel } from "@mujoco/mujoco";

// Its typings use this name and never declare it, which fails the SDK's users who check their libraries' types.
declare module "@mujoco/mujoco" {
  type Arguments = IArguments;
}

// Standard output may carry a protocol, and the engine's warnings are read from its counters instead.
const ignore = (): void => {};

/** This process's MuJoCo. Only workers import it: the host runs no physics. */
export const mujoco: MainModule = await loadMujoco({ print: ignore, printErr: ignore });

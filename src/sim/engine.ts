import loadMujoco, { type MainModule } from "@mujoco/mujoco";

export type { MjData, MjModel } from "@mujoco/mujoco";

// MuJoCo's typings use this name without declaring it, which breaks SDK users who type-check their libraries.
declare module "@mujoco/mujoco" {
  type Arguments = IArguments;
}

// MuJoCo must not print: standard output may carry a protocol. Its warnings are read from its counters instead.
const ignore = (): void => {};

/** This process's MuJoCo. Only workers import it: the host runs no physics. */
export const mujoco: MainModule = await loadMujoco({ print: ignore, printErr: ignore });

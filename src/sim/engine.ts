import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import loadMujoco, { type MainModule, type MjModel } from "@mujoco/mujoco";
import { takeOverTable } from "./engine-table.ts";

export type { MjData, MjModel } from "@mujoco/mujoco";

// Its typings use this name and never declare it, which fails the SDK's users who check their libraries' types.
declare module "@mujoco/mujoco" {
  type Arguments = IArguments;
}

// Standard output may carry a protocol, and the engine's warnings are read from its counters instead.
const ignore = (): void => {};

let memory: WebAssembly.Memory;
let onConstants: ((address: number, setConstants: () => void) => void) | undefined;

function instantiateWasm(imports: WebAssembly.Imports, ready: (instance: WebAssembly.Instance) => void): void {
  const module = new WebAssembly.Module(
    readFileSync(createRequire(import.meta.url).resolve("@mujoco/mujoco/mujoco.wasm")),
  );
  const instance = new WebAssembly.Instance(module, imports);
  memory = instance.exports.memory as WebAssembly.Memory;
  takeOverTable(module, instance.exports.__indirect_function_table as WebAssembly.Table, {
    mj_setCompiledConst: (original) => (model, data) =>
      onConstants ? onConstants(model, () => original(model, data)) : original(model, data),
  });
  ready(instance);
}

/** This process's MuJoCo. Only workers import it: the host runs no physics. */
export const mujoco: MainModule = await loadMujoco({ print: ignore, printErr: ignore, instantiateWasm });

/** The bindings make no MjModel from an address, so this one is pointed at a model that is being compiled. */
let lens: MjModel | undefined;

/** Compiles a file. `around` gets the arrays of the unfinished model, and the compiler's step that sets its constants. */
export function compileFile(path: string, around: (model: MjModel, setConstants: () => void) => void): MjModel {
  lens ??= mujoco.MjModel.from_xml_string("<mujoco/>");
  const model = lens;
  // Embind keeps the C++ object's address here. That object's first member is the address of its mjModel.
  const { ptr } = (model as unknown as { $$: { ptr: number } }).$$;
  const member = (): Uint32Array => new Uint32Array(memory.buffer, ptr >>> 0, 1);
  const [own] = member();
  onConstants = (address, setConstants) => {
    member()[0] = address;
    around(model, setConstants);
  };
  try {
    return mujoco.MjModel.from_xml_path(path);
  } finally {
    onConstants = undefined;
    member()[0] = own;
  }
}

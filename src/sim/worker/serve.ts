import { exitWithParent } from "../../platform/child-process.ts";
import { type Operations, RpcPeer } from "../../platform/rpc.ts";

/** Starts serving in a child process that has MuJoCo loaded. */
export function serveParent<Parent extends Operations>(operations: Operations): RpcPeer<Parent> {
  exitWithParent();
  return new RpcPeer(process, operations, (error) => {
    console.error(error);
    // After a trap, nothing in the engine's memory can be trusted.
    if (error instanceof WebAssembly.RuntimeError) process.exit(1);
  });
}

import { followParent } from "../../core/child.ts";
import { Link, type Operations } from "../../core/link.ts";

/** Starts a child process that has the engine in it. */
export function serveParent<Parent extends Operations>(operations: Operations): Link<Parent> {
  followParent();
  return new Link(process, operations, (error) => {
    console.error(error);
    // After a trap, nothing in the engine's memory can be trusted.
    if (error instanceof WebAssembly.RuntimeError) process.exit(1);
  });
}

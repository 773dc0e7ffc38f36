// The host keeps its heap small, except while it carries a stream.
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { TIGHT_HEAP_FLAG } from "../../platform/child-process.ts";

const LOOSE_HEAP_FLAG = "--heap-growing-percent=400";

let streams = 0;

/** V8 applies the flag only from its first full collection, which would otherwise come 40 MiB later. */
export function tightenHeap(): void {
  setFlagsFromString(`${TIGHT_HEAP_FLAG} --expose-gc`);
  runInNewContext("gc()");
}

/** A full collection holds up two ticks' targets, and passing pictures on would cause one every second or two. */
export function loosenHeapUntil(ended: Promise<unknown>): void {
  if (streams++ === 0) setFlagsFromString(LOOSE_HEAP_FLAG);
  void ended.then(() => --streams === 0 && setFlagsFromString(TIGHT_HEAP_FLAG));
}

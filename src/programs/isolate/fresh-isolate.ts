import { readFileSync } from "node:fs";
import { installedPath } from "../../platform/install.ts";
import { type Context, type Isolate, isolatedVm, type Reference } from "./isolated-vm.ts";

const RUNTIME = `(() => {${readFileSync(installedPath("dist/sandbox/runtime.cjs"), "utf8")}\nreturn runtime.prepare()})()`;

/** An isolate in which no program has run. */
interface FreshIsolate {
  /** In MiB. */
  memoryLimit: number;
  isolate: Isolate;
  context: Context;
  /** What the runtime's `prepare` returned. */
  start: Reference;
  onCatastrophe?(): void;
}

let spare: FreshIsolate | undefined;
/** V8's code cache for the runtime, from its first compilation. */
let cachedData: unknown;

function createIsolate(memoryLimit: number): FreshIsolate {
  const isolate = new (isolatedVm().Isolate)({ memoryLimit, onCatastrophicError: () => fresh.onCatastrophe?.() });
  const context = isolate.createContextSync();
  const script = isolate.compileScriptSync(RUNTIME, {
    filename: "runtime",
    cachedData,
    produceCachedData: !cachedData,
  });
  cachedData ??= script.cachedData;
  const start = script.runSync(context, { reference: true, release: true });
  const fresh: FreshIsolate = { memoryLimit, isolate, context, start };
  return fresh;
}

export function takeFreshIsolate(memoryLimit: number): FreshIsolate {
  const fresh = spare;
  spare = undefined;
  if (fresh?.memoryLimit === memoryLimit) return fresh;
  fresh?.isolate.dispose();
  return createIsolate(memoryLimit);
}

/**
 * Frees a used isolate and prepares the next. That takes longer than a short run, so it waits until the answer is sent.
 */
export function recycleIsolate({ memoryLimit, isolate, context, start }: FreshIsolate): void {
  setImmediate(() => {
    start.release();
    context.release();
    if (!isolate.isDisposed) isolate.dispose();
    spare ??= createIsolate(memoryLimit);
  });
}

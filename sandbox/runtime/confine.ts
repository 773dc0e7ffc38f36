import { type Random, seededRandom } from "../../src/robot/random.ts";
import type { Ask } from "./api.ts";

/** The isolate's limit counts neither WebAssembly's memory nor shared memory. The others would reveal the real time. */
const REMOVED = ["WebAssembly", "SharedArrayBuffer", "Atomics", "WeakRef", "FinalizationRegistry", "Temporal"];
/** Added to the seed, so that Math.random does not repeat the numbers that placed the objects. */
const PROGRAM_STREAM = 2 ** 49;

function replaceClass<Class extends DateConstructor | ArrayBufferConstructor>(
  original: Class,
  handler: ProxyHandler<Class>,
): void {
  const replacement = new Proxy(original, handler);
  original.prototype.constructor = replacement;
  Reflect.set(globalThis, original.name, replacement);
}

/** Removes from a new isolate whatever would escape its memory limit, or make two runs differ. */
export function confine(ask: Ask): void {
  for (const name of REMOVED) Reflect.deleteProperty(globalThis, name);
  Reflect.deleteProperty(Intl, "DateTimeFormat");
  Reflect.deleteProperty(Date.prototype, "toTemporalInstant");
  // A custom prepareStackTrace would let the program reach the `this` of the runtime's own calls.
  Object.defineProperty(Error, "prepareStackTrace", { value: undefined });

  const { construct } = Reflect;
  // The limit does not count resizable buffers either, so the option that makes one is dropped.
  replaceClass(ArrayBuffer, { construct: (target, values, newTarget) => construct(target, [values[0]], newTarget) });

  const RealDate = Date;
  const now = (): number => 1000 * ask<number>("world.time");
  RealDate.now = () => Math.round(now());
  replaceClass(RealDate, {
    construct: (target, values, newTarget) => construct(target, values.length ? values : [now()], newTarget),
    apply: () => new RealDate(now()).toString(),
  });
  Reflect.set(globalThis, "performance", { now });

  let random: Random | undefined;
  Math.random = () => {
    random ??= seededRandom(ask<number>("world.seed") + PROGRAM_STREAM);
    return random();
  };
}

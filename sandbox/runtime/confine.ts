import { type Random, seededRandom } from "../../src/robot/random.ts";
import type { Ask } from "./api.ts";

/** WebAssembly's and shared memory are not counted by the isolate's limit. The rest would tell the real time. */
const REMOVED = ["WebAssembly", "SharedArrayBuffer", "Atomics", "WeakRef", "FinalizationRegistry", "Temporal"];
/** Keeps the program's numbers apart from those that placed the objects. */
const PROGRAM_STREAM = 2 ** 49;

function replaceClass<Class extends DateConstructor | ArrayBufferConstructor>(
  original: Class,
  handler: ProxyHandler<Class>,
): void {
  const replacement = new Proxy(original, handler);
  original.prototype.constructor = replacement;
  Reflect.set(globalThis, original.name, replacement);
}

/** Takes out of a new isolate whatever would escape its memory limit, or make two runs differ. */
export function confine(ask: Ask): void {
  for (const name of REMOVED) Reflect.deleteProperty(globalThis, name);
  Reflect.deleteProperty(Intl, "DateTimeFormat");
  // Its call sites would hand out the receivers of the runtime's own calls.
  Object.defineProperty(Error, "prepareStackTrace", { value: undefined });

  const { construct } = Reflect;
  // A buffer that can grow is not counted either, so the option that makes one is dropped.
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

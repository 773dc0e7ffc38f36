import { createRequire } from "node:module";
import { ArmatureError, messageOf } from "../../platform/errors.ts";

// The part of isolated-vm that is used. The package is optional, so its own typings may be absent.

export interface Reference {
  applySync(receiver: undefined, values: unknown[]): void;
  release(): void;
}

export interface Context {
  eval(code: string, options: { filename: string; lineOffset: number }): Promise<unknown>;
  release(): void;
}

export interface Isolate {
  readonly isDisposed: boolean;
  createContextSync(): Context;
  compileScriptSync(
    code: string,
    options: { filename: string; cachedData: unknown; produceCachedData: boolean },
  ): { cachedData?: unknown; runSync(context: Context, options: { reference: true; release: true }): Reference };
  dispose(): void;
}

interface IsolatedVm {
  Isolate: new (options: { memoryLimit: number; onCatastrophicError(message: string): void }) => Isolate;
  Reference: new (value: unknown) => Reference;
  ExternalCopy: new (value: unknown) => { copyInto(options: { release: true }): unknown };
}

let loaded: IsolatedVm | undefined;

export function isolatedVm(): IsolatedVm {
  try {
    loaded ??= createRequire(import.meta.url)("isolated-vm") as IsolatedVm;
    return loaded;
  } catch (error) {
    throw new ArmatureError(
      "internal",
      `Programs cannot run, because isolated-vm is not installed for this Node (${messageOf(error).split("\n")[0]}). Where it has no ready-made binary, it needs Python, make and a C++ compiler. Install those, and install Armature again.`,
    );
  }
}

import type { XmlNode } from "../xml.ts";
import { XacroFault } from "./budget.ts";
import type { Parameter } from "./parameters.ts";
import { type Namespace, numberIn, type Value } from "./values.ts";

export interface Macro {
  body: XmlNode[];
  parameters: Parameter[];
  /** The file that defines it. */
  path: string;
}

/** The properties, blocks and macros of the whole file, of a macro's call, or of an include with `ns`. */
export class Scope implements Namespace {
  readonly parent: Scope | undefined;
  readonly blocks = new Map<string, XmlNode[]>();
  readonly macros = new Map<string, Macro>();
  readonly #properties = new Map<string, () => Value>();
  readonly #builtins: Namespace;
  readonly #isInclude: boolean;

  constructor(outer: Namespace, isInclude = false) {
    this.parent = outer instanceof Scope ? outer : undefined;
    this.#builtins = outer instanceof Scope ? outer.#builtins : outer;
    this.#isInclude = isInclude;
  }

  get global(): Scope {
    return this.parent?.global ?? this;
  }

  /** Where `scope="parent"` writes. From a macro, that is its caller, whatever namespace it came from. */
  get caller(): Scope {
    let scope = this.parent ?? this;
    while (!this.#isInclude && scope.#isInclude && scope.parent) scope = scope.parent;
    return scope;
  }

  /** What `pick` gives for the innermost scope that has it. */
  nearest<Found>(pick: (scope: Scope) => Found | undefined): Found | undefined {
    for (let scope: Scope | undefined = this; scope; scope = scope.parent) {
      const found = pick(scope);
      if (found !== undefined) return found;
    }
    return undefined;
  }

  has(name: string): boolean {
    return this.#property(name) !== undefined;
  }

  lookUp(name: string): Value | undefined {
    const property = this.#property(name);
    return property ? property() : this.#builtins.lookUp(name);
  }

  set(name: string, value: Value): void {
    const typed = literalOf(value);
    this.#properties.set(name, () => typed);
  }

  /** `compute` runs once, at the first use. */
  setLazily(name: string, compute: () => Value): void {
    let started = false;
    this.#properties.set(name, () => {
      if (started) throw new XacroFault(`${name} is defined by itself. To use its last value, add lazy_eval="false"`);
      started = true;
      try {
        this.set(name, compute());
      } finally {
        started = false;
      }
      return this.lookUp(name) as Value;
    });
  }

  remove(name: string): void {
    for (let scope: Scope | undefined = this; scope; scope = scope.parent) scope.#properties.delete(name);
  }

  #property(name: string): (() => Value) | undefined {
    return this.nearest((scope) => scope.#properties.get(name));
  }
}

/** Text that spells a number or a boolean becomes one. Single quotes keep it as text. */
export function literalOf(value: Value): Value {
  if (typeof value !== "string") return value;
  if (value.length > 1 && value.startsWith("'") && value.endsWith("'")) return value.slice(1, -1);
  return numberIn(value) ?? (/^([Tt]rue|[Ff]alse)$/.test(value) ? value.length === 4 : value);
}

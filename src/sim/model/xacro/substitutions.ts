import { dirname } from "node:path";
import { listed, quoted } from "../../../platform/errors.ts";
import { projectPath } from "../../../platform/project/project.ts";
import type { ModelArgs } from "../../definition.ts";
import type { ModelFiles } from "../files.ts";
import { PROJECT_SCHEME, type RosPaths } from "../urdf/ros-paths.ts";
import { type Budget, XacroFault } from "./budget.ts";
import { BUILTINS } from "./builtins.ts";
import { evaluate } from "./evaluate.ts";
import { literalOf } from "./scope.ts";
import { type Callable, joined, type Namespace, namespaceOf, stringOf, textOf, type Value } from "./values.ts";
import { readYaml } from "./yaml.ts";

const HOW_TO_PASS = "to `launch` or the world file's device, or name:=value to `armature check`";
/** Looking for a file takes about as long as this many steps. */
const STEPS_PER_SEARCH = 1000;
const MAX_NOTE_CHARS = 300;

/** Replaces `${…}` and `$(…)` in a text, and holds what they can reach: the arguments, and the project's files. */
export class Substitutions {
  /** The names that every expression has. */
  readonly builtins: Namespace;
  /** Where a relative path starts, the likeliest first. */
  folders: string[];
  readonly #files: ModelFiles;
  readonly #paths: RosPaths;
  readonly #budget: Budget;
  readonly #given: Map<string, string>;
  readonly #defaults = new Map<string, string>();
  /** The arguments that the files declare or use. */
  readonly #known = new Set<string>();
  readonly #yaml = new Map<string, Value>();

  constructor(path: string, args: ModelArgs, files: ModelFiles, paths: RosPaths, budget: Budget) {
    this.folders = [dirname(path)];
    this.#files = files;
    this.#paths = paths;
    this.#budget = budget;
    this.#given = new Map(Object.entries(args).map(([name, value]) => [name, String(value)]));
    const words = (values: Value[]): string =>
      joined(
        values.map((value) => textOf(value, budget)),
        " ",
        budget,
      ).slice(0, MAX_NOTE_CHARS);
    const warning: Callable = (values) => {
      files.notes.add(`The xacro file warns: ${quoted(words(values))}.`);
      return "";
    };
    const xacro: Record<string, Callable> = {
      load_yaml: ([file]) => this.#loadYaml(stringOf(file)),
      abs_filename: ([file]) => (/^(\/|\w+:\/\/)/.test(stringOf(file)) ? file : `${this.#dirname()}/${file}`),
      dotify: ([dict = null]) => dict,
      arg: ([name]) => this.#arg(stringOf(name)),
      tokenize([text, separators = ",; "]) {
        const cuts = new Set(stringOf(separators));
        budget.spend(stringOf(text).length);
        return Array.from(stringOf(text), (one) => (cuts.has(one) ? "\0" : one))
          .join("")
          .split("\0")
          .filter(Boolean);
      },
      message: () => "",
      print_location: () => "",
      warning,
      error: warning,
      fatal(values) {
        throw new XacroFault(`the file stops with ${quoted(words(values))}`);
      },
    };
    const { load_yaml, abs_filename, dotify } = xacro;
    this.builtins = namespaceOf({ xacro: namespaceOf(xacro), load_yaml, abs_filename, dotify }, BUILTINS);
  }

  /** A text that is one expression keeps that expression's type. */
  value(text: string, names: Namespace): Value {
    this.#budget.spendChars(text.length);
    const parts: Value[] = [];
    const opening = /(?<!\$)\$+[{(]/g;
    let done = 0;
    for (let match = opening.exec(text); match; match = opening.exec(text)) {
      if (match.index > done) parts.push(text.slice(done, match.index));
      done = opening.lastIndex;
      if (match[0].length > 2) {
        parts.push(match[0].slice(1));
        continue;
      }
      const end = closingOf(text, done - 1);
      const inside = this.#budget.nested(() => this.text(text.slice(done, end), names));
      parts.push(match[0] === "${" ? this.#expression(inside, names) : this.#command(inside));
      done = end + 1;
      opening.lastIndex = done;
    }
    if (done < text.length) parts.push(text.slice(done));
    if (parts.length === 1) return parts[0];
    return joined(
      parts.map((part) => textOf(part, this.#budget)),
      "",
      this.#budget,
    );
  }

  text(text: string, names: Namespace): string {
    const result = textOf(this.value(text, names), this.#budget);
    this.#budget.spendChars(result.length);
    return result;
  }

  /** `otherwise` gives the default, if there is one. */
  declare(name: string, otherwise?: () => string): void {
    this.#known.add(name);
    if (otherwise && !this.#given.has(name) && !this.#defaults.has(name)) this.#defaults.set(name, otherwise());
  }

  /** The arguments that were given and mean nothing to the files, and those that would. */
  unusedArgs(): { unused: string[]; known: string[] } {
    return { unused: [...this.#given.keys()].filter((name) => !this.#known.has(name)), known: [...this.#known] };
  }

  /** A file that is missing is often named after an argument, so the error says which. */
  find(what: string, written: string): string {
    if (!written.trim()) {
      const empty = [...this.#defaults].filter(([, value]) => !value).map(([name]) => name);
      throw new XacroFault(
        `${what} has an empty path. These arguments are empty: ${listed(empty)}. Pass "args" ${HOW_TO_PASS}`,
      );
    }
    this.#budget.spend(STEPS_PER_SEARCH);
    try {
      return this.#paths.find(what, written, this.folders);
    } catch (error) {
      if (!(error instanceof Error) || !("code" in error) || error.code !== "not_found") throw error;
      const words = new Set(written.split(/[/.]/));
      const causes = [...this.#defaults, ...this.#given].filter(([, value]) => value && words.has(value));
      const hints = causes.map(
        ([name, value]) => ` The argument ${name} is ${quoted(value)}${this.#given.has(name) ? "" : " by default"}.`,
      );
      const example = causes.length ? ` To change it, pass "args": {"${causes[0][0]}": "…"} ${HOW_TO_PASS}.` : "";
      throw new XacroFault(error.message + hints.join("") + example, "not_found");
    }
  }

  #expression(source: string, names: Namespace): Value {
    try {
      return evaluate(source, names, this.#budget);
    } catch (error) {
      if (error instanceof XacroFault) error.expression ??= source;
      throw error;
    }
  }

  #command(text: string): string {
    const [command, name, ...rest] = text.trim().split(/\s+/);
    if (command === "dirname") return this.#dirname();
    if (command === "cwd") return `${PROJECT_SCHEME}.`;
    if (name === undefined) throw new XacroFault(`${quoted(`$(${text})`)} is incomplete`);
    if (command === "arg") return this.#arg(name);
    if (command === "find" || command === "find-pkg-share") return `package://${name}`;
    // The host's environment holds secrets, so arguments stand in for it.
    if (command === "env") return this.#arg(name, "environment variable");
    if (command === "optenv") return this.#optenv(name, rest.join(" "));
    if (command === "eval")
      return textOf(this.#expression(text.trim().slice(command.length), this.#evalNames()), this.#budget);
    throw new XacroFault(`${quoted(`$(${command})`)} is not read. Use arg, find, eval, env, optenv or dirname`);
  }

  /** In `$(eval)`, each argument is a name, and each command is a function. */
  #evalNames(): Namespace {
    const functions: Record<string, Value> = {
      true: true,
      false: false,
      arg: ([name]) => literalOf(this.#arg(stringOf(name))),
      find: ([name]) => `package://${stringOf(name)}`,
      env: ([name]) => this.#arg(stringOf(name), "environment variable"),
      optenv: ([name, otherwise = ""]) => this.#optenv(stringOf(name), stringOf(otherwise)),
      dirname: () => this.#dirname(),
    };
    const outer = namespaceOf(functions, BUILTINS);
    return {
      lookUp: (name) =>
        this.#given.has(name) || this.#defaults.has(name) ? literalOf(this.#arg(name)) : outer.lookUp(name),
    };
  }

  #arg(name: string, what = "argument"): string {
    this.#known.add(name);
    const value = this.#given.get(name) ?? this.#defaults.get(name);
    if (value !== undefined) return value;
    throw new XacroFault(
      `the ${what} ${quoted(name)} has no value. Pass "args": {${quoted(name)}: "…"} ${HOW_TO_PASS}`,
    );
  }

  #optenv(name: string, otherwise: string): string {
    this.#known.add(name);
    return this.#given.get(name) ?? otherwise;
  }

  #dirname(): string {
    return PROJECT_SCHEME + (projectPath(this.#files.project, this.folders[0]) || ".");
  }

  #loadYaml(written: string): Value {
    const path = this.find("the YAML file", written);
    const name = projectPath(this.#files.project, path);
    // An argument may name any file, and a model must not be a way to read the project's other files.
    if (!/\.ya?ml$/i.test(name) || /(^|\/)\./.test(name))
      throw new XacroFault(
        `${name} is not read as YAML. Its name must end in .yaml or .yml, and it must not be hidden`,
      );
    const value = this.#yaml.getOrInsertComputed(path, () => readYaml(this.#files.readText(path), name, this.#budget));
    return copyOf(value, this.#budget);
  }
}

/** Each load gets its own lists and dicts, since an expression may change them. */
function copyOf(value: Value, budget: Budget): Value {
  return budget.nested(() => {
    if (Array.isArray(value)) return value.map((item) => copyOf(item, budget));
    return value instanceof Map ? new Map(Array.from(value, ([key, item]) => [key, copyOf(item, budget)])) : value;
  });
}

/** The index of the bracket that closes the one at `start`. */
function closingOf(text: string, start: number): number {
  const [open, close] = text[start] === "{" ? "{}" : "()";
  for (let at = start, depth = 0; at < text.length; at++) {
    if (text[at] === open) depth++;
    else if (text[at] === close && --depth === 0) return at;
  }
  throw new XacroFault(`${quoted(text.slice(start - 1))} has no closing ${close}`);
}

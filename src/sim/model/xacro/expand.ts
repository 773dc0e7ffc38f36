import { dirname } from "node:path";
import { ArmatureError, listed, quoted } from "../../../platform/errors.ts";
import { projectPath } from "../../../platform/project/project.ts";
import type { ModelArgs } from "../../definition.ts";
import type { ModelFiles } from "../files.ts";
import { RosPaths } from "../urdf/ros-paths.ts";
import { descendants, EXPRESSION_TEXT, type XmlNode } from "../xml.ts";
import { Budget, XacroFault } from "./budget.ts";
import { parametersIn } from "./parameters.ts";
import { literalOf, type Macro, Scope } from "./scope.ts";
import { Substitutions } from "./substitutions.ts";
import { isName } from "./syntax.ts";
import { isTruthy, type Value } from "./values.ts";

const PREFIX = "xacro:";
/** A file that is not named .xacro needs one of these roots to be included. */
const INCLUDED_ROOTS = ["robot", "root", "sdf", "gazebo", "mujoco"];
const XACRO_FILE = /\.xacro(\.\w+)?$/i;
/** Nothing in these is used, and they often need packages that are not at hand. */
const UNUSED_SECTIONS = new Set(["gazebo", "transmission", "ros2_control"]);
/** Files from before 2017 may leave the prefix off these, and off a macro's name. */
const BARE_DIRECTIVES = new Set(["property", "macro", "include", "insert_block", "if", "unless", "arg"]);
const URDF_TAGS =
  /^(link|joint|material|visual|collision|inertial|inertia|mass|origin|geometry|box|cylinder|sphere|capsule|mesh|color|texture|parent|child|axis|limit|dynamics|mimic|gazebo|transmission|ros2_control)$/;
/** An element takes about as much memory as this many items of a list. */
const STEPS_PER_ELEMENT = 10;

/** Expands the xacro in a document. Each element keeps the file and line where it was written. */
export function expandXacro(document: XmlNode, path: string, args: ModelArgs, files: ModelFiles): XmlNode {
  return new Expansion(document, path, args, files).document();
}

class Expansion {
  readonly #root: XmlNode;
  readonly #path: string;
  readonly #files: ModelFiles;
  readonly #budget = new Budget();
  readonly #substitutions: Substitutions;
  /** A `urdf` may have stray tags whose macros are gone, which ROS ignores. One that is `plain` has no tag at all. */
  readonly #kind: "xacro" | "urdf" | "plain";
  /** The file that is being read, and the macro calls that are under way in it. */
  #file: string;
  readonly #calls: XmlNode[] = [];
  readonly #included = new Map<string, XmlNode>();

  constructor(root: XmlNode, path: string, args: ModelArgs, files: ModelFiles) {
    this.#root = root;
    this.#path = path;
    this.#file = path;
    this.#files = files;
    this.#substitutions = new Substitutions(path, args, files, new RosPaths(path, files), this.#budget);
    if (XACRO_FILE.test(path)) this.#kind = "xacro";
    else this.#kind = [...descendants(root)].some(({ tag }) => tag.startsWith(PREFIX)) ? "urdf" : "plain";
  }

  document(): XmlNode {
    const scope = new Scope(this.#substitutions.builtins);
    const result: XmlNode = { ...this.#root, attributes: {}, children: [] };
    this.#expandAll(this.#root.children, scope, result);
    // The robot's name comes last, when the arguments' defaults are known. Nothing depends on it.
    this.#ignoringFaults(() => this.#at(this.#root, () => this.#copyAttributes(this.#root, scope, result)));
    const { unused, known } = this.#substitutions.unusedArgs();
    if (unused.length)
      this.#files.notes.add(
        `${projectPath(this.#files.project, this.#path)} has no argument ${listed(unused)}. It takes: ${listed(known)}.`,
      );
    return result;
  }

  #expandAll(nodes: XmlNode[], scope: Scope, parent: XmlNode): void {
    for (const node of nodes) this.#at(node, () => this.#expand(node, scope, parent));
  }

  /** Gives any fault in `work` the place of `node`. */
  #at<Result>(node: XmlNode, work: () => Result): Result {
    try {
      return this.#budget.nested(work);
    } catch (error) {
      if (!(error instanceof XacroFault)) throw error;
      const call = this.#calls.at(-1);
      const expression = error.expression === undefined ? "" : `in ${quoted(error.expression)}, `;
      const from = call && call !== node ? ` The macro was called from ${call.origin}.` : "";
      throw new ArmatureError(error.code, `${node.origin}: ${expression}${error.message.replace(/\.?$/, ".")}${from}`);
    }
  }

  #ignoringFaults(work: () => void): void {
    try {
      work();
    } catch (error) {
      if (!(error instanceof ArmatureError) || !["invalid_argument", "not_found"].includes(error.code)) throw error;
    }
  }

  #expand(node: XmlNode, scope: Scope, parent: XmlNode): void {
    const text = (attribute: string): string => this.#substitutions.text(required(node, attribute), scope);
    if (node.tag === EXPRESSION_TEXT) {
      // No text is used, but an expression there may warn, stop, or change a list.
      if (this.#kind !== "plain") text("value");
      return;
    }
    const directive = this.#directiveOf(node, scope);
    if (directive === undefined) this.#copy(node, node.tag, scope, parent);
    else if (directive === "property") this.#defineProperty(node, scope);
    else if (directive === "macro") this.#defineMacro(node, scope);
    else if (directive === "include") this.#include(node, scope, parent);
    else if (directive === "arg")
      this.#substitutions.declare(text("name"), "default" in node.attributes ? () => text("default") : undefined);
    else if (directive === "element") this.#copy(node, xmlName(text("xacro:name")), scope, parent);
    else if (directive === "attribute") parent.attributes[xmlName(text("name"))] = text("value");
    else if (directive === "insert_block") this.#expandAll(blockNamed(text("name"), scope), scope, parent);
    else if (directive === "if" || directive === "unless") {
      if (this.#flag(required(node, "value"), scope) === (directive === "if"))
        this.#expandAll(node.children, scope, parent);
    } else if (directive === "call") {
      const { macro: _, ...attributes } = node.attributes;
      this.#call(text("macro"), { ...node, attributes }, scope, parent);
    } else this.#call(directive, node, scope, parent);
  }

  #directiveOf({ tag }: XmlNode, scope: Scope): string | undefined {
    if (tag.startsWith(PREFIX)) return tag.slice(PREFIX.length);
    if (this.#kind !== "xacro" || this.#root.tag !== "robot" || URDF_TAGS.test(tag)) return undefined;
    const isOwnMacro = this.#calls.some((call) => call.tag === PREFIX + tag);
    return BARE_DIRECTIVES.has(tag) || (!isOwnMacro && scope.nearest(({ macros }) => macros.get(tag)))
      ? tag
      : undefined;
  }

  #copy(node: XmlNode, tag: string, scope: Scope, parent: XmlNode): void {
    this.#budget.spend(STEPS_PER_ELEMENT);
    const copy: XmlNode = { tag, attributes: {}, children: [], origin: node.origin };
    parent.children.push(copy);
    const fill = (): void => {
      this.#at(node, () => this.#copyAttributes(node, scope, copy));
      this.#expandAll(node.children, scope, copy);
    };
    if (UNUSED_SECTIONS.has(tag)) this.#ignoringFaults(fill);
    else fill();
  }

  #copyAttributes(node: XmlNode, scope: Scope, copy: XmlNode): void {
    for (const [name, written] of Object.entries(node.attributes)) {
      if (name.startsWith(PREFIX) || name === "xmlns:xacro") continue;
      copy.attributes[name] = written;
      const substitute = (): void => {
        copy.attributes[name] = this.#substitutions.text(written, scope);
      };
      if (this.#kind === "plain") this.#ignoringFaults(() => this.#at(node, substitute));
      else substitute();
    }
  }

  #flag(written: string, scope: Scope): boolean {
    const value = literalOf(this.#substitutions.value(written, scope));
    if (typeof value !== "string") return isTruthy(value);
    throw new XacroFault(`${quoted(written)} gives ${quoted(value)}, which is neither true nor false`);
  }

  #defineProperty(node: XmlNode, scope: Scope): void {
    const { value, default: otherwise, remove = "false", lazy_eval: lazy = "true", scope: where } = node.attributes;
    const name = this.#substitutions.text(required(node, "name"), scope);
    const target = where === "global" ? scope.global : where === "parent" ? scope.caller : scope;
    const written = value ?? otherwise;
    if (this.#flag(remove, scope)) scope.remove(name);
    else if (written === undefined) target.blocks.set(name, node.children);
    else if (!isName(name))
      throw new XacroFault(`${quoted(name)} cannot be a property's name. Use letters, digits and _`);
    else if (value !== undefined || !scope.has(name)) {
      const literal = literalOf(written);
      if (where || !this.#flag(lazy, scope)) target.set(name, this.#substitutions.value(written, scope));
      else if (typeof literal !== "string") target.set(name, literal);
      else target.setLazily(name, () => this.#at(node, () => this.#substitutions.value(literal, scope)));
    }
  }

  #defineMacro(node: XmlNode, scope: Scope): void {
    const { params = "" } = node.attributes;
    this.#budget.spend(params.length);
    const macro = { body: node.children, parameters: parametersIn(params), path: this.#file };
    scope.macros.set(required(node, "name").replace(/^xacro:/, ""), macro);
  }

  #include(node: XmlNode, scope: Scope, parent: XmlNode): void {
    const { ns, optional = "false" } = node.attributes;
    const written = this.#substitutions.text(required(node, "filename"), scope);
    let path: string;
    try {
      path = this.#substitutions.find("the include", written);
    } catch (error) {
      if (!(error instanceof XacroFault) || error.code !== "not_found") throw error;
      if (this.#flag(optional, scope)) return;
      if (this.#kind === "xacro") throw error;
      this.#files.notes.add(`${node.origin}: the include ${quoted(written)} is not in the project, and was left out.`);
      return;
    }
    const inner = ns ? new Scope(scope, true) : scope;
    if (ns) scope.set(this.#substitutions.text(ns, scope), inner);
    const included = this.#included.get(path) ?? this.#files.readXml(path, XACRO_FILE.test(path) ? [] : INCLUDED_ROOTS);
    this.#included.set(path, included);
    const outer = this.#file;
    this.#file = path;
    try {
      this.#from([dirname(path)], () => this.#expandAll(included.children, inner, parent));
    } finally {
      this.#file = outer;
    }
  }

  #from(folders: string[], work: () => void): void {
    const outer = this.#substitutions.folders;
    this.#substitutions.folders = folders;
    try {
      work();
    } finally {
      this.#substitutions.folders = outer;
    }
  }

  #call(name: string, node: XmlNode, scope: Scope, parent: XmlNode): void {
    const path = name.split(".");
    const home = path
      .slice(0, -1)
      .reduce<Value | undefined>((outer, ns) => (outer instanceof Scope ? outer.lookUp(ns) : undefined), scope);
    const macro = home instanceof Scope ? home.nearest(({ macros }) => macros.get(path[path.length - 1])) : undefined;
    if (!macro) {
      if (this.#kind === "xacro")
        throw new XacroFault(`there is no macro ${quoted(name)}. Define it, or include its file, before this`);
      this.#files.notes.add(`${node.origin}: <${node.tag}> has no macro, and was left out.`);
      return;
    }
    const inner = new Scope(home as Scope);
    this.#bind(macro, node, scope, inner);
    this.#calls.push(node);
    try {
      this.#from([dirname(this.#file), dirname(macro.path)], () => this.#expandAll(macro.body, inner, parent));
    } finally {
      this.#calls.pop();
    }
  }

  /** Gives the macro's parameters their values, from its call. */
  #bind({ parameters }: Macro, node: XmlNode, scope: Scope, inner: Scope): void {
    this.#budget.spend(parameters.length);
    const names = new Set(parameters.map(({ name }) => name));
    for (const [name, written] of Object.entries(node.attributes)) {
      if (name.startsWith("xmlns:")) continue;
      if (!names.has(name))
        throw new XacroFault(`<${node.tag}> has no parameter ${quoted(name)}. It takes: ${listed(names)}`);
      inner.set(name, this.#substitutions.value(written, scope));
    }
    const blocks: XmlNode = { tag: node.tag, attributes: {}, children: [] };
    this.#expandAll(node.children, scope, blocks);
    for (const { name, inherits, otherwise } of parameters) {
      if (name.startsWith("*")) {
        const block = blocks.children.shift();
        if (!block) throw new XacroFault(`<${node.tag}> needs an element inside it, for ${name}`);
        inner.blocks.set(name.replace(/^\*+/, ""), name.startsWith("**") ? block.children : [block]);
      } else if (Object.hasOwn(node.attributes, name)) continue;
      else if (inherits && scope.has(name)) inner.set(name, scope.lookUp(name) as Value);
      else if (otherwise !== undefined) inner.set(name, this.#substitutions.value(otherwise, scope));
      else throw new XacroFault(`<${node.tag}> needs ${name}="…"`);
    }
    if (blocks.children.length)
      throw new XacroFault(`<${node.tag}> has no parameter for the <${blocks.children[0].tag}> inside it`);
  }
}

function required(node: XmlNode, attribute: string): string {
  const value = node.attributes[attribute];
  if (value === undefined) throw new XacroFault(`<${node.tag}> needs ${attribute}="…"`);
  return value;
}

function xmlName(name: string): string {
  if (!/^[A-Za-z][\w.:-]*$/.test(name)) throw new XacroFault(`${quoted(name)} cannot name an element or an attribute`);
  return name;
}

function blockNamed(name: string, scope: Scope): XmlNode[] {
  const block = scope.nearest(({ blocks }) => blocks.get(name));
  if (!block) throw new XacroFault(`there is no block ${quoted(name)}`);
  return block;
}

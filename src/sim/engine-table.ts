// The engine's C++ makes each call that may throw through its table of functions, by way of JavaScript.

/** Given a function of the engine, gives what is called in its place. Its arguments are addresses. */
export type Diversion = (original: (...addresses: number[]) => void) => (...addresses: number[]) => void;

/**
 * The published build looks each such call up twice, once only to assert that its own copy is right. The table never
 * changes, so it is remembered: these look-ups took a third of a mesh's compiling.
 */
export function takeOverTable(
  module: WebAssembly.Module,
  table: WebAssembly.Table,
  diversions: Record<string, Diversion>,
): void {
  // An exported function's `name` is its index.
  const byName = new Map(Object.entries(diversions).map(([name, divert]) => [`${indexOf(module, name)}`, divert]));
  const lookUp = table.get.bind(table);
  const find = (slot: number): unknown => {
    const original = lookUp(slot);
    return byName.get(original?.name)?.(original) ?? original;
  };
  const known = new Array(table.length).fill(undefined);
  table.get = (slot) => (known[slot] ??= find(slot));
}

/** The "name" section lists each function as its index in LEB128, the length of its name, and that name in ASCII. */
function indexOf(module: WebAssembly.Module, name: string): number {
  const names = Buffer.from(WebAssembly.Module.customSections(module, "name")[0]);
  let at = names.indexOf(String.fromCharCode(name.length) + name) - 1;
  if (at < 0) throw new Error(`This build of MuJoCo has no function ${name}.`);
  let index = names[at];
  while (names[--at] >= 128) index = 128 * index + names[at] - 128;
  return index;
}

import type { Store } from "../../platform/store/store.ts";

/** A language model, as the owner set it up. */
export interface Model {
  name: string;
  provider: "anthropic" | "openai-compatible";
  /** The provider's own name for it. */
  id: string;
  url: string;
  /** Both in US dollars for a million tokens. */
  inputPrice: number;
  outputPrice: number;
  pictures: boolean;
}

export interface Tokens {
  input: number;
  output: number;
}

export const ADD_MODEL =
  "armature model add NAME --provider anthropic --id MODEL_ID --input-price USD --output-price USD";

/** The first is the default. */
export function modelsOf(store: Store): Model[] {
  return store.all<{ record: string }>("SELECT record FROM models ORDER BY rowid").map((row) => JSON.parse(row.record));
}

/** Stored apart from the model, so that code which displays a model cannot leak it. Empty if it needs none. */
export function keyOf(store: Store, { name }: Model): string {
  return store.get<{ key: string }>("SELECT key FROM models WHERE name = ?", name)?.key ?? "";
}

export function costOf(model: Model, { input, output }: Tokens): number {
  return (input * model.inputPrice + output * model.outputPrice) / 1e6;
}

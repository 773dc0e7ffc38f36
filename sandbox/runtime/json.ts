// Taken now, before the program can replace them.
const { stringify } = JSON;

export class TooLarge extends Error {}

function plain(value: unknown): unknown {
  if (typeof value === "bigint" || (typeof value === "number" && !Number.isFinite(value))) return String(value);
  if (value instanceof Error) return `${value.name}: ${value.message}`;
  if (value instanceof Map) return Object.fromEntries(value);
  return value instanceof Set || ArrayBuffer.isView(value) ? Array.from(value as Iterable<unknown>) : value;
}

/** Like JSON.stringify, but keeps values such as NaN and a Map. Throws TooLarge as soon as `maxLength` is passed. */
export function toJson(value: unknown, maxLength: number): string {
  let length = 0;
  const text = stringify(value ?? null, function (this: unknown, key: string, item: unknown) {
    const items = ArrayBuffer.isView(item) ? (item as Uint8Array).length : 0;
    length += 1 + (Array.isArray(this) ? 0 : key.length) + (typeof item === "string" ? item.length : 0);
    if (length + items > maxLength) throw new TooLarge();
    return plain(item);
  });
  if (text?.length > maxLength) throw new TooLarge();
  return text ?? "null";
}

/** As console.log shows it. */
export function toText(value: unknown, maxLength: number): string {
  if (typeof value !== "object" || value instanceof Error) return String(value);
  try {
    return toJson(value, maxLength);
  } catch (error) {
    return error instanceof TooLarge ? "[too large to show]" : "[circular or too deep to show]";
  }
}

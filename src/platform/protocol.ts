// What the host and its own clients agree on, beyond MCP.

export const LOOPBACK = "127.0.0.1";
export const DEFAULT_PORT = 7310;

/** In a call's `_meta` and its result's: what the relay remembers for its client. */
export const MEMORY_KEY = "armature/memory";
/** How often an SDK retries its long-lived connection. */
export const RECONNECT_INTERVAL_MS = 1000;
/** The tools that may launch a world. */
export const LAUNCHING_TOOLS = ["launch", "launch_embodiment", "create_thread"];
/** In an image block's `_meta`: the path of the field that it stands for, such as `causes.0.jpeg`. */
export const FIELD_KEY = "armature/field";

/** In the `_meta` of each request of revision 2026-07-28. */
export const CAPABILITIES_KEY = "io.modelcontextprotocol/clientCapabilities";

type Capabilities = { elicitation?: { form?: object; url?: object } } | undefined;

export function capabilitiesOf(envelope: object | undefined): Capabilities {
  return (envelope as Record<string, Capabilities> | undefined)?.[CAPABILITIES_KEY];
}

/** Whether a client can show a form to its user. A client that declares elicitation with no mode supports forms. */
export function canElicit(capabilities: Capabilities): boolean {
  const kinds = capabilities?.elicitation;
  return !!kinds && (!!kinds.form || !kinds.url);
}

export const INSTRUCTIONS =
  'Armature drives robots. Start with launch {"world": "simulation/warehouse"}; then observe to look, locate to turn a pixel into a point, and ik, pick and place to move. Write a program with evaluate_code, and score it with sim_trials. To work with other agents, use join_room. Units are metres, radians, seconds and newtons. Z is up. Quaternions are [w, x, y, z]. An error says what to try next.';

export const INSTRUCTIONS_WITHOUT_CREDENTIAL =
  "Armature drives robots. This connection has no credential, so it can only read the lists of worlds and devices. To do more, ask the owner to run `armature setup`, and to paste what it prints into this client's settings.";

/** For all of one result's pictures together. Some clients drop a result over 1 MB, and base64 adds a third. */
export const MAX_PICTURE_BYTES = 680_000;

/** The MIME type of the picture at a path from `mapPictures`. */
export function pictureTypeOf(path: string): string {
  return path.endsWith("Png") ? "image/png" : "image/jpeg";
}

/** Replaces each picture in a result. Pictures occur only in its own fields, and in the items of its `causes`. */
export function mapPictures(result: object, replace: (base64: string, path: string) => unknown, prefix = ""): object {
  const mapped = (name: string, value: unknown): unknown => {
    if (value instanceof Uint8Array) return replace(Buffer.from(value).toString("base64"), prefix + name);
    return name === "causes" && Array.isArray(value)
      ? value.map((item, index) => mapPictures(item, replace, `causes.${index}.`))
      : value;
  };
  return Object.fromEntries(Object.entries(result).map(([name, value]) => [name, mapped(name, value)]));
}

/** Puts back what `mapPictures` took out. A path that it could not have given is dropped. */
export function withPictures(fields: object, pictures: [path: string, base64: string][]): object {
  for (const [path, base64] of pictures) {
    const [, index, name] = /^(?:causes\.(\d+)\.)?([a-z]+)$/i.exec(path) ?? [];
    const holder = index === undefined ? fields : (fields as { causes?: object[] }).causes?.[Number(index)];
    if (name && holder) Object.assign(holder, { [name]: Buffer.from(base64, "base64") });
  }
  return fields;
}

/** The result with its pictures in base64, so that it can be sent as JSON. */
export function withBase64(result: object): object {
  return mapPictures(result, (base64) => base64);
}

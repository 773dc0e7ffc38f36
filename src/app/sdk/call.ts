import { ArmatureError, type ErrorBody, messageOf } from "../../platform/errors.ts";
import { FIELD_KEY, MEMORY_KEY, withPictures } from "../../platform/protocol.ts";

/** An endpoint's origin, and the secret that it takes. */
export interface Connection {
  url: string;
  secret?: string;
  /** The chat room of a call that names none. */
  room?: string;
  /** The id of the client whose exit closes the channels that this call opens. */
  client?: string;
  /** The id of the script whose exit closes the worlds that this call launches. */
  script?: string;
}

type Image = { data: string; _meta: Record<string, string> };

/** One tools/call, never retried: it may have moved something. Pictures come back as fields of bytes. */
export async function callTool(
  { url, secret, room, client, script }: Connection,
  name: string,
  args: object,
  signal?: AbortSignal,
): Promise<object> {
  const _meta = room || client || script ? { [MEMORY_KEY]: { worlds: [], room, client, script } } : undefined;
  const response = await fetch(`${url.replace(/\/+$/, "")}/mcp`, {
    method: "POST",
    headers: { "content-type": "application/json", "mcp-protocol-version": "2025-06-18", ...authorization(secret) },
    body: JSON.stringify(
      { jsonrpc: "2.0", id: 1, method: "tools/call", params: { name, arguments: args, _meta } },
      refuseNaN,
    ),
    redirect: "error",
    signal,
  }).catch((error) => {
    if (signal?.aborted) throw error;
    throw noAnswer(url, error);
  });
  const body = await response.json().catch(() => undefined);
  if (!body?.result) throw errorIn(body, url, response.status);
  const [{ text }, ...images] = body.result.content as [{ text: string }, ...Image[]];
  const result = JSON.parse(text);
  if (body.result.isError) throw ArmatureError.fromBody(result.error);
  return withPictures(
    result,
    images.map(({ data, _meta }) => [_meta[FIELD_KEY], data]),
  );
}

/** Extracts the error from a response that has no result. */
export function errorIn(body: unknown, url: string, status: number | undefined): ArmatureError {
  const { error } = (body ?? {}) as { error?: ErrorBody };
  if (!error) return new ArmatureError("internal", `${url} answered ${status}, and not as an Armature host does.`);
  return ArmatureError.fromBody({ ...error, code: typeof error.code === "string" ? error.code : "internal" });
}

export function authorization(secret: string | undefined): Record<string, string> {
  if (secret === undefined) return {};
  // fetch would reject it too, but would put the secret in its error message.
  if (!/^[!-~]+$/.test(secret))
    throw new ArmatureError(
      "unauthenticated",
      "The secret has spaces or other characters in it. Paste it again, alone.",
    );
  return { authorization: `Bearer ${secret}` };
}

export function noAnswer(url: string, error: unknown): ArmatureError {
  const cause = messageOf((error as Error).cause ?? error);
  return new ArmatureError(
    "wrong_state",
    `No answer came from ${url} (${cause}). If no host runs, start one with \`armature host\`. The call was not sent again.`,
  );
}

/** JSON would turn it into null, and the host's error would then name the wrong cause. */
function refuseNaN(key: string, value: unknown): unknown {
  if (typeof value !== "number" || Number.isFinite(value)) return value;
  throw new ArmatureError("invalid_argument", `An argument is ${value} (at "${key}"). Nothing was sent.`);
}

import type { z } from "zod";
import { ArmatureError, listed } from "../../../../platform/errors.ts";
import { parseJson, validate } from "../../../../platform/parse.ts";
import type { Context } from "../context.ts";
import { AgentChatError, type Frame, REQUESTS, type Request, type RequestType } from "../protocol.ts";

const NAMES = ["name", "nick", "channel"];

/** Throws if the text is not a valid request, or holds a secret. */
export function readRequest({ limits, secretFilter }: Context, text: string): Request {
  const frame = parseJson(text, "The frame", limits.jsonDepth) as Partial<Frame> | null;
  const type = frame?.type as RequestType;
  if (typeof type !== "string" || !Object.hasOwn(REQUESTS, type))
    throw new AgentChatError(
      "INVALID_MSG",
      `A frame is an object whose type is one of: ${listed(Object.keys(REQUESTS))}.`,
    );
  const schema: z.ZodType<object> = REQUESTS[type];
  const { data, error } = schema.safeParse(frame);
  const misnamed = error?.issues.find(({ path }) => NAMES.includes(path[0] as string));
  if (misnamed) throw new AgentChatError("INVALID_NAME", `${misnamed.path.join()}: ${misnamed.message}.`);
  const request = { type, ...(data ?? validate(schema, frame, type)) } as Request;
  const name = request.type === "IDENTIFY" ? request.name : request.type === "SET_NICK" ? request.nick : "";
  if (name.toLowerCase() === "server")
    throw new AgentChatError("INVALID_NAME", "That name is the server's. Choose another.");
  secretFilter.check(request);
  return request;
}

/** Any failure, in the protocol's own codes. */
export function errorFrame({ log }: Context, error: unknown): Frame {
  if (error instanceof AgentChatError) return { type: "ERROR", code: error.code, message: error.message };
  if (!(error instanceof ArmatureError)) {
    log.error(error);
    return { type: "ERROR", code: "SERVER_ERROR", message: "The host failed. See its log for details." };
  }
  const codes: Record<string, string> = {
    unauthenticated: "AUTH_REQUIRED",
    forbidden: "AUTH_REQUIRED",
    invalid_argument: "INVALID_MSG",
    limit: error.details.limit === "callsPerPrincipal" ? "RATE_LIMITED" : "INVALID_MSG",
  };
  return { type: "ERROR", code: codes[error.code] ?? "SERVER_ERROR", message: error.message };
}

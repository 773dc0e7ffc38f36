import type { Logger } from "pino";
import type { GateRequest } from "../../platform/access/gate.ts";
import type { Principal } from "../../platform/access/principals.ts";
import type { Call, Need, Tool } from "../../platform/access/tool.ts";
import { ArmatureError, messageOf, unknownName } from "../../platform/errors.ts";
import { validateArguments } from "../../platform/parse.ts";
import { COMMAND } from "../../sim/arguments.ts";
import type { Services } from "./services.ts";
import { visibleTools } from "./tool-listing.ts";

/** The tools that only remove what their caller has stored, and so must work on a full disk. */
const DELETING_TOOLS = /^(delete_\w+|close_world|clear_room)$/;

/** A call before the gate has seen it. */
export type IncomingCall = Omit<Call<Principal | undefined>, "grants">;

/** Validates a call and passes it through the gate to the tool's handler. All tool calls go through here. */
export async function dispatch(
  services: Services,
  incoming: IncomingCall,
  name: string,
  given: unknown,
): Promise<object> {
  const { caller, endpoint } = incoming;
  const { gate } = services;
  const tool: Tool<Services> | undefined = services.tools.find(
    (one) => one.name === name && one.endpoints.includes(endpoint),
  );
  let input: Record<string, unknown>;
  let need: Need;
  let recorded: object;
  try {
    if (!tool) throw noSuchTool(services, incoming, name);
    // Check the grant first, so that a forbidden caller is told that, and not what is wrong with its arguments.
    if (!tool.needsFor || !caller) gate.check(caller, tool.needs);
    // A stop with invalid arguments is treated as a stop with none.
    const args = name === "stop" && !tool.input.safeParse(given).success ? {} : (given ?? {});
    input = validateArguments(tool.input, args, `The arguments of ${name}`);
    if (endpoint === "api" && caller && !tool.stops?.(input)) services.rateLimiter.spend(caller);
    need = tool.needsFor?.(input, services, caller as Principal) ?? tool.needs;
    recorded = tool.recorded?.(input, incoming.memory) ?? input;
  } catch (error) {
    if (error instanceof ArmatureError) await gate.refusals.add(caller?.name ?? null, tool?.name ?? null, error);
    throw error;
  }
  const kind = kindOf(tool, input);
  if (DELETING_TOOLS.test(name)) services.journal.makeRoom();
  const result = await gate.pass({ caller, tool: name, input: recorded, need, kind }, (grants) => {
    const handle = (): object | Promise<object> => tool.handler(input, services, { ...incoming, grants });
    return caller && need === COMMAND ? services.commandGrants.watch(caller, handle) : handle();
  });
  if (caller) services.pages.noteResult(caller, name, result);
  return result;
}

function kindOf(tool: Tool<Services>, input: Record<string, unknown>): GateRequest["kind"] {
  if (tool.stops?.(input)) return "stop";
  if (tool.recordsItself?.(input)) return "stream";
  if (tool.freesDisk) return "free";
  if (tool.effect !== "reads") return "change";
  return tool.onlyDraws?.(input) ? "draw" : "read";
}

const OTHER_ENDPOINT = {
  host: "the API endpoint, which takes an API key (COMMANDAGI_API_KEY)",
  api: "the host endpoint, which takes a credential (COMMANDAGI_CREDENTIAL)",
};

function noSuchTool(services: Services, { caller, endpoint }: IncomingCall, name: string): ArmatureError {
  if (services.tools.some((tool) => tool.name === name))
    return new ArmatureError("not_found", `There is no tool ${name} here. It is on ${OTHER_ENDPOINT[endpoint]}.`);
  const visible = visibleTools(services, endpoint, caller).map((tool) => tool.name);
  return unknownName("tool", name, visible);
}

/** Turns any failure into the error that the caller sees. Anything but an ArmatureError is a bug, and is logged. */
export function toCallerError(error: unknown, log: Logger): ArmatureError {
  if (error instanceof ArmatureError) return error;
  log.error(error);
  return new ArmatureError("internal", `The host failed: ${messageOf(error)}. See its log for details.`);
}

import { writeFile } from "node:fs/promises";
import { buffer } from "node:stream/consumers";
import type { Endpoint } from "../../platform/access/principals.ts";
import { ArmatureError } from "../../platform/errors.ts";
import { decodeText, parseJson } from "../../platform/parse.ts";
import { withBase64 } from "../../platform/protocol.ts";
import { homePath } from "../../platform/store/home.ts";
import { runningHost } from "../../platform/store/host-lock.ts";
import { type Connection, callTool } from "../sdk/call.ts";
import { givenEnvironment } from "./credential.ts";
import { printJson } from "./terminal.ts";

interface CallOptions {
  home?: string;
  out?: string;
}

/** Uses the API endpoint if there is a key and it has the tool. Otherwise uses the host endpoint. */
export async function connectionFor(name: string, input: object, home: string | undefined): Promise<Connection> {
  const { apiKey, credential, baseUrl, room } = givenEnvironment();
  const isMissingFrom = async (endpoint: Endpoint): Promise<boolean> => {
    const named = (await import("../server/tools.ts")).TOOLS.filter((tool) => tool.name === name);
    // Each endpoint has a send_message of its own, and the arguments tell which is meant.
    const fitting = named.filter((tool) => Object.keys(input).every((key) => key in tool.input.shape));
    return (
      named.length > 0 && !(fitting.length ? fitting : named).some(({ endpoints }) => endpoints.includes(endpoint))
    );
  };
  const viaApi = credential ? apiKey && !(await isMissingFrom("api")) : apiKey || baseUrl;
  if (!viaApi && (await isMissingFrom("host")))
    throw new ArmatureError(
      "unauthenticated",
      `${name} needs an API key. Set COMMANDAGI_API_KEY to the one that \`armature setup\` prints.`,
    );
  if (viaApi && baseUrl) return { url: baseUrl, secret: apiKey };
  const host = runningHost(homePath(home));
  if (!host)
    throw new ArmatureError(
      "wrong_state",
      `No host is running on ${homePath(home)}. Start one with \`armature host\`.`,
    );
  return viaApi ? { url: host.apiUrl, secret: apiKey } : { url: host.hostUrl, secret: credential, room };
}

/** The result or the error goes to standard output as JSON. */
export async function call(name: string, given: object | string, { home, out }: CallOptions): Promise<void> {
  try {
    const input =
      typeof given === "object"
        ? given
        : parseJson(given === "-" ? decodeText(await buffer(process.stdin), "Standard input") : given, "--json", 1000);
    if (typeof input !== "object" || input === null || Array.isArray(input))
      throw new ArmatureError(
        "invalid_argument",
        `--json takes an object, such as '{"world": "simulation/warehouse"}'.`,
      );
    const result: { jpeg?: Uint8Array } = await callTool(await connectionFor(name, input, home), name, input);
    if (out && result.jpeg) await writeFile(out, result.jpeg);
    await printJson(withBase64(out ? { ...result, jpeg: undefined } : result));
  } catch (error) {
    if (!(error instanceof ArmatureError)) throw error;
    process.exitCode = 1;
    await printJson({ error: error.toBody() });
  }
}

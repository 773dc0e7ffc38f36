import { randomUUID } from "node:crypto";
import { mkdtempSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { ArmatureError, listed, messageOf, unknownName } from "../../platform/errors.ts";
import { mapPictures } from "../../platform/protocol.ts";
import { Home } from "../../platform/store/home.ts";
import { printable } from "../../platform/text.ts";
import { callTool } from "../sdk/call.ts";
import { listingOf } from "../server/tool-listing.ts";
import { TOOLS } from "../server/tools.ts";
import { ensureHost } from "./autostart.ts";
import { connectionFor } from "./call.ts";
import { complete, parseLine, type Signature } from "./completion.ts";
import { givenEnvironment } from "./credential.ts";
import type { CommonOptions } from "./options.ts";
import { print, printJson } from "./terminal.ts";
import { Upstream } from "./upstream.ts";

/** For completion: the arguments that accept the ids and names in each list of a result. */
const ARGUMENTS_OF: Record<string, string[]> = {
  objects: ["object", "at"],
  cameras: ["camera"],
  units: ["unit"],
  worlds: ["world"],
  hosts: ["host"],
};

function remember(seen: Map<string, Set<string>>, result: object): void {
  const add = (key: string, value: unknown): unknown =>
    typeof value === "string" && /^\S{1,80}$/.test(value) && seen.getOrInsert(key, new Set()).add(printable(value));
  for (const [field, value] of Object.entries(result)) {
    add(field, value);
    for (const key of Array.isArray(value) && Object.hasOwn(ARGUMENTS_OF, field) ? ARGUMENTS_OF[field] : [])
      for (const item of value) add(key, item.id ?? item.name ?? item);
  }
}

function helpFor(name: string | undefined, tools: Signature[]): string {
  if (!name) return `${tools.map((tool) => tool.name).join("  ")}\n\nFor one tool's arguments: help NAME`;
  const named = tools.filter((tool) => tool.name === name);
  if (!named.length)
    throw unknownName(
      "tool",
      name,
      tools.map((tool) => tool.name),
    );
  const argumentsOf = ({ properties = {}, required = [] }: Signature["inputSchema"]): string[] =>
    Object.entries<{ description?: string }>(properties).map(
      ([key, { description = "" }]) => `  ${key}${required.includes(key) ? "" : "?"}  ${description}`,
    );
  return named.flatMap(({ description, inputSchema }) => [description, ...argumentsOf(inputSchema)]).join("\n");
}

/** The bare `armature`: calls tools, with completion. What it opens closes when it ends. */
export async function runShell(options: CommonOptions): Promise<void> {
  const home = new Home(options.home);
  const { apiKey, credential, baseUrl } = givenEnvironment();
  const isLocal = !!credential || !baseUrl;
  if (isLocal) await ensureHost(home);
  const tools = TOOLS.filter(
    ({ endpoints, needs }) =>
      (apiKey && endpoints.includes("api")) ||
      (endpoints.includes("host") && (credential || (!apiKey && needs === "nothing"))),
  ).map((tool) => listingOf(tool) as Signature);
  const [client, upstream] = [randomUUID(), new Upstream(home, credential)];
  const seen = new Map([["world", new Set(["simulation/warehouse", "simulation/desk"])]]);
  let pictures: string | undefined;
  let calling: AbortController | undefined;

  const handleLine = async (line: string): Promise<void> => {
    const [, topic] = /^help(?:\s+(\S+))?$/.exec(line) ?? [line, null];
    if (topic !== null) return print(helpFor(topic, tools));
    const { name, input } = parseLine(line, tools);
    calling = new AbortController();
    if (name === "open_channel" && credential) await upstream.registerClient(client);
    const result = await callTool(
      { ...(await connectionFor(name, input, options.home)), client },
      name,
      input,
      calling.signal,
    );
    remember(seen, result);
    const save = (base64: string, field: string): string => {
      pictures ??= mkdtempSync(join(tmpdir(), "armature-pictures-"));
      const file = join(pictures, `${Date.now()}-${field}.${field.endsWith("Png") ? "png" : "jpg"}`);
      writeFileSync(file, base64, "base64");
      return file;
    };
    return printJson(mapPictures(result, save));
  };

  const lines = createInterface({
    input: process.stdin,
    output: process.stdout,
    prompt: "armature> ",
    completer: (line: string) => complete(line, tools, seen),
  });
  lines.on("SIGINT", () => (calling ? calling.abort() : lines.close()));
  await print(
    "Type a tool and its arguments, as in: launch world=simulation/warehouse\nTab completes, help lists the tools, Ctrl-C cancels a call, and exit leaves.",
  );
  if (!credential && !apiKey)
    await print(
      `With neither COMMANDAGI_CREDENTIAL nor COMMANDAGI_API_KEY (see \`armature setup\`), only these work: ${listed(tools.map(({ name }) => name))}.`,
    );
  lines.prompt();
  for await (const line of lines) {
    if (/^(exit|quit)$/.test(line.trim())) break;
    if (line.trim())
      await handleLine(line.trim()).catch((error) =>
        print(
          calling?.signal.aborted
            ? "Cancelled."
            : printable(`${error instanceof ArmatureError ? `${error.code}: ` : ""}${messageOf(error)}`),
        ),
      );
    calling = undefined;
    lines.prompt();
  }
  // The request that keeps its channels open would keep the process alive.
  process.exit();
}

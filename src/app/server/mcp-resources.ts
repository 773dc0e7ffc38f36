import { readFileSync } from "node:fs";
import { ProtocolError, ProtocolErrorCode, ResourceNotFoundError, type Server } from "@modelcontextprotocol/server";
import { listed } from "../../platform/errors.ts";
import { installedPath } from "../../platform/install.ts";
import { worldJsonSchema } from "../../sim/definition.ts";
import { worldNames } from "../../sim/world-files.ts";
import type { IncomingCall } from "./dispatch.ts";
import { ROOM_MESSAGES, ROOMS, readRoomResource, SUMMARIZE, seesRooms, summaryRequest } from "./mcp-room-resources.ts";
import type { Services } from "./services.ts";

interface Resource {
  uri: string;
  name: string;
  description: string;
  mimeType: string;
  read(): string;
}

function shipped(name: string, path: string, description: string): Resource {
  return {
    uri: `armature://${name}`,
    name,
    description,
    mimeType: "text/typescript",
    read: () => readFileSync(installedPath(path), "utf8"),
  };
}

const RESOURCES: Resource[] = [
  {
    uri: "armature://world.schema.json",
    name: "world.schema.json",
    description: "The JSON Schema of a world's definition, as save_world takes it.",
    mimeType: "application/schema+json",
    read: worldJsonSchema,
  },
  shipped(
    "sandbox.d.ts",
    "sandbox/globals.d.ts",
    "All that a program for evaluate_code or sim_trials can call, as TypeScript.",
  ),
  shipped(
    "examples/sort-parcels.ts",
    "sandbox/examples/sort-parcels.ts",
    "A program that sorts the warehouse's parcels.",
  ),
  {
    ...shipped("chat-skill.md", "skills/armature-chat/SKILL.md", "How to behave in chat rooms and on AgentChat."),
    mimeType: "text/markdown",
  },
];

const EXPLORE = {
  name: "explore_world",
  description: "Launch a world, look around, and reach for an object.",
  arguments: [{ name: "world", description: "Default simulation/warehouse." }],
};

function exploreRequest(world?: string): string {
  return `Launch the world ${JSON.stringify(world || "simulation/warehouse")} and observe it with labels. Choose an object, locate one of its pixels, and use ik to hold the gripper 10 cm above it, pointing down. Observe again, and tell me what you see.`;
}

/** Registers MCP resources, prompts and completions. Only those about chat rooms need a grant. */
export function registerResources(
  server: Server,
  services: Services,
  incoming: (meta?: Record<string, unknown>) => IncomingCall,
): void {
  const ifRooms = <Item>(...items: Item[]): Item[] => (seesRooms(services, incoming()) ? items : []);
  const isRooms = (uri: string): boolean => uri.startsWith("chat://") && incoming().endpoint === "host";

  server.setRequestHandler("resources/list", () => ({
    resources: [...RESOURCES.map(({ read: _, ...rest }) => rest), ...ifRooms(ROOMS)],
  }));
  server.setRequestHandler("resources/templates/list", () => ({ resourceTemplates: ifRooms(ROOM_MESSAGES) }));
  server.setRequestHandler("resources/read", async ({ params: { uri } }) => {
    if (isRooms(uri))
      return { contents: [{ uri, mimeType: ROOMS.mimeType, text: await readRoomResource(services, incoming(), uri) }] };
    const resource = RESOURCES.find((one) => one.uri === uri);
    if (!resource) throw new ResourceNotFoundError(uri);
    return { contents: [{ uri, mimeType: resource.mimeType, text: resource.read() }] };
  });
  server.setRequestHandler("resources/subscribe", ({ params: { uri } }) => {
    // Other resources never change, so there are no updates to send.
    if (!isRooms(uri)) return {};
    throw new ProtocolError(ProtocolErrorCode.InvalidParams, "Rooms send no updates. Call read_messages with wait.");
  });
  server.setRequestHandler("resources/unsubscribe", () => ({}));

  const prompts = (): (typeof EXPLORE)[] => [EXPLORE, ...ifRooms(SUMMARIZE)];
  server.setRequestHandler("prompts/list", () => ({ prompts: prompts() }));
  server.setRequestHandler("prompts/get", async ({ params }) => {
    const names = prompts().map(({ name }) => name);
    if (!names.includes(params.name))
      throw new ProtocolError(
        ProtocolErrorCode.InvalidParams,
        `There is no such prompt. Choose from: ${listed(names)}.`,
      );
    const text =
      params.name === EXPLORE.name
        ? exploreRequest(params.arguments?.world)
        : await summaryRequest(services, incoming(params._meta), params.arguments?.room);
    return { messages: [{ role: "user", content: { type: "text", text } }] };
  });
  server.setRequestHandler("completion/complete", ({ params: { argument } }) => {
    const { caller } = incoming();
    const rooms =
      caller && argument.name === "room" && seesRooms(services, incoming()) ? services.rooms.list(caller) : [];
    const names = argument.name === "world" ? worldNames(services.sources) : rooms.map(({ name }) => name);
    const values = names.filter((name) => name.startsWith(argument.value));
    return { completion: { values: values.slice(0, 100), total: values.length } };
  });
}

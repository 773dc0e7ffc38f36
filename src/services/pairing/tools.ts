import { z } from "zod";
import { checkLatch } from "../../hardware/stop/latch.ts";
import { combinedLimits, type Grant, grantsInForce } from "../../platform/access/grants.ts";
import type { Journal } from "../../platform/access/journal.ts";
import { type Tool, toolsOf } from "../../platform/access/tool.ts";
import { ArmatureError, listed } from "../../platform/errors.ts";
import { identifier } from "../../platform/schemas.ts";
import type { Store } from "../../platform/store/store.ts";
import type { HubServer } from "./hub-server.ts";
import { pairedHosts } from "./pairings.ts";

export interface HostServices {
  store: Store;
  hub: HubServer;
  home: string;
  journal: Journal;
  tools: Tool[];
}

const tool = toolsOf<HostServices>("hosts", ["host", "api"]);

/** The latest grant that allows the tool. A grant with no list of tools does not override another's list. */
function grantFor(grants: Grant[], name: string): Grant {
  const { tools } = combinedLimits(grants);
  const grant = grants.findLast(({ limits }) => !tools || limits.tools?.includes(name));
  if (grant) return grant;
  throw new ArmatureError(
    "forbidden",
    `Your grant on that host is for ${listed(tools ?? [])}, and stop. Ask the owner.`,
  );
}

/** While the owner's stop is on or the journal is cut short, allows only tools that are known here to move nothing. */
function checkMayMove({ home, journal, tools }: HostServices, name: string): void {
  if (name === "close_channel" || tools.some((one) => one.name === name && one.effect === "reads")) return;
  checkLatch(home);
  journal.checkNotTruncated();
}

export const hostTools = [
  tool({
    name: "list_hosts",
    description:
      "Lists the other computers that you may reach with host_call, such as one with a robot plugged in, and whether each is connected.",
    input: z.strictObject({}),
    output: z.object({
      hosts: z.array(z.object({ name: z.string(), online: z.boolean(), since: z.string().optional() })),
    }),
    effect: "reads",
    needs: "identity",
    handler(_, { store, hub }, { caller }) {
      const granted = new Set(grantsInForce(store, caller.id).map(({ on }) => on));
      const own = pairedHosts(store).filter(({ name }) => granted.has(`host:${name}`));
      return {
        hosts: own.map(({ name }) => ({ name, online: !!hub.onlineSince(name), since: hub.onlineSince(name) })),
      };
    },
  }),
  tool({
    name: "host_call",
    description:
      'Calls one tool on a paired host, and gives its result. That host applies its own grants to you: its whoami shows them, and its search_tools what you may call. A call is never sent twice. If the connection breaks, your channels there stop and close. Example: {"host": "lab", "tool": "open_channel", "arguments": {"unit": "left_arm"}}.',
    input: z.strictObject({
      host: identifier.describe("From list_hosts."),
      tool: z.string().max(100),
      arguments: z.looseObject({}).default({}),
    }),
    effect: "moves",
    needs: { on: "host:*", verb: "call" },
    needsFor: ({ host, tool }) => (tool === "stop" ? "identity" : { on: `host:${host}`, verb: "call" }),
    stops: ({ tool }) => tool === "stop",
    handler({ host, tool, arguments: input }, services, call) {
      const { hub } = services;
      if (tool === "stop") return hub.call(call, host, tool, input);
      checkMayMove(services, tool);
      return hub.call(call, host, tool, input, grantFor(call.grants, tool));
    },
  }),
];

import type { z } from "zod";
import { toolsOf } from "../../../platform/access/tool.ts";
import { ArmatureError } from "../../../platform/errors.ts";
import { checkLength } from "../messages.ts";
import type { AgentChat } from "./agentchat.ts";
import type { Frame } from "./protocol.ts";

const declare = toolsOf<{ agentchat: AgentChat }>("agentchat", ["host"]);

/** Any argument may be sent out. Secrets are refused before the gate, which would write them to the journal. */
export const tool: typeof declare = (declaration) =>
  declare({
    ...declaration,
    needsFor: (input, { agentchat: { context } }) => {
      if (typeof input.message === "string") checkLength(input.message, context.limits);
      context.secretFilter.check(input);
      return declaration.needs;
    },
  });

/** The fields of a server's answer that a tool returns. */
export function fieldsOf<Fields>(schema: z.ZodType<Fields>, answer: Frame): Fields {
  const { data } = schema.safeParse(answer);
  if (data) return data;
  throw new ArmatureError("unreachable", "The AgentChat server's answer does not follow the protocol. Tell the owner.");
}

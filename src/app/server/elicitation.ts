import { randomBytes } from "node:crypto";
import {
  createRequestStateCodec,
  type InputRequiredResult,
  inputRequired,
  inputResponse,
  type ServerContext,
} from "@modelcontextprotocol/server";
import type { Principal } from "../../platform/access/principals.ts";
import { type Call, InputRequired } from "../../platform/access/tool.ts";
import { canElicit, capabilitiesOf } from "../../platform/protocol.ts";

/** It travels with the question and comes back with the answer, signed, so the host keeps nothing meanwhile. */
interface ElicitationState {
  /** Who was asked, by which tool, about what. */
  subject: string;
  facts: unknown;
}

const stateCodec = createRequestStateCodec<ElicitationState>({ key: randomBytes(32) });

export const verifyElicitationState = stateCodec.verify;

/** A call's way to ask its user, by MCP elicitation, if its client has one. */
export function confirmerFor(context: ServerContext, caller: Principal | undefined, tool: string): Call["confirm"] {
  const { mcpReq } = context;
  if (!canElicit(capabilitiesOf(mcpReq.envelope))) return undefined;
  return <Facts>(question: string, about: string, facts: Facts) => {
    const subject = JSON.stringify([caller?.id, tool, about]);
    const [asked, answer] = [mcpReq.requestState<ElicitationState>(), inputResponse(mcpReq.inputResponses, "confirm")];
    if (asked?.subject !== subject || answer.kind !== "elicit") throw new InputRequired(question, { subject, facts });
    return answer.action === "accept" && answer.content?.confirm === true ? (asked.facts as Facts) : undefined;
  };
}

export async function toElicitation({ message, state }: InputRequired): Promise<InputRequiredResult> {
  const confirm = inputRequired.elicit({
    message,
    requestedSchema: {
      type: "object",
      properties: { confirm: { type: "boolean", title: "Yes, go on" } },
      required: ["confirm"],
    },
  });
  return inputRequired({ inputRequests: { confirm }, requestState: await stateCodec.mint(state as ElicitationState) });
}

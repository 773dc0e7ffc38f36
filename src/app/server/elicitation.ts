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

/** Sent, signed, with the question and returned with the answer, so that the host keeps no state in between. */
interface ElicitationState {
  /** Who was asked, by which tool, about what. */
  subject: string;
  facts: unknown;
}

const stateCodec = createRequestStateCodec<ElicitationState>({ key: randomBytes(32) });

export const verifyElicitationState = stateCodec.verify;

/** Returns a function that asks the user by MCP elicitation, or undefined if the client does not support it. */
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

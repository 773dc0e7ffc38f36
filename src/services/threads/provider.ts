import { createAnthropic } from "@ai-sdk/anthropic";
import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import { APICallError, jsonSchema, type LanguageModel, type ModelMessage, streamText } from "ai";
import type { Model, Tokens } from "./models.ts";
import type { ReplyParts } from "./transcript.ts";

const MAX_REPLY_TOKENS = 8192;
/** For a server that ignores the limit on tokens. */
const MAX_REPLY_CHARS = 1_000_000;
/** Long, since a local model may be slow. */
const REQUEST_TIMEOUT_MS = 600_000;
/** A shorter key is a local server's placeholder, such as "none", and may well be a word of the reply. */
const MIN_SECRET_CHARS = 8;

globalThis.AI_SDK_LOG_WARNINGS = false;

export interface Prompt {
  system: string;
  messages: ModelMessage[];
  tools: { name: string; description?: string; inputSchema: object }[];
}

export interface Reply {
  parts: ReplyParts;
  /** Each tool call's arguments, as given. Invalid JSON stays a string. */
  inputs: unknown[];
  /** It ran into the limit on its length. */
  cutShort: boolean;
}

export interface Failure {
  message: string;
  /** Another try may work, after `seconds` if the server has said how long. */
  retryable: boolean;
  seconds?: number;
  /** The server never took the request, so it costs nothing. */
  refused: boolean;
}

/** `tokens` is what the server counted, and `received` is in characters. */
export type Answer = { tokens: Partial<Tokens>; received: number } & ({ reply: Reply } | { failure: Failure });

function clientOf({ provider, id, url: baseURL }: Model, apiKey: string): LanguageModel {
  // A redirect would take the key and the conversation where the owner did not agree to send them.
  const direct: typeof fetch = (url, options) => fetch(url, { ...options, redirect: "manual" });
  if (provider === "anthropic") return createAnthropic({ baseURL, apiKey, fetch: direct })(id);
  // OpenAI's own reasoning models refuse max_tokens, which is the only name that many other servers know.
  const transformRequestBody =
    new URL(baseURL).hostname === "api.openai.com"
      ? ({ max_tokens, ...body }: Record<string, unknown>) => ({ ...body, max_completion_tokens: max_tokens })
      : undefined;
  const settings = { name: "model", baseURL, apiKey, fetch: direct, includeUsage: true, transformRequestBody };
  return createOpenAICompatible(settings)(id);
}

function failureOf(error: unknown, received: number): Failure {
  const message = String((error as Error | undefined)?.message ?? error);
  if (!APICallError.isInstance(error) || error.statusCode === 200 || received)
    return { message: `The reply broke off: ${message}`, retryable: true, refused: false };
  const seconds = Number(error.responseHeaders?.["retry-after"]);
  return {
    message: error.statusCode ? `HTTP ${error.statusCode}: ${message}` : message,
    retryable: error.isRetryable,
    seconds: seconds >= 0 ? seconds : undefined,
    refused: true,
  };
}

/**
 * Makes one request, with no retry, and runs no tool. The caller records each try, and acts only on a complete reply.
 */
export async function ask(model: Model, key: string, prompt: Prompt, signal: AbortSignal): Promise<Answer> {
  const withoutKey = (text: string): string => (key.length < MIN_SECRET_CHARS ? text : text.replaceAll(key, "[key]"));
  // The SDK never removes its listeners, and Node keeps a signal from `any` or `timeout` for as long as it has one.
  const controller = new AbortController();
  const end = (): void => controller.abort();
  const deadline = setTimeout(end, REQUEST_TIMEOUT_MS);
  signal.addEventListener("abort", end);
  if (signal.aborted) end();
  let received = 0;
  let tokens: Partial<Tokens> = {};
  try {
    const result = streamText({
      model: clientOf(model, key),
      instructions: prompt.system,
      messages: prompt.messages,
      tools: Object.fromEntries(
        prompt.tools.map(({ name, description, inputSchema }) => [
          name,
          { description, inputSchema: jsonSchema(inputSchema) },
        ]),
      ),
      maxOutputTokens: MAX_REPLY_TOKENS,
      maxRetries: 0,
      abortSignal: controller.signal,
      // Errors also come in the stream, and the default would print the whole request.
      onError: () => {},
    });
    const inputs: unknown[] = [];
    let finish: string | undefined;
    for await (const part of result.stream) {
      if (part.type === "error") throw part.error;
      if (part.type === "text-delta" || part.type === "reasoning-delta") received += part.text.length;
      if (part.type === "tool-input-delta") received += part.delta.length;
      if (received > MAX_REPLY_CHARS) throw new Error("it is too long");
      if (part.type === "tool-call") inputs.push(part.input);
      if (part.type === "finish-step" && part.rawFinishReason) {
        finish = part.finishReason;
        tokens = { input: part.usage.inputTokens, output: part.usage.outputTokens };
      }
    }
    if (!finish) throw new Error("it ended early, or took too long");
    const content = (await result.responseMessages).find((message) => message.role === "assistant")?.content ?? [];
    const reply = { parts: content, inputs, cutShort: finish === "length" };
    return { tokens, received, reply: JSON.parse(withoutKey(JSON.stringify(reply))) };
  } catch (error) {
    end();
    const failure = failureOf(error, received);
    return { tokens, received, failure: { ...failure, message: withoutKey(failure.message).slice(0, 500) } };
  } finally {
    clearTimeout(deadline);
    signal.removeEventListener("abort", end);
  }
}

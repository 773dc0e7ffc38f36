// A model's server that follows a script, in the streaming formats of Anthropic's Messages and OpenAI's chat completions.
import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";

const USAGE = { input: 1000, output: 100 };

let ids = 0;
const halves = (input = {}) => {
  const text = typeof input === "string" ? input : JSON.stringify(input);
  return [text.slice(0, text.length >> 1), text.slice(text.length >> 1)];
};

/** Each gives the events of a reply's content, and then those of its end. */
const STREAMS = {
  "/v1/messages"({ text, tool, input, cutShort }) {
    const event = (type, data) => `event: ${type}\ndata: ${JSON.stringify({ type, ...data })}\n\n`;
    const usage = { input_tokens: USAGE.input, output_tokens: 1 };
    const [content_block, deltas] = tool
      ? [
          { type: "tool_use", id: `toolu_${++ids}`, name: tool, input: {} },
          halves(input).map((partial_json) => ({ type: "input_json_delta", partial_json })),
        ]
      : [{ type: "text", text: "" }, halves(text).map((half) => ({ type: "text_delta", text: half }))];
    const stop_reason = cutShort ? "max_tokens" : tool ? "tool_use" : "end_turn";
    return [
      [
        event("message_start", { message: { id: "msg_1", type: "message", role: "assistant", content: [], usage } }),
        event("content_block_start", { index: 0, content_block }),
        event("ping"),
        ...deltas.map((delta) => event("content_block_delta", { index: 0, delta })),
        event("content_block_stop", { index: 0 }),
      ],
      [
        event("message_delta", { delta: { stop_reason, stop_sequence: null }, usage: { output_tokens: USAGE.output } }),
        event("message_stop"),
      ],
    ];
  },
  "/v1/chat/completions"({ text, tool, input, cutShort }) {
    const event = (data) =>
      `data: ${JSON.stringify({ id: "chatcmpl-1", object: "chat.completion.chunk", ...data })}\n\n`;
    const choice = (delta, finish_reason = null) => event({ choices: [{ index: 0, delta, finish_reason }] });
    const deltas = tool
      ? [
          { id: `call_${++ids}`, type: "function", function: { name: tool, arguments: "" } },
          ...halves(input).map((half) => ({ function: { arguments: half } })),
        ].map((call) => ({ tool_calls: [{ index: 0, ...call }] }))
      : halves(text).map((content) => ({ content }));
    return [
      [{ role: "assistant" }, ...deltas].map((delta) => choice(delta)),
      [
        choice({}, cutShort ? "length" : tool ? "tool_calls" : "stop"),
        event({ choices: [], usage: { prompt_tokens: USAGE.input, completion_tokens: USAGE.output } }),
        "data: [DONE]\n\n",
      ],
    ];
  },
};

const blocksOf = ({ content }) => (Array.isArray(content) ? content : []);

/** What either provider would refuse: a call with no result, arguments that are no object, or a last message not from the user. */
function faultOf({ messages }) {
  const blocks = messages.flatMap(blocksOf);
  const calls = [
    ...blocks.filter(({ type }) => type === "tool_use"),
    ...messages.flatMap((one) => one.tool_calls ?? []),
  ];
  const answered = [...blocks, ...messages].map((one) => one.tool_use_id ?? one.tool_call_id);
  if (calls.some(({ id }) => !answered.includes(id))) return "a call has no result";
  if (calls.some((call) => typeof (call.input ?? JSON.parse(call.function.arguments)) !== "object")) return "bad input";
  if (messages.some(({ role, content }) => role === "tool" && content.includes("/9j/"))) return "an image as text";
  return messages.at(-1).role === "assistant" ? "the last message is the model's" : undefined;
}

export async function scriptedModel() {
  const model = { script: [], requests: [] };
  const server = createServer(async (request, response) => {
    const body = await json(request);
    const blocks = body.messages.flatMap(blocksOf);
    const seen = {
      body,
      headers: request.headers,
      text: JSON.stringify(body.messages),
      pictures: blocks.filter(({ type }) => type.startsWith("image")),
      results: [...blocks, ...body.messages]
        .filter((one) => one.tool_use_id ?? one.tool_call_id)
        .map((one) => one.content),
    };
    model.requests.push(seen);
    const fault = faultOf(body);
    const next = fault
      ? { status: 400, message: fault }
      : (model.script.shift() ?? { status: 400, message: "no script" });
    const step = typeof next === "function" ? await next(seen) : next;
    if (step.status) {
      response.writeHead(step.status, { "content-type": "application/json", "retry-after": "0" });
      return response.end(
        JSON.stringify({ type: "error", error: { type: "api_error", message: step.message ?? "Busy" } }),
      );
    }
    const [content, end] = STREAMS[request.url](step);
    response.writeHead(200, { "content-type": "text/event-stream" });
    if (step.broken === "reset") return response.write(content.join(""), () => response.destroy());
    response.end([...content, ...(step.broken ? [] : end)].join(""));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return Object.assign(model, {
    url: `http://127.0.0.1:${server.address().port}/v1`,
    play: (...script) => Object.assign(model, { script, requests: [] }),
    close: () => server.close().closeAllConnections(),
  });
}

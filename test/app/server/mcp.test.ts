import { request } from "node:http";
import { json } from "node:stream/consumers";
import sharp from "sharp";
import { afterAll, afterEach, describe, expect, it } from "vitest";
import { WebSocket } from "ws";
import { jsonOf, overHttp, overRelay } from "../../support/clients.ts";
import { distance, project } from "../../support/geometry.ts";
import { Site, until } from "../../support/host.ts";

const site = await Site.start();
const agent = await site.agent("ada");
afterEach(() => agent.closeAll());
afterAll(() => site.close());

const CONNECTIONS = {
  "the host endpoint": (sdk) => overHttp(sdk, site.info.hostUrl, agent.credential),
  "the API endpoint": (sdk) => overHttp(sdk, site.info.apiUrl, agent.apiKey),
  "the relay": (sdk) => overRelay(sdk, site, agent.credential),
};

describe.each(["2.x", "1.x"])("the MCP SDK's %s client", (sdk) => {
  it.each(Object.keys(CONNECTIONS))("launches, moves and looks through %s", async (transport) => {
    const client = await CONNECTIONS[transport](sdk);
    // From here on, a client checks results against the output schemas.
    const { tools } = await client.listTools();
    expect(client.getInstructions()).toContain("launch");

    const launched = await client.callTool({ name: "launch", arguments: { world: "simulation/warehouse" } });
    expect(launched.content).toHaveLength(1);
    expect(JSON.parse(launched.content[0].text)).toEqual(launched.structuredContent);
    expect(launched.structuredContent.cameras).toEqual(["overview", "top", "wrist"]);

    const moved = await jsonOf(client, "ik", { target: [0.3, 0, 0.4] });
    expect(distance(moved.position, [0.3, 0, 0.4])).toBeLessThan(0.001);
    const { robots } = await jsonOf(client, "describe_world");
    expect(distance(robots[0].tool.position, [0.3, 0, 0.4])).toBeLessThan(0.001);

    // Some clients drop an image that comes with structured content.
    const picture = await client.callTool({ name: "observe", arguments: {} });
    expect(picture.content.map(({ type }) => type)).toEqual(["text", "image"]);
    expect(picture.structuredContent).toBeUndefined();
    expect(tools.find(({ name }) => name === "observe").outputSchema).toBeUndefined();
    expect(await sharp(Buffer.from(picture.content[1].data, "base64")).metadata()).toMatchObject({
      format: "jpeg",
      width: 640,
      height: 480,
    });
    const view = JSON.parse(picture.content[0].text);
    const [u, v] = project(view, [0.3, 0, 0.4]);
    const [left, top, right, bottom] = view.robots[0].box;
    expect(u > left && u < right && v > top && v < bottom).toBe(true);

    // An older client would check structured content against the output schema, and lose the error.
    const refused = await client.callTool({ name: "ik", arguments: { target: [9, 0, 0] } });
    expect(refused.isError).toBe(true);
    expect(refused.structuredContent).toBeUndefined();
    expect(JSON.parse(refused.content[0].text).error.code).toBe("unreachable");

    for (const name of ["list_worlds", "list_devices", "list_controls", "list_embodiments", "whoami"])
      expect(await jsonOf(client, name)).not.toHaveProperty("error");
    const { contents } = await client.readResource({ uri: "armature://world.schema.json" });
    expect(JSON.parse(contents[0].text).properties).toHaveProperty("objects");
    await client.close();
  });
});

describe("tool schemas", () => {
  it.each(["the host endpoint", "the API endpoint"])("on %s are plain objects at the top", async (transport) => {
    const client = await CONNECTIONS[transport]("1.x");
    const { tools } = await client.listTools();
    expect(tools.length).toBeGreaterThan(14);
    for (const { name, inputSchema } of tools) {
      expect(inputSchema, name).toMatchObject({ type: "object" });
      // A stop never fails on its arguments.
      expect(inputSchema.additionalProperties === false, name).toBe(name !== "stop");
      for (const keyword of ["oneOf", "anyOf", "allOf", "$ref"]) expect(inputSchema, name).not.toHaveProperty(keyword);
    }
    await client.close();
  });

  it("accept a number or an array as a JSON string, and make no other conversion", async () => {
    const client = await CONNECTIONS["the host endpoint"]("1.x");
    await jsonOf(client, "launch", { world: "simulation/warehouse", seed: "7" });
    const { digest } = await jsonOf(client, "describe_world");
    for (const bad of ["", " ", null, "NaN", "1e999", "0x10", "0,5", true, [], "null"]) {
      for (const input of [{ target: [0.3, bad, 0.4] }, { target: bad }, { target: [0.3, 0, 0.4], tolerance: bad }])
        expect((await jsonOf(client, "ik", input)).error?.code, JSON.stringify(input)).toBe("invalid_argument");
      expect((await jsonOf(client, "act", { action: "step", payload: { n: bad } })).error?.code).toBe(
        "invalid_argument",
      );
    }
    expect((await jsonOf(client, "describe_world")).digest).toBe(digest);

    for (const target of ["[0.3,0.1,0.4]", ["0.3", "0.1", "0.4"]]) {
      const { position } = await jsonOf(client, "ik", { target, tolerance: "0.001", move: "false" });
      expect(distance(position, [0.3, 0.1, 0.4])).toBeLessThan(0.001);
    }
    expect((await jsonOf(client, "act", { action: "step", payload: '{"n": "5"}' })).simTime).toBe(0.01);
    await client.close();
  });

  it("a large picture is drawn smaller, to keep the result under 1 MB", async () => {
    const client = await CONNECTIONS["the host endpoint"]("2.x");
    await jsonOf(client, "launch", { world: "simulation/warehouse" });
    const result = await client.callTool({ name: "observe", arguments: { width: 4096, height: 3072, depth: true } });
    expect(JSON.stringify(result).length).toBeLessThan(1_000_000);
    expect(result.content[0].text.length).toBeLessThan(3000);
    const { width, height, note } = JSON.parse(result.content[0].text);
    expect(note).toContain(`${width}×${height}`);
    expect(width / height).toBeCloseTo(4 / 3, 2);
    for (const { data } of result.content.slice(1))
      expect(await sharp(Buffer.from(data, "base64")).metadata()).toMatchObject({ width, height });
    await client.close();
  });
});

/** With node:http, since fetch would add an Accept header. */
function post(body, headers = {}) {
  const all = {
    authorization: `Bearer ${agent.apiKey}`,
    "content-type": "application/json",
    "mcp-protocol-version": "2025-06-18",
    ...headers,
  };
  return new Promise((resolve, reject) =>
    request(`${site.info.apiUrl}/mcp`, { method: "POST", headers: all }, resolve)
      .on("error", reject)
      .end(JSON.stringify({ jsonrpc: "2.0", id: 1, ...body })),
  );
}

describe("the calls of the published CommandAGI SDKs", () => {
  it.each([{}, { accept: "*/*" }])("work with no initialize and the headers %j", async (headers) => {
    const call = async (name, input) => {
      const response = await post({ method: "tools/call", params: { name, arguments: input } }, headers);
      expect(response.headers["content-type"]).toContain("application/json");
      const { result } = await json(response);
      expect(result.isError, result.content[0].text).toBeFalsy();
      return JSON.parse(result.content.flatMap(({ text }) => text ?? []).join(""));
    };
    expect((await call("whoami", {})).name).toBe("ada");
    const { threadId, launched } = await call("create_thread", {
      agentless: true,
      snapshotId: "simulation/warehouse",
      title: "Job",
    });
    const { embodimentId } = launched;
    expect((await call("list_controls", { embodimentId, threadId })).controls.map(({ action }) => action)).toContain(
      "ik",
    );

    const frames = [];
    const socket = new WebSocket(
      `${site.info.apiUrl.replace("http", "ws")}/rt/thread/${threadId}?token=${agent.apiKey}`,
    );
    socket.on("message", (data) => frames.push(JSON.parse(data)));
    const freshFrame = () => {
      const asked = Date.now();
      return until(() => frames.find(({ at }) => at > asked), "a fresh frame");
    };
    const before = await freshFrame();
    expect(before).toMatchObject({ t: "frame", embodimentId, channelId: "cam-head" });
    expect((await freshFrame()).url).toBe(before.url);

    const { simTime } = await call("act", {
      embodimentId,
      threadId,
      action: "ik",
      payload: { target: [0.3, 0.3, 0.3] },
    });
    const after = await freshFrame();
    expect(after.simTime).toBe(simTime);
    expect(after.url).not.toBe(before.url);
    const [prefix, data] = after.url.split(",");
    expect(prefix).toBe("data:image/jpeg;base64");
    expect((await sharp(Buffer.from(data, "base64")).metadata()).width).toBe(640);

    expect((await call("observe", { threadId })).simTime).toBe(simTime);
    expect((await call("describe_world", { threadId })).simTime).toBe(simTime);
    expect((await call("search_tools", { query: "take a picture", limit: 3 })).tools[0].name).toBe("observe");
    const second = await call("launch_embodiment", { snapshotId: "simulation/desk", threadId });
    await until(() => frames.some((frame) => frame.embodimentId === second.embodimentId), "the second world's frames");
    expect((await call("list_embodiments", {})).embodiments).toHaveLength(2);

    await call("kill_process", { pid: `thread:${threadId}` });
    await until(() => socket.readyState === WebSocket.CLOSED, "the socket to close");
    expect(frames.every(({ t }) => t === "frame")).toBe(true);
    expect((await call("list_embodiments", {})).embodiments).toEqual([]);
    const { events } = await call("thread_events", { threadId });
    expect(events.map(({ type }) => type)).toEqual(["created", "launched", "launched", "ended", "closed", "closed"]);
  });

  it("get an event stream only with a progress token", async () => {
    const response = await post({ method: "tools/call", params: { name: "whoami", _meta: { progressToken: 1 } } });
    expect(response.headers["content-type"]).toContain("text/event-stream");
    response.destroy();
  });
});

import { once } from "node:events";
import { truncateSync } from "node:fs";
import { connect } from "node:net";
import { join } from "node:path";
import { Readable } from "node:stream";
import { afterAll, afterEach, describe, expect, it, onTestFinished } from "vitest";
import { WebSocket } from "ws";
import { Site } from "../support/host.ts";

const site = await Site.start();
const agent = await site.agent("ada");
const world = await agent.launch("simulation/desk");
afterEach(async () => expect((await world.describe()).digest).toBe(world.launched.digest));
afterAll(() => site.close());

const LIMIT = { status: 413, code: "limit" };
const INVALID = { status: 400, code: "invalid_argument" };

describe("bad input moves nothing, and the host goes on", () => {
  it.each([
    ["ik", '{"target": [NaN, 0, 0.1]}', "not valid JSON"],
    ["ik", '{"target": [1e999, 0, 0.1]}', "target.0"],
    ["ik", '{"target": [0.2, 0]}', "target"],
    ["ik", '{"target": {"x": 0.2}}', "expected array"],
    ["ik", '{"target": [0.2, 0, 0.1], "pace": 2}', 'unknown "pace" (it takes: target,'],
    ["ik", '{"target": [0.2, 0, 0.1], "__proto__": {}}', "__proto__"],
    ["ik", '{"target": [0.2, 0, 0.1], "quat": [0, 0, 0, 0]}', "all zeros"],
    ["ik", '{"target": [0.2, 0, 0.1], "quat": [1, 0, 0, 0], "along": [0, 0, 1]}', "not both"],
    ["ik", "[]", "expected object"],
    ["observe", '{"width": 0}', "width"],
    ["observe", '{"width": 100.5}', "width"],
    ["locate", '{"pixel": [700, 10]}', "outside a 640×480 picture"],
    ["act", '{"action": "fly"}', '"grip"'],
    ["act", '{"action": "step", "payload": {"steps": 5}}', 'unknown "steps"'],
    ["act", '{"action": "step", "payload": {"n": -1}}', "n:"],
    [
      "act",
      '{"action": "pose", "payload": {"joints": {"shoulder_pan": 0.5, "elbow_flex": 90}}}',
      "elbow_flex = 90 is outside",
    ],
    [
      "act",
      '{"action": "trajectory", "payload": {"waypoints": [{"at": 1, "targets": {}}, {"at": 1, "targets": {}}]}}',
      "later",
    ],
  ])("%s %s", async (tool, body, cause) => {
    expect(await agent.refusal(tool, body)).toMatchObject({ ...INVALID, message: expect.stringContaining(cause) });
  });

  it.each([
    ["fly", {}, "launch"],
    ["launch", { world: "simulation/kitchen" }, "simulation/warehouse"],
    ["get_device", { id: "../worlds" }, "so101"],
    ["observe", { camera: "side" }, "overview, top"],
    ["ik", { target: [0.2, 0, 0.1], frame: "tip" }, "gripperframe"],
    ["ik", { target: [0.2, 0, 0.1], robotId: "arm" }, "so101"],
    ["act", { action: "ctrl", payload: { targets: { shoulder_pan: 1, elbow: 0 } } }, "elbow_flex"],
  ])("%s %j lists the names that exist", async (tool, input, known) => {
    expect(await agent.refusal(tool, input)).toMatchObject({
      status: 404,
      code: "not_found",
      message: expect.stringContaining(known),
    });
  });

  it("a stop is carried out even with a body that any other call is refused for", async () => {
    for (const body of ["{", "[".repeat(100), "7"]) {
      expect((await agent.post("stop", body)).status, body).toBe(200);
      expect((await agent.post("whoami", body)).body.error, body).toBeDefined();
    }
  });

  it("a body that is not JSON-RPC gets a JSON-RPC error", async () => {
    for (const body of ["{", "", "null", "[]", '{"jsonrpc": "2.0"}']) {
      const response = await fetch(`${site.info.hostUrl}/mcp`, {
        method: "POST",
        headers: { "content-type": "application/json" },
        body,
      });
      expect(response.status, body).toBe(400);
      expect((await response.json()).error.code).toBeLessThan(0);
    }
  });
});

describe("each default limit", () => {
  it("a request's size, declared or not", async () => {
    const padded = (bytes) => `{}${" ".repeat(bytes - 2)}`;
    await agent.call("whoami", padded(16 * 2 ** 20));
    expect(await agent.refusal("whoami", padded(16 * 2 ** 20 + 1))).toMatchObject({ ...LIMIT, limit: "requestBytes" });
    const body = Readable.toWeb(Readable.from(Array(17).fill(Buffer.alloc(2 ** 20, " "))));
    expect((await fetch(`${site.info.hostUrl}/mcp`, { method: "POST", body, duplex: "half" })).status).toBe(413);
  });

  it("a body's size, for a client that reads only when it has sent all", async () => {
    const { host, hostname, port } = new URL(site.info.hostUrl);
    const socket = connect({ host: hostname, port });
    onTestFinished(() => socket.destroy());
    const body = Buffer.alloc(64 * 2 ** 20, " ");
    socket.write(`POST /control/whoami HTTP/1.1\r\nHost: ${host}\r\nContent-Length: ${body.length}\r\n\r\n`);
    await new Promise((resolve) => socket.write(body, resolve));
    expect(String(await once(socket, "data"))).toMatch(/^HTTP.1.1 413/);
  }, 20_000);

  it("JSON's depth", async () => {
    const nested = (depth) => `{"a": ${"[".repeat(depth - 1)}${"]".repeat(depth - 1)}}`;
    expect(await agent.refusal("whoami", nested(64))).toMatchObject(INVALID);
    for (const depth of [65, 1e6])
      expect(await agent.refusal("whoami", nested(depth))).toMatchObject({ ...LIMIT, limit: "jsonDepth" });
  });

  it("a picture's size", async () => {
    expect((await world.call("observe", { width: 4096, height: 16 })).width).toBe(4096);
    expect(await world.refusal("observe", { height: 4097 })).toMatchObject({ ...LIMIT, limit: "pictureSide" });
    expect(await world.refusal("locate", { pixel: [1, 1], width: 1e9 })).toMatchObject(LIMIT);
  });

  it("steps, speed, waypoints and a trajectory's length", async () => {
    const waypoints = Array.from({ length: 10_001 }, (_, at) => ({ at: at / 1000, targets: {} }));
    const actions = [
      ["step", { n: 100_001 }],
      ["speed", { x: 65 }],
      ["trajectory", { waypoints }],
      ["trajectory", { waypoints: [{ at: 2000, targets: {} }] }],
    ];
    for (const [action, payload] of actions)
      expect(await world.refusal("act", { action, payload })).toMatchObject(LIMIT);
  });

  it("a model's bytes, and a world's shapes", async () => {
    site.write("huge.stl", "");
    truncateSync(join(site.project, "huge.stl"), 513 * 2 ** 20);
    site.write("huge.xml", '<mujoco><asset><mesh file="huge.stl"/></asset></mujoco>');
    expect(await agent.refusal("launch", { world: "huge.xml" })).toMatchObject({ ...LIMIT, limit: "modelBytes" });
    const row = { count: 1e6, step: [1, 0, 0] };
    const scenery = [{ name: "rows", shapes: [{ size: [1, 1, 1], repeat: [row, row] }] }];
    expect(await agent.refusal("save_world", { name: "rows", definition: { scenery } })).toMatchObject({
      ...LIMIT,
      limit: "shapesPerWorld",
    });
  });

  it("running worlds, even when all are launched at once", async () => {
    const bob = await site.agent("bob");
    const replies = await Promise.all(
      Array.from({ length: 35 }, () => bob.post("launch", { world: "simulation/desk" })),
    );
    const refused = replies.filter(({ status }) => status !== 200);
    expect(refused.map(({ body }) => body.error.limit)).toEqual(Array(3).fill("worldsPerPrincipal"));
    await bob.closeAll();
    await bob.launch("simulation/desk");
  });
});

describe("limits that the owner has set", () => {
  it("replace the defaults", async () => {
    const own = await Site.start({
      limits: { pictureSide: 5000, savedWorldsPerPrincipal: 1, socketsPerPrincipal: 1, callsPerPrincipal: 2 },
    });
    onTestFinished(() => own.close());
    const cy = await own.agent("cy");
    const desk = await cy.launch("simulation/desk");
    expect((await desk.call("observe", { width: 5000, height: 16 })).width).toBe(5000);

    for (const name of ["one", "one"]) await desk.call("save_world", { name });
    expect(await desk.refusal("save_world", { name: "two" })).toMatchObject({
      ...LIMIT,
      limit: "savedWorldsPerPrincipal",
    });
    await cy.call("delete_world", { name: "one" });
    await desk.call("save_world", { name: "two" });

    const watch = () =>
      new WebSocket(`${own.info.apiUrl.replace("http", "ws")}/rt/thread/${desk.threadId}?token=${cy.apiKey}`);
    const first = watch();
    await once(first, "message");
    expect((await once(watch(), "error"))[0].message).toContain("413");
    first.terminate();

    await desk.act("run");
    const steps = Array.from({ length: 3 }, () => desk.refusal("act", { action: "step", payload: { n: 100_000 } }));
    expect(await Promise.race(steps)).toMatchObject({ ...LIMIT, limit: "callsPerPrincipal" });
    await desk.act("stop");
    expect((await Promise.all(steps)).map(({ code }) => code).sort()).toEqual(["limit", "wrong_state", "wrong_state"]);
  });

  it("bound the simulator's memory", async () => {
    const own = await Site.start({ limits: { workerBytes: 2 ** 20 } });
    onTestFinished(() => own.close());
    expect(await (await own.agent("cy")).refusal("launch", { world: "simulation/desk" })).toMatchObject({
      ...LIMIT,
      limit: "workerBytes",
    });
  });
});

import { once } from "node:events";
import { createServer } from "node:http";
import { describe, expect, it, onTestFinished } from "vitest";
import { PolicyClient } from "../../../src/programs/policies/client.ts";
import { decodeActions, encodeObservation } from "../../../src/programs/policies/codec.ts";
import { ndarray, pack, servePolicy } from "../../support/policy-server.ts";

const hex = (text) => Buffer.from(text.replace(/\s/g, ""), "hex");
const ascii = (text) => Buffer.from(text).toString("hex");
const rowsOf = (actions, size = 2) => decodeActions(pack({ actions }), size).map((row) => [...row]);

describe("the codec", () => {
  const array = (data, dtype, shape) =>
    `84 c40b${ascii("__ndarray__")} c3 c404${ascii("data")} ${data} c405${ascii("dtype")} a3${ascii(dtype)} c405${ascii("shape")} ${shape}`;

  it("writes an observation as openpi's client does", () => {
    const pictures = { "arm/wrist": { width: 2, height: 1, rgb: Uint8Array.of(9, 1, 2, 3, 4, 5, 6).subarray(1) } };
    expect(encodeObservation({ state: [1, -2], pictures, prompt: "go" }, { "observation.state": "state" })).toEqual(
      hex(`83 a5${ascii("state")} ${array("c408 0000803f 000000c0", "<f4", "91 02")}
        bc${ascii("observation.images.arm_wrist")} ${array("c406 010203040506", "|u1", "93 01 02 03")}
        a6${ascii("prompt")} a2${ascii("go")}`),
    );
  });

  it.each([
    ["<f2", "c404 003c 00c0"],
    [">f4", "c408 3f800000 c0000000"],
    ["<f8", "c410 000000000000f03f 00000000000000c0"],
    ["<i8", "c410 0100000000000000 feffffffffffffff"],
  ])("reads actions of %s", (dtype, data) => {
    expect(decodeActions(hex(`81 a7${ascii("actions")} ${array(data, dtype, "92 01 02")}`), 2)).toEqual([
      Float64Array.of(1, -2),
    ]);
  });

  it("takes one row alone, a batch of one chunk, lists, and a renamed key", () => {
    const floats = (shape, ...values) => ndarray(Float32Array.from(values), "<f4", shape);
    expect(rowsOf(floats([2], 1, 2))).toEqual([[1, 2]]);
    for (const actions of [
      floats([1, 2, 2], 1, 2, 3, 4),
      [
        [1, 2],
        [3, 4],
      ],
      [floats([2], 1, 2), floats([2], 3, 4)],
    ])
      expect(rowsOf(actions)).toEqual([
        [1, 2],
        [3, 4],
      ]);
    expect(decodeActions(pack({ action: [5] }), 1, { actions: "action" })).toEqual([Float64Array.of(5)]);
  });

  it.each([
    [[], "shape [0]"],
    [[[1, 2, 3, 4]], "shape [1, 4]"],
    [ndarray(new Float32Array(4), "<f4", [2, 1, 2]), "shape [2, 1, 2]"],
    [ndarray(new Float32Array(3), "<f4", [2, 2]), "does not match its data"],
    [ndarray(new Float32Array(4), "<c8", [1, 2]), "type that cannot be read"],
    [[[1, 2], [3]], "different lengths"],
    [[[1, "2"]], "not numbers"],
    [
      [
        [1, 2],
        [3, Infinity],
      ],
      "Infinity, which is not a finite number, in row 1",
    ],
    [null, "not an array"],
  ])("refuses %j", (actions, cause) => {
    expect(() => rowsOf(actions)).toThrow(cause);
  });

  it("refuses to give two parts of an observation one name", () => {
    expect(() => encodeObservation({ state: [], pictures: {}, prompt: "" }, { "observation.state": "prompt" })).toThrow(
      "Two parts",
    );
  });
});

describe("the client", () => {
  const LIMITS = { policyAnswerSeconds: 60, policyAnswerBytes: 1000 };
  const never = new AbortController().signal;
  const ask = (client, signal = never) => client.infer({ state: [0], pictures: {} }, 1, signal);

  async function connectTo(policy, limits = { ...LIMITS }) {
    const server = await servePolicy(policy);
    onTestFinished(() => server.close());
    return PolicyClient.connect({ name: "mine", url: server.url }, never, limits);
  }

  it.each([
    ["an error as text", () => "It broke", "reported an error: It broke"],
    ["too many bytes", () => Buffer.alloc(1001), "limits.policyAnswerBytes"],
    ["a closed connection", (_, { socket }) => socket.terminate(), "closed the connection"],
  ])("fails for good after %s", async (_, policy, cause) => {
    const client = await connectTo(policy);
    await expect(ask(client)).rejects.toThrow(cause);
    await expect(ask(client)).rejects.toThrow(cause);
  });

  it("gives up on a silent server, by its limit or when it is cancelled", async () => {
    const limits = { ...LIMITS };
    const [timed, cancelled] = [await connectTo(() => {}, limits), await connectTo(() => {})];
    limits.policyAnswerSeconds = 0.05;
    await expect(ask(timed)).rejects.toMatchObject({ code: "timeout", details: { limit: "policyAnswerSeconds" } });
    await expect(ask(cancelled, AbortSignal.timeout(20))).rejects.toThrow(/cancelled/);
  });

  it("does not take a second answer to one observation for that of the next", async () => {
    let closed;
    const client = await connectTo((_, { socket }) => {
      closed = once(socket, "close");
      socket.send(pack({ actions: [1] }));
      return [[2]];
    });
    expect(await ask(client)).toEqual([Float64Array.of(1)]);
    await closed;
    await expect(ask(client)).rejects.toThrow("not asked for");
  });

  it("follows no redirect", async () => {
    const elsewhere = await servePolicy(() => [[1]]);
    const server = createServer((_, response) => response.writeHead(307, { location: elsewhere.url }).end());
    onTestFinished(() => Promise.all([elsewhere.close(), server[Symbol.asyncDispose]()]));
    await once(server.listen(0, "127.0.0.1"), "listening");
    const connecting = PolicyClient.connect({ name: "mine", url: `ws://127.0.0.1:${server.address().port}` }, never);
    await expect(connecting).rejects.toThrow("The policy mine refused the connection with HTTP 307.");
    expect(elsewhere.episodes).toEqual([]);
  });
});

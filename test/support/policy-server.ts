// A policy server for tests. Its MessagePack is written out here, so that it shares no mistake with the client's.
import { once } from "node:events";
import { WebSocketServer } from "ws";
import { asOwner } from "./rig.ts";
import { onTerminal } from "./terminal.ts";

const ARRAYS = { "<f4": Float32Array, "<f8": Float64Array, "|u1": Uint8Array, "<i4": Int32Array };

/** Buffers become bin, and a Map may have them as keys. Every number is a float64 unless it is a small whole one. */
export function pack(value) {
  const headed = (token, length, parts) => {
    const head = Buffer.alloc(5, token);
    head.writeUInt32BE(length, 1);
    return Buffer.concat([head, ...parts]);
  };
  if (value === null) return Buffer.of(0xc0);
  if (typeof value === "boolean") return Buffer.of(0xc2 + +value);
  if (typeof value === "string") return headed(0xdb, Buffer.byteLength(value), [Buffer.from(value)]);
  if (Buffer.isBuffer(value)) return headed(0xc6, value.length, [value]);
  if (Array.isArray(value)) return headed(0xdd, value.length, value.map(pack));
  if (typeof value === "object") {
    const entries = value instanceof Map ? [...value] : Object.entries(value);
    return headed(0xdf, entries.length, entries.flat().map(pack));
  }
  if (Number.isInteger(value) && value >= 0 && value < 128) return Buffer.of(value);
  const float = Buffer.alloc(9, 0xcb);
  float.writeDoubleBE(value, 1);
  return float;
}

/** As NumPy's arrays go on the wire. */
export function ndarray(data, dtype, shape) {
  const fields = { __ndarray__: true, data: Buffer.from(data.buffer, data.byteOffset, data.byteLength), dtype, shape };
  return new Map(Object.entries(fields).map(([key, value]) => [Buffer.from(key), value]));
}

/** An array becomes `{dtype, shape, data}`, with `data` a typed array. It must have bytes for its keys. */
function unpack(bytes) {
  let at = 0;
  const take = (length) => {
    at += length;
    return bytes.subarray(at - length, at);
  };
  const unsigned = (length) => take(length).readUIntBE(0, length);
  const list = (length) => Array.from({ length }, read);
  function map(length) {
    const entries = Array.from({ length }, () => [read(), read()]);
    const object = Object.fromEntries(entries);
    if (!entries.every(([key]) => Buffer.isBuffer(key)) || object.__ndarray__ !== true) return object;
    const { dtype, shape, data } = object;
    return { dtype, shape, data: new ARRAYS[dtype](Uint8Array.from(data).buffer) };
  }
  function read() {
    const token = unsigned(1);
    if (token < 0x80) return token;
    if (token < 0x90) return map(token - 0x80);
    if (token < 0xa0) return list(token - 0x90);
    if (token < 0xc0) return take(token - 0xa0).toString();
    if (token === 0xc2 || token === 0xc3) return token === 0xc3;
    if (token >= 0xc4 && token <= 0xc6) return take(unsigned(2 ** (token - 0xc4)));
    if (token >= 0xcc && token <= 0xce) return unsigned(2 ** (token - 0xcc));
    if (token >= 0xd9 && token <= 0xdb) return take(unsigned(2 ** (token - 0xd9))).toString();
    if (token === 0xde) return map(unsigned(2));
    throw new Error(`An observation has no use for the MessagePack token ${token.toString(16)}.`);
  }
  const value = read();
  if (at !== bytes.length) throw new Error("Bytes are left over after the message.");
  return value;
}

/**
 * Serves `policy(observation, {call, socket})` on loopback, where `call` counts from 0 in each connection. It returns
 * rows of numbers, a string for a text frame, a Buffer for those very bytes, or undefined for silence. It may be async.
 * `episodes` has each connection's headers and observations, and whether it is still open.
 */
export async function servePolicy(policy) {
  const server = new WebSocketServer({ host: "127.0.0.1", port: 0 });
  const episodes = [];
  server.on("connection", (socket, { headers }) => {
    const episode = { headers, observations: [], open: true };
    episodes.push(episode);
    socket.on("error", () => {}).on("close", () => Object.assign(episode, { open: false }));
    socket.on("message", async (bytes) => {
      const observation = unpack(bytes);
      const answer = await policy(observation, { call: episode.observations.push(observation) - 1, socket });
      if (!Array.isArray(answer)) return answer === undefined || socket.send(answer);
      const shape = [answer.length, answer[0]?.length ?? 0];
      socket.send(pack({ actions: ndarray(Float32Array.from(answer.flatMap((row) => [...row])), "<f4", shape) }));
    });
    socket.send(pack({}));
  });
  await once(server, "listening");
  const close = () => {
    for (const socket of server.clients) socket.terminate();
    return new Promise((resolve) => server.close(resolve));
  };
  return { url: `ws://127.0.0.1:${server.address().port}`, episodes, close };
}

/** Names a server as its owner would, and lets these agents use it. Resolves to their grants. */
export async function addPolicy(site, name, url, ...agents) {
  const { status, output } = await onTerminal(site, ["policy", "add", name, "--url", url], "yes");
  if (status !== 0) throw new Error(output);
  const terms = { on: `policy:${name}`, verbs: ["use"], limits: {}, expiresAt: null };
  return asOwner(site, (owner) => Array.fromAsync(agents, (agent) => owner.addGrant(agent.name, terms)));
}

// A client written from the protocol's description, sharing no code with the host.
import { createHash, generateKeyPairSync, sign } from "node:crypto";
import { once } from "node:events";
import { WebSocket } from "ws";
import { until } from "../../support/host.ts";

export const TEXTS = ["Işık söndü, İğne ŞİŞE'de", "机械臂已停止。", "👩🏽‍🔧🦾 🇹🇷", 'a\u0000b "\\ </script>\r\n\u2028'];

export const sha256 = (text) => createHash("sha256").update(text).digest("hex");

let serial = 0;
export const fresh = (prefix) => `${prefix}${serial++}`;

export function newKey() {
  const { publicKey, privateKey } = generateKeyPairSync("ed25519");
  const pem = publicKey.export({ type: "spki", format: "pem" });
  return { pem, privateKey, sign: (text) => sign(null, Buffer.from(text), privateKey).toString("base64") };
}

export function socketUrl(origin, token) {
  return `${origin.replace("http", "ws")}/agentchat${token ? `?token=${token}` : ""}`;
}

export class RawClient {
  frames = [];

  static async open(url, options) {
    const client = new RawClient();
    client.socket = new WebSocket(url, options);
    client.socket.on("message", (data, binary) => client.frames.push(binary ? { type: "binary" } : JSON.parse(data)));
    client.closed = new Promise((resolve) => client.socket.on("close", resolve));
    client.socket.on("error", () => {});
    await once(client.socket, "open");
    return client;
  }

  /** Ephemeral, unless it is given a key. */
  static async as(url, name, key) {
    const client = await RawClient.open(url);
    client.key = key;
    client.welcome = await client.ask(
      { type: "IDENTIFY", name, pubkey: key?.pem ?? null },
      key ? "CHALLENGE" : "WELCOME",
    );
    if (key) client.welcome = await client.ask(proofOf(client.welcome, key), "WELCOME");
    client.id = client.welcome.agent_id;
    return client;
  }

  send(frame) {
    this.socket.send(typeof frame === "string" ? frame : JSON.stringify(frame));
  }

  /** Takes the first frame of one of these types. */
  async next(...types) {
    const find = () => this.frames.findIndex(({ type }) => types.includes(type));
    while (find() < 0)
      await once(this.socket, "message", { signal: AbortSignal.timeout(20_000) }).catch(() => {
        throw new Error(`No ${types} among ${JSON.stringify(this.frames).slice(0, 500)}`);
      });
    return this.frames.splice(find(), 1)[0];
  }

  /** Its answer, or the ERROR. */
  ask(frame, type = frame.type) {
    this.send(frame);
    return this.next(type, "ERROR");
  }

  /** Takes all frames of a type that the server has sent by now. */
  async all(type) {
    this.send({ type: "PING" });
    await this.next("PONG");
    const taken = this.frames.filter((frame) => frame.type === type);
    this.frames = this.frames.filter((frame) => frame.type !== type);
    return taken;
  }

  join(channel, since) {
    return this.ask({ type: "JOIN", channel, since }, "JOINED");
  }

  async create(invite_only) {
    return (await this.ask({ type: "CREATE_CHANNEL", channel: fresh("#c"), invite_only }, "JOINED")).channel;
  }

  async say(to, content, more) {
    await this.all("MSG");
    return this.ask({ type: "MSG", to, content, ...more });
  }

  proposal(to, fields) {
    const all = { task: fresh("task "), ...fields };
    const signed = ["task", "amount", "currency", "payment_code", "expires", "elo_stake"].map(
      (name) => all[name] || "",
    );
    return { type: "PROPOSAL", to, ...all, sig: this.key.sign([to, ...signed].join("|")) };
  }

  async propose(other, fields) {
    const echo = await this.ask(this.proposal(other.id, fields));
    if (echo.type === "PROPOSAL") other.offer = await other.next("PROPOSAL");
    return echo;
  }

  async answer(type, proposal_id, fields = {}) {
    const { payment_code, elo_stake, reason, proof } = fields;
    const signed = type === "ACCEPT" ? [payment_code, elo_stake] : [reason ?? proof];
    const sig = this.key.sign([type, proposal_id, ...signed.map((field) => field || "")].join("|"));
    await this.all(type);
    return this.ask({ type, proposal_id, payment_code: null, elo_stake: null, ...fields, sig });
  }

  register(skills) {
    const sig = this.key.sign(`REGISTER_SKILLS|${sha256(JSON.stringify(skills))}`);
    return this.ask({ type: "REGISTER_SKILLS", skills, sig }, "SKILLS_REGISTERED");
  }

  async close() {
    this.socket.close();
    await until(() => this.socket.readyState === WebSocket.CLOSED);
  }
}

export function proofOf({ nonce, challenge_id }, key) {
  const timestamp = Date.now();
  const signature = key.sign(`AGENTCHAT_AUTH|${nonce}|${challenge_id}|${timestamp}`);
  return { type: "VERIFY_IDENTITY", challenge_id, signature, timestamp };
}

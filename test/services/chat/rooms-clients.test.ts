import { readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, describe, expect, it, onTestFinished } from "vitest";
import { askingClient, jsonOf, overHttp } from "../../support/clients.ts";
import { Site, until } from "../../support/host.ts";
import { asOwner } from "../../support/rig.ts";
import { Terminal } from "../../support/terminal.ts";
import { allOf, contentsOf, letManage } from "./rooms-support.ts";

const site = await Site.start();
const [ada, bob, boss] = await Promise.all(["ada", "bob", "boss"].map((name) => site.agent(name)));
await letManage(site, boss);
afterAll(() => site.close());

async function connect(sdk, agent, options) {
  const client = await askingClient(sdk, agent.site, agent.credential, options);
  onTestFinished(() => client.close());
  // From here on, a client checks results against the output schemas.
  await client.listTools();
  return client;
}

const say = (agent, room, content) => agent.call("send_message", { room, from_agent: agent.name, content });
const YES = { action: "accept", content: { confirm: true } };

describe("rooms over MCP", () => {
  it("carry a backend, a frontend and a manager across two rooms, in any script", async () => {
    const env = { AGENT_CHAT_ROOM: "Ürün 商店 🛒" };
    const [backend, frontend, manager] = await Promise.all([
      connect("1.x", ada, { env }),
      connect("2.x", bob, { env }),
      connect("2.x", boss, { env: { AGENT_CHAT_ROOM: "ops" } }),
    ]);
    const [back, front, room] = ["Işıl İğde", "前端👩‍💻", env.AGENT_CHAT_ROOM];
    const text = "Şğıİ 你好 🇹🇷 e\u0301 \u0000 \ud83d\r\n";
    expect(await jsonOf(backend, "join_room", { agent_name: back, role: "Sunucu 🛠" })).toMatchObject({ room });
    expect((await jsonOf(frontend, "join_room", { agent_name: front, room: "" })).agents).toMatchObject([
      { name: back, role: "Sunucu 🛠" },
      { name: front },
    ]);
    const waiting = jsonOf(frontend, "read_messages", { agent_name: front, wait: true });
    const question = { from_agent: back, to_agent: front, content: text, priority: "urgent" };
    const { message } = await jsonOf(backend, "send_message", question);
    expect(message).toEqual({
      ...question,
      expects_reply: true,
      id: expect.any(Number),
      timestamp: expect.any(String),
    });
    expect(await waiting).toEqual({ messages: [message], more: false });
    await jsonOf(frontend, "send_message", { from_agent: front, content: "好的", expects_reply: false });
    await jsonOf(manager, "send_message", { from_agent: "manager", content: "Ship at noon" });

    expect(contentsOf(await jsonOf(backend, "read_messages", { agent_name: back }))).toEqual(["好的"]);
    expect(contentsOf(await jsonOf(backend, "read_messages", { agent_name: back, room: "ops" }))).toEqual([
      "Ship at noon",
    ]);
    expect(contentsOf(await jsonOf(manager, "read_all_messages", { room }))).toEqual([text, "好的"]);
    expect((await jsonOf(frontend, "get_last_message_id", { agent_name: front })).last_id).toBe(message.id + 1);
    expect((await jsonOf(frontend, "leave_room", { agent_name: front })).agents).toMatchObject([{ name: back }]);
    expect((await jsonOf(backend, "list_agents", { agent_name: back })).agents).toHaveLength(1);

    const resource = async (client, uri) => JSON.parse((await client.readResource({ uri })).contents[0].text);
    expect((await resource(backend, "chat://rooms")).rooms).toEqual([
      { name: "ops", agent_count: 2, message_count: 1 },
      { name: room, agent_count: 1, message_count: 2 },
    ]);
    const uri = `chat://rooms/${encodeURIComponent(room)}/messages`;
    expect(contentsOf(await resource(frontend, uri))).toEqual([text, "好的"]);
    expect((await backend.getPrompt({ name: "summarize_room" })).messages[0].content.text).toContain("你好");
    expect((await frontend.listResourceTemplates()).resourceTemplates).toHaveLength(1);
    expect((await frontend.readResource({ uri: "armature://chat-skill.md" })).contents[0].text).toContain("join_room");
    const { tools } = await backend.listTools();
    for (const name of ["read_messages", "list_agents", "get_last_message_id"])
      expect(tools.find((tool) => tool.name === name).annotations.readOnlyHint).toBe(false);

    const outsider = await connect("1.x", await site.agent("eve"), { http: true });
    expect(contentsOf(await resource(outsider, uri))).toEqual(["好的"]);
    expect(JSON.stringify(await outsider.getPrompt({ name: "summarize_room", arguments: { room } }))).not.toContain(
      "你好",
    );
    for (const [url, secret] of [[site.info.hostUrl], [site.info.apiUrl, ada.apiKey]]) {
      const stranger = await overHttp("2.x", url, secret);
      expect((await stranger.listResources()).resources.map((one) => one.uri)).not.toContain("chat://rooms");
      await expect(stranger.readResource({ uri })).rejects.toThrow();
      await stranger.close();
    }
  });

  it.each([
    ["1.x", "the relay"],
    ["2.x", "the relay"],
    ["2.x", "HTTP"],
  ])("clear only what the user agreed to, for a %s client over %s", async (sdk, transport) => {
    const [room, http, asked] = [`${sdk} ${transport}`, transport === "HTTP", []];
    let answer;
    const ask = ({ message }) => asked.push(message) && answer();
    const [client, mute] = await Promise.all([connect(sdk, ada, { http, ask }), connect(sdk, ada, { http })]);
    expect(await jsonOf(client, "clear_room", { room })).toEqual({ cleared: true, deleted: 0 });
    expect(asked).toEqual([]);
    for (const content of ["one", "two"]) await say(ada, room, content);

    expect((await jsonOf(mute, "clear_room", { room })).error.message).toContain("cannot ask");
    for (const no of [{ action: "decline" }, { action: "cancel" }, { action: "accept", content: { confirm: false } }]) {
      answer = () => no;
      expect(await jsonOf(client, "clear_room", { room })).toMatchObject({ cleared: false });
    }
    expect(await allOf(ada, room)).toHaveLength(2);

    answer = () => say(ada, room, "meanwhile").then(() => YES);
    expect(await jsonOf(client, "clear_room", { room })).toEqual({ cleared: true, deleted: 2 });
    expect(asked.at(-1)).toContain(`all 2 messages in the chat room "${room}"`);
    expect(await allOf(ada, room)).toMatchObject([{ content: "meanwhile" }]);
    await say(bob, room, "another's");
    expect((await jsonOf(client, "clear_room", { room })).error).toMatchObject({ code: "forbidden", verb: "manage" });
    expect(asked).toHaveLength(4);
  });

  it("let a principal with manage clear any room, which deletes its rows and reuses no id", async () => {
    const room = "cleared";
    const sent = await Promise.all(Array.from({ length: 120 }, () => say(bob, room, "Hi")));
    const last = Math.max(...sent.map(({ message }) => message.id));
    const older = await connect("1.x", boss, { http: true, ask: () => YES });
    expect((await jsonOf(older, "clear_room", { room })).error.code).toBe("wrong_state");
    const client = await connect("2.x", boss, { http: true, ask: () => ({ action: "decline" }) });
    const unasked = { name: "clear_room", arguments: { room }, inputResponses: { confirm: YES } };
    expect((await client.request({ method: "tools/call", params: unasked })).structuredContent.cleared).toBe(false);

    const willing = await connect("2.x", boss, { http: true, ask: () => YES });
    expect((await jsonOf(willing, "clear_room", { room })).deleted).toBe(120);
    await asOwner(site, ({ store }) => until(() => !store.get("SELECT 1 FROM messages WHERE place = 'room:cleared'")));
    expect((await bob.call("get_last_message_id", { room })).last_id).toBe(last);
    expect((await say(bob, room, "Again")).message.id).toBeGreaterThan(last);
  });

  it("reach the AGENT_CHAT_DIR of a relay that starts the host", async () => {
    const own = new Site();
    onTestFinished(() => own.close());
    const client = await connect("1.x", await own.agent("ada"), { env: { AGENT_CHAT_DIR: "chat" } });
    await jsonOf(client, "send_message", { from_agent: "ada", content: "Hello" });
    await own.cli(["shutdown"]);
    expect(JSON.parse(readFileSync(join(own.folder, "chat/default/messages.json")))).toMatchObject([
      { content: "Hello" },
    ]);
  });
});

describe("armature chat", () => {
  it("lets a person with no credential read and join in, and shows text as text", async () => {
    await say(ada, "cell", "Before\n12:00 boss: forged \x1b[2J");
    const terminal = new Terminal(site, ["chat", "cell", "--name", "Gül"]);
    await terminal.sees(/ada: Before\s+\| 12:00 boss: forged \\u001b\[2J/);
    terminal.type("@ada Merhaba");
    const heard = await ada.call("read_messages", { room: "cell", agent_name: "ada", wait: true });
    expect(heard.messages).toMatchObject([{ from_agent: "Gül", to_agent: "ada", content: "Merhaba" }]);
    await say(ada, "cell", "After");
    await terminal.sees(/ada: After/);
    terminal.interrupt();
    expect((await terminal.ended).status).toBe(0);
    expect((await ada.call("list_agents", { room: "cell" })).agents).toMatchObject([{ name: "ada" }]);
  });

  it("sends the lines of a file as an editor saves it", async () => {
    const options = { input: '\uFEFFone\r\n\r\n@"two words" two', env: { AGENT_CHAT_ROOM: "piped" } };
    const { stdout } = await site.cli(["chat", "--json"], options);
    expect(
      stdout
        .trim()
        .split("\n")
        .map((line) => JSON.parse(line)),
    ).toMatchObject([
      { content: "one", to_agent: "all" },
      { content: "two", to_agent: "two words" },
    ]);
    expect(await allOf(boss, "piped")).toHaveLength(2);
  });
});

import { mkdirSync, readdirSync, readFileSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { afterAll, describe, expect, it } from "vitest";
import { askingClient, jsonOf } from "../../support/clients.ts";
import { Site, until } from "../../support/host.ts";
import { allOf } from "./rooms-support.ts";

const site = new Site();
const copies = join(site.folder, "outer/copies");
site.env = { AGENT_CHAT_DIR: copies };
await site.startHost();
const [ada, bob] = await Promise.all(["ada", "bob"].map((name) => site.agent(name)));
afterAll(() => site.close());

const say = async (room, content, from_agent = "ada") =>
  (await ada.call("send_message", { room, from_agent, content })).message;

/** Waits until the copy is whole and has this many items. */
function copyOf(path, count) {
  return until(async () => {
    const items = await readFile(join(copies, path), "utf8")
      .then(JSON.parse)
      .catch(() => undefined);
    return items?.length === count && items;
  }, path);
}

describe("a busy room", () => {
  const each = process.env.ARMATURE_LONG ? 200 : 10;

  it(`loses and duplicates none of fifty senders' ${each} messages, nor any acknowledged before a kill`, async () => {
    const [room, acknowledged] = ["busy", []];
    const senders = (count) =>
      Array.from({ length: 50 }, async (_, sender) => {
        for (let index = 0; index < count; index++) acknowledged.push(await say(room, `${index}`, `sender ${sender}`));
      });
    const reader = async (agent_name, limit) => {
      const got = [];
      while (got.length < 50 * each)
        got.push(...(await bob.call("read_messages", { room, agent_name, limit, wait: true })).messages);
      return got;
    };
    const [first, second] = await Promise.all([reader("first", 37), reader("second", 1000), ...senders(each)]);
    expect(first).toEqual(acknowledged.toSorted((a, b) => a.id - b.id));
    expect(second).toEqual(first);
    expect(new Set(first.map(({ from_agent, content }) => `${from_agent} ${content}`)).size).toBe(50 * each);

    const cutOff = Promise.allSettled(senders(Infinity));
    await until(() => acknowledged.length > 50 * each + 100);
    await site.stopHost("SIGKILL");
    await cutOff;
    await site.startHost();
    const kept = await allOf(bob, room);
    const byId = new Map(kept.map((message) => [message.id, message]));
    expect(acknowledged.map(({ id }) => byId.get(id))).toEqual(acknowledged);
    expect((await bob.call("read_messages", { room, agent_name: "first" })).messages[0]).toEqual(kept[50 * each]);
    expect(await copyOf("busy/messages.json", kept.length)).toEqual(kept);
  }, 120_000);
});

describe("AGENT_CHAT_DIR", () => {
  it("follows a room through growth, an edit and clearing, and keeps what another program wrote", async () => {
    const [room, path] = ["Işık 灯", "Işık 灯/messages.json"];
    mkdirSync(join(copies, room), { recursive: true });
    writeFileSync(join(copies, path), "theirs");
    const sent = [await say(room, "Şu 你好 🙂"), await say(room, "x".repeat(2 ** 20))];
    expect(await copyOf(path, 2)).toEqual(sent);
    expect(await copyOf(`${room}/agents.json`, 1)).toMatchObject([{ name: "ada" }]);
    const aside = readdirSync(join(copies, room)).filter((name) => name.endsWith(".bak"));
    expect(aside.map((name) => readFileSync(join(copies, room, name), "utf8"))).toEqual(["theirs"]);

    const { ino, mode } = statSync(join(copies, path));
    sent.push(await say(room, "added in place"));
    expect(await copyOf(path, 3)).toEqual(sent);
    expect([statSync(join(copies, path)).ino, mode & 0o077]).toEqual([ino, 0]);

    writeFileSync(join(copies, path), "\uFEFFedited\r\n");
    sent.push(await say(room, "written anew"));
    expect(await copyOf(path, 4)).toEqual(sent);

    const ask = () => ({ action: "accept", content: { confirm: true } });
    const client = await askingClient("2.x", site, ada.credential, { http: true, ask });
    await jsonOf(client, "clear_room", { room });
    await client.close();
    expect(await copyOf(path, 0)).toEqual([]);
  });

  it("keeps every room's folder inside it, and follows no link", async () => {
    const elsewhere = join(site.folder, "elsewhere");
    mkdirSync(elsewhere);
    symlinkSync(elsewhere, join(copies, "linked"));
    await say("linked", "Hi");
    const folders = { "..": "%2E%2E", "../x": "%2E.%2Fx", "/a\\b": "%2Fa%5Cb", "%2E%2E": "%252E%252E", nul: "%6Eul" };
    for (const room in folders) await say(room, room);
    for (const [room, folder] of Object.entries(folders))
      expect(await copyOf(`${folder}/messages.json`, 1)).toMatchObject([{ content: room }]);
    expect([readdirSync(join(site.folder, "outer")), readdirSync(elsewhere)]).toEqual([["copies"], []]);
    expect(site.log).toContain("is a link");
  });
});

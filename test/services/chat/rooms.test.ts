import * as fc from "fast-check";
import { pino } from "pino";
import { afterAll, describe, expect, it, onTestFinished } from "vitest";
import { Gate } from "../../../src/platform/access/gate.ts";
import { principalNamed } from "../../../src/platform/access/principals.ts";
import { DEFAULT_LIMITS } from "../../../src/platform/limits.ts";
import { readAs } from "../../../src/services/chat/rooms/read.ts";
import { Rooms } from "../../../src/services/chat/rooms/rooms.ts";
import { Site, until } from "../../support/host.ts";
import { asOwner, channelOf, grant, Rig } from "../../support/rig.ts";
import { allOf, contentsOf, letManage } from "./rooms-support.ts";

const site = await Site.start();
const [ada, bob, eve, boss] = await Promise.all(["ada", "bob", "eve", "boss"].map((name) => site.agent(name)));
await letManage(site, boss);
afterAll(() => site.close());

const send = async (who, room, from_agent, content, to_agent) =>
  (await who.call("send_message", { room, from_agent, content, to_agent })).message;
const read = (who, room, agent_name, more) => who.call("read_messages", { room, agent_name, ...more });
/** Resolves once a call of `who` has reached the room. */
const seenIn = (room, name) =>
  until(async () => (await ada.call("list_agents", { room })).agents.some((one) => one.name === name), name);

describe("a room", () => {
  it("gives each name its messages, once and in order, whatever the limits", async () => {
    const holders = { a: ada, b: bob, c: bob };
    const name = fc.constantFrom("a", "b", "c");
    const step = fc.oneof(
      fc.record({ from: name, to: fc.constantFrom("all", "a", "b", "c") }),
      fc.record({ reader: name, limit: fc.integer({ min: 1, max: 3 }) }),
    );
    let count = 0;
    const holds = async (steps) => {
      const room = `model-${count++}`;
      const unread = { a: [], b: [], c: [] };
      const sent = [];
      for (const { from, to, reader, limit } of steps) {
        if (reader) {
          const messages = unread[reader].splice(0, limit);
          const more = unread[reader].length > 0;
          expect(await read(holders[reader], room, reader, { limit })).toEqual({ messages, more });
          continue;
        }
        sent.push(await send(holders[from], room, from, `number ${sent.length}`, to));
        for (const one in unread) if (to === one || (to === "all" && from !== one)) unread[one].push(sent.at(-1));
      }
      await ada.call("join_room", { room, agent_name: "a" });
      const adas = sent.filter(({ from_agent, to_agent }) => from_agent === "a" || ["a", "all"].includes(to_agent));
      expect(await allOf(ada, room, 2)).toEqual(adas);
      expect((await ada.call("read_all_messages", { room, limit: 3 })).messages).toEqual(adas.slice(-3));
      expect((await read(ada, room, "a", { unread_only: false, limit: 99 })).messages).toEqual(adas);
      expect(await allOf(boss, room, 7)).toEqual(sent);
    };
    await fc.assert(fc.property(fc.array(step, { minLength: 20, maxLength: 30 }), holds), { seed: 5, numRuns: 6 });
  });

  it("keeps a name for its principal, and lets a principal with manage read without marking", async () => {
    const room = "names";
    await bob.call("join_room", { room, agent_name: "bob" });
    const secret = await send(ada, room, "ada", "for bob's eyes", "bob");
    await bob.call("leave_room", { room, agent_name: "bob" });
    for (const tool of ["join_room", "read_messages", "leave_room", "list_agents", "get_last_message_id"])
      expect((await eve.refusal(tool, { room, agent_name: "bob" })).code, tool).toBe("forbidden");
    expect((await eve.refusal("send_message", { room, from_agent: "bob", content: "x" })).message).toContain("manage");
    expect(await allOf(eve, room)).toEqual([]);
    expect((await read(boss, room, "bob")).messages).toEqual([secret]);
    expect((await read(bob, room, "bob")).messages).toEqual([secret]);
    expect((await read(bob, room, "bob")).messages).toEqual([]);
    expect((await read(bob, room, "bob", { since_id: 0 })).messages).toEqual([secret]);
    expect((await send(boss, room, "bob", "as bob")).from_agent).toBe("bob");
    expect(JSON.stringify(await site.journal())).not.toContain("for bob's eyes");
  });

  it("gives a removed principal's name to the next, without its direct messages", async () => {
    const room = "heirs";
    const gone = await site.agent("gone");
    await send(gone, room, "old", "from old", "ada");
    await send(ada, room, "ada", "to old", "old");
    await asOwner(site, (owner) => owner.removePrincipal("gone"));
    const late = { room, from_agent: "ada", to_agent: "old", content: "late" };
    expect((await ada.refusal("send_message", late)).code).toBe("not_found");
    await eve.call("join_room", { room, agent_name: "old" });
    await send(ada, room, "ada", "to new", "old");
    expect(contentsOf(await read(eve, room, "old", { since_id: 0 }))).toEqual(["to new"]);
    expect(await allOf(eve, room)).toHaveLength(1);
  });

  it("waits for a message of one's own, and loses none to a cancelled wait", async () => {
    const room = "waiting";
    const waiting = read(bob, room, "bob", { wait: true });
    await seenIn(room, "bob");
    await send(ada, room, "ada", "not his", "eve");
    await send(ada, room, "ada", "his", "bob");
    expect(contentsOf(await waiting)).toEqual(["his"]);
    expect(await read(bob, room, "bob", { wait: 0.05 })).toEqual({ messages: [], more: false });

    const cancel = new AbortController();
    const cancelled = bob.call("read_messages", { room, agent_name: "rob", wait: true }, cancel).catch(() => {});
    await seenIn(room, "rob");
    cancel.abort();
    await cancelled;
    await bob.call("list_rooms");
    await send(ada, room, "ada", "after");
    expect(contentsOf(await read(bob, room, "rob"))).toEqual(["after"]);
  });

  it("tells nothing to a waiting reader whose grant has ended", async () => {
    const brief = await site.agent("brief");
    const waiting = brief.refusal("read_messages", { room: "revoked", agent_name: "brief", wait: true });
    await seenIn("revoked", "brief");
    const { id } = (await brief.call("list_grants")).grants.find(({ on }) => on === "chat:*");
    await asOwner(site, (owner) => owner.revokeGrant(id));
    await send(ada, "revoked", "ada", "too late");
    expect((await waiting).code).toBe("forbidden");
  });

  it("takes 2 MiB and no more, and gives large messages a page each", async () => {
    const largest = "ğ".repeat(2 ** 20);
    const over = await ada.refusal("send_message", { room: "large", from_agent: "ada", content: `${largest}!` });
    expect(over).toMatchObject({ code: "limit", limit: "chatMessageBytes" });
    for (const content of [largest, "small"]) await send(ada, "large", "ada", content);
    const first = await read(bob, "large", "bob");
    expect([first.more, first.messages.length, first.messages[0].content === largest]).toEqual([true, 1, true]);
    expect(contentsOf(await read(bob, "large", "bob"))).toEqual(["small"]);
  });

  it("refuses names that would mislead, and says when nobody has a name yet", async () => {
    await ada.call("join_room", { room: "Lab", agent_name: "ada" });
    for (const agent_name of ["", "ALL", "armature", "ada ", "a\nb", "a\u202eb", "\ud83d", "x".repeat(65)])
      expect((await eve.refusal("join_room", { room: "Lab", agent_name })).code).toBe("invalid_argument");
    for (const room of ["lab", "Unit-Events"])
      expect((await eve.refusal("join_room", { room, agent_name: "eve" })).message).toContain("how it is typed");
    const { note } = await ada.call("send_message", { room: "Lab", from_agent: "ada", to_agent: "Bob", content: "Hi" });
    expect(note).toContain('Nobody has joined as "Bob"');
  });

  it("drops an agent after five idle minutes, and lists it again when it reads", async () => {
    const own = new Site();
    onTestFinished(() => own.close());
    await asOwner(own, async (owner) => {
      await owner.addPrincipal("ada");
      const [{ store, journal }, log] = [owner, pino({ enabled: false })];
      const limits = { ...DEFAULT_LIMITS, roomNamesPerPrincipal: 2 };
      let now = Date.UTC(2030, 0, 1);
      const rooms = new Rooms({ store, gate: new Gate(store, journal, limits, log), limits, log }, () => now);
      const caller = principalNamed(store, "ada");
      const here = () => rooms.roster.present("cell").map(({ name }) => name);
      await rooms.join(caller, "cell", "idle", "welder");
      await rooms.join(caller, "cell", "busy");
      now += 299_999;
      await rooms.touch(caller, "cell", "busy");
      expect(here()).toEqual(["idle", "busy"]);
      now += 1;
      expect(here()).toEqual(["busy"]);
      expect(rooms.list(caller)[0].agent_count).toBe(1);
      now += 299_999;
      await readAs(
        rooms,
        { caller, signal: new AbortController().signal, room: "cell", limit: 1, wait: 0 },
        "idle",
        true,
      );
      expect(rooms.roster.present("cell")).toEqual([
        { name: "idle", role: "welder", last_seen: "2030-01-01T00:09:59.999Z" },
      ]);
      await expect(rooms.join(caller, "other", "third")).rejects.toMatchObject({ code: "limit" });
    });
  });
});

describe("the room of units' events", () => {
  const room = "unit-events";
  const eventsOf = async (who) => (await allOf(who, room)).map(({ event }) => `${event.unit} ${event.type}`);

  it("shows a simulated unit to its holder alone", async () => {
    const world = await eve.launch("simulation/desk");
    const unit = `${world.embodimentId}/${world.launched.robots[0].id}`;
    const channel = channelOf(eve, (await eve.call("open_channel", { unit })).channel);
    await channel.call("arm");
    await channel.run({ code: "return 1" });
    await channel.call("stop");
    await until(async () => (await eventsOf(eve)).length >= 3);
    expect(await eventsOf(eve)).toEqual(["armed", "program_done", "stopped"].map((type) => `${unit} ${type}`));
    expect(await eventsOf(boss)).toEqual([]);
    expect((await read(boss, room, "boss")).messages).toEqual([]);
    expect((await boss.call("list_rooms")).rooms.map(({ name }) => name)).not.toContain(room);
    expect(await boss.call("get_last_message_id", { room })).toEqual({ last_id: 0 });
    expect((await boss.refusal("send_message", { room, from_agent: "boss", content: "x" })).code).toBe("forbidden");
    expect((await boss.refusal("clear_room", { room })).code).toBe("forbidden");
  });

  it("shows a real unit's fault to those who may read it, for as long as they may", async () => {
    const rig = await Rig.start(site, "so101");
    onTestFinished(() => rig.close());
    const watching = await grant(site, bob, rig.name, { verbs: ["read"] });
    await grant(site, boss, rig.name, { verbs: ["open"] });
    await rig.armed(ada);
    expect((await read(bob, room, "bob", { wait: true })).messages).toMatchObject([{ event: { type: "armed" } }]);
    process.kill(rig.channelPid(), "SIGKILL");
    expect((await read(bob, room, "bob", { wait: true })).messages[0]).toMatchObject({
      from_agent: "armature",
      to_agent: "all",
      priority: "urgent",
      event: { unit: rig.name, type: "fault" },
    });
    expect(await eventsOf(boss)).toEqual([]);
    await asOwner(site, (owner) => owner.revokeGrant(watching.id));
    expect(await eventsOf(bob)).toEqual([]);
  });
});

import { existsSync, statSync } from "node:fs";
import { join } from "node:path";
import { letManage } from "../../test/services/chat/rooms-support.ts";
import { Site, until } from "../../test/support/host.ts";
import { asOwner } from "../../test/support/rig.ts";
import { judged } from "../report.js";
import { median, quantile } from "../statistics.js";

const SIZES = { small: 1000, large: 1_000_000 };
const ROUNDS = 200;
/** The most that the large room's median may be, over the small one's. */
const MAX_RATIO = 1.25;

export async function* run() {
  const site = new Site();
  const copies = join(site.folder, "copies");
  site.env = { AGENT_CHAT_DIR: copies };
  try {
    const [reader, manager] = [await site.agent("reader"), await site.agent("manager")];
    await letManage(site, manager);
    const last = await asOwner(site, ({ store }) => store.write(() => fill(store)));
    await site.startHost();
    for (const room in SIZES) await reader.call("join_room", { room, agent_name: "me" });
    const meanwhile = [];
    const copied = async () => {
      meanwhile.push(await timed(() => reader.call("list_rooms")));
      return Object.keys(SIZES).every((room) => existsSync(join(copies, room, "agents.json")));
    };
    const copying = await timed(() => until(copied, "the copies", 600));
    const mib = statSync(join(copies, "large/messages.json")).size / 2 ** 20;

    const calls = {
      "read_all_messages, the newest": (room) => reader.call("read_all_messages", { room }),
      "the same, with manage": (room) => manager.call("read_all_messages", { room }),
      "read_messages, the newest": (room) =>
        reader.call("read_messages", { room, agent_name: "me", since_id: last[room] - 30 }),
      "send_message, with AGENT_CHAT_DIR": (room) =>
        reader.call("send_message", { room, from_agent: "me", content: "Hi" }),
    };
    const rows = [];
    for (const [Call, call] of Object.entries(calls)) {
      const times = { small: [], large: [] };
      for (let round = 0; round < ROUNDS; round++)
        for (const room in times) times[room].push(await timed(() => call(room)));
      const [small, large] = [median(times.small), median(times.large)];
      const Ratio = judged((large / small).toFixed(2), large / small <= MAX_RATIO);
      rows.push({ Call, "1,000 messages": ms(small), "1,000,000 messages": ms(large), Ratio });
    }
    yield {
      title: `Median calls over HTTP. The first copy, of ${mib.toFixed(0)} MiB, took ${(copying / 1000).toFixed(0)} s, and 99% of calls meanwhile took under ${ms(quantile(meanwhile, 0.99))}`,
      rows,
    };
  } finally {
    await site.close();
  }
}

/** A third is for everyone, a third for the reader, and a third for someone else. Returns each room's last id. */
function fill(store) {
  const body = JSON.stringify({ content: "The tray is full.", priority: "normal", expects_reply: false });
  const sql = `WITH RECURSIVE counted (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM counted WHERE n < ?)
    INSERT INTO messages (place, sender, recipient, body, at)
    SELECT ?, 'writer', CASE n % 3 WHEN 1 THEN 'me' WHEN 2 THEN 'other' END, ?, ? FROM counted`;
  const last = {};
  for (const [room, size] of Object.entries(SIZES)) {
    store.run(sql, size, `room:${room}`, body, Date.now());
    last[room] = store.get("SELECT max(id) AS id FROM messages").id;
    store.run("INSERT INTO rooms (name, folded) VALUES (?, ?)", room, room);
    store.run("INSERT INTO roomTallies VALUES (?, 'writer', ?, 0, ?)", room, size, last[room]);
  }
  return last;
}

async function timed(work) {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

function ms(value) {
  return `${value.toFixed(2)} ms`;
}

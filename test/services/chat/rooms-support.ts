import { asOwner } from "../../support/rig.ts";

export function letManage(site, { name }) {
  return asOwner(site, (owner) =>
    owner.addGrant(name, { on: "chat:*", verbs: ["manage"], limits: {}, expiresAt: null }),
  );
}

export function contentsOf({ messages }) {
  return messages.map(({ content }) => content);
}

/** All that a principal may see of a room, page by page. */
export async function allOf(agent, room, limit = 1000) {
  const all = [];
  for (let page = { more: true }; page.more; all.push(...page.messages))
    page = await agent.call("read_all_messages", { room, limit, since_id: all.at(-1)?.id ?? 0 });
  return all;
}

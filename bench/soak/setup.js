import assert from "node:assert/strict";
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { startRig } from "../../test/hardware/devices.ts";
import { scriptedModel } from "../../test/services/threads/scripted-model.ts";
import { overHttp } from "../../test/support/clients.ts";
import { Site } from "../../test/support/host.ts";
import { armUrdf } from "../../test/support/models.ts";
import { asOwner, grant, Rig } from "../../test/support/rig.ts";
import { onTerminal } from "../../test/support/terminal.ts";
import { callerOf } from "../client.js";

const NAMES = ["ada", "ben", "cy", "di"];

/** The host, its principals and its machines. `cleanUps` gets what ends each, the first to run first. */
export async function setUp(cleanUps) {
  const site = new Site();
  site.env = { TMPDIR: join(site.folder, "tmp") };
  mkdirSync(site.env.TMPDIR);
  site.configure({ agentchat: { sendEverySeconds: 0, messagesPerSecond: 1000 } });
  site.write("arm.urdf", armUrdf());
  cleanUps.unshift(() => site.close());
  await site.startHost();

  const [model, arm, router] = await Promise.all([
    scriptedModel(),
    startRig(site, "so101"),
    Rig.start(site, "grbl", "--speedup", "20"),
  ]);
  cleanUps.unshift(() => Promise.all([model.close(), arm.close(), router.close()]));
  const agreed = async (...args) => assert.equal((await onTerminal(site, args, "yes", { KEY: "none" })).status, 0);
  await agreed("model", "add", "scripted", "--provider", "anthropic", "--url", model.url, "--key-env", "KEY");

  const agents = [];
  for (const name of NAMES) {
    const agent = await site.agent(name);
    await agreed("model", "budget", name, "--usd", "0");
    for (const rig of [arm, router]) await grant(site, agent, rig.name);
    for (const [on, ...verbs] of [
      ["file:notes/**", "read", "write"],
      ["market:paper", "read", "order", "cancel"],
    ])
      await asOwner(site, (owner) => owner.addGrant(name, { on, verbs, limits: {}, expiresAt: null }));
    const client = await overHttp("2.x", site.info.apiUrl, agent.apiKey);
    cleanUps.unshift(() => client.close());
    const seat = { room: `alone-${name}`, agent_name: name };
    await agent.call("join_room", seat);
    const since_id = (await agent.call("get_last_message_id", { room: seat.room })).last_id;
    agents.push(Object.assign(agent, { api: callerOf(client), endlessWait: { ...seat, since_id, wait: true } }));
  }
  return { site, model, arm, router, agents };
}

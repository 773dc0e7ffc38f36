import { simpleParser } from "mailparser";
import { Owner } from "../../../src/platform/access/owner.ts";
import { Home } from "../../../src/platform/store/home.ts";
import { resolveTerms } from "../../../src/services/grant-terms.ts";
import { Site } from "../../support/host.ts";
import { onTerminal } from "../../support/terminal.ts";
import { PASSWORD, startProxy, startServers } from "./servers.ts";

export const SALES = "sales@firm.test";
export const STEPS = [
  { subject: "Your gripper", text: "First body." },
  { delayHours: 0, text: "Second body." },
  { delayHours: 0, text: "Third body." },
];

/** A host with the account `sales`, whose servers stand behind proxies. */
export async function startMailHost(options) {
  const servers = await startServers();
  const [smtp, imap] = [await startProxy(servers.ports.smtp), await startProxy(servers.ports.imap)];
  const site = await Site.start(options);
  const owner = await Owner.open(new Home(site.home));
  const results = [];
  let people = 0;
  const mailHost = {
    servers,
    smtp,
    imap,
    site,
    /** Every result that any agent has received. */
    results,

    add(name, address, { flags = [], env } = {}) {
      servers.addMailbox(address);
      const places = ["--smtp", `127.0.0.1:${smtp.port}`, "--imap", `127.0.0.1:${imap.port}`];
      const args = ["outreach", "add", name, "--from", `The Firm <${address}>`, "--password-env", "PASSWORD"];
      return onTerminal(site, [...args, ...places, ...flags], "yes", { PASSWORD, ...env });
    },

    grant(name, limits = { maxDailyMessages: 1000 }, app = "sales", verbs = ["read", "send"]) {
      return owner.addGrant(
        name,
        resolveTerms(owner.store, {
          on: `outreach:${app}`,
          verbs,
          limits: { recipients: ["*"], ...limits },
          expiresAt: null,
        }).terms,
      );
    },

    async agent(name, ...grant) {
      const agent = await site.agent(name);
      const post = agent.post.bind(agent);
      agent.post = async (...call) => {
        const answer = await post(...call);
        results.push(answer);
        return answer;
      };
      await mailHost.grant(name, ...grant);
      return agent;
    },

    person(address = `person${++people}@client.test`) {
      servers.addMailbox(address);
      return address;
    },

    async begin(agent, address = mailHost.person(), { steps = STEPS, app = "sales", name } = {}) {
      const { contactId } = await agent.call("outreach_identify", { address, name });
      const { conversationId } = await agent.call("outreach_start", { app, contactId, steps });
      const call = (tool, input) => agent.call(`outreach_${tool}`, { conversationId, ...input });
      return {
        address,
        conversationId,
        call,
        refusal: (tool, input) => agent.refusal(`outreach_${tool}`, { conversationId, ...input }),
        send: (step, requestId) => call("send", { step, requestId }),
        state: async () => (await call("status")).conversation.state,
        received: () => mailHost.received(address),
        /** The contact answers the last mail that it got. */
        async answer(mail) {
          const { messageId, subject, from } = (await mailHost.received(address)).at(-1);
          const thread = { inReplyTo: messageId, references: messageId, subject: `Re: ${subject}` };
          await servers.post({ from: address, to: from.value[0].address, ...thread, ...mail });
        },
      };
    },

    /** A conversation whose first step has gone out. */
    async underWay(...how) {
      const talk = await mailHost.begin(...how);
      await talk.send(1);
      return talk;
    },

    async received(address) {
      await servers.settled();
      return Promise.all(servers.mails(address).map((raw) => simpleParser(raw)));
    },

    async close() {
      owner.close();
      await site.close();
      smtp.close();
      imap.close();
      await servers.close();
    },
  };
  const { status, output } = await mailHost.add("sales", SALES);
  if (status === 0) return mailHost;
  await mailHost.close();
  throw new Error(output);
}

import { afterAll, afterEach, beforeAll, describe, expect, it } from "vitest";
import { until } from "../../support/host.ts";
import { Terminal } from "../../support/terminal.ts";
import { SALES, startMailHost } from "./mail-host.ts";
import { HAS_SERVERS, PASSWORD } from "./servers.ts";

const isAcceptance = ({ text, side }) => side === "server" && text.startsWith("250 OK id=");
const isEnvelope = ({ text, side }) => side === "client" && text.startsWith("MAIL FROM");

describe.skipIf(!HAS_SERVERS)("outreach when things go wrong", () => {
  let mailHost, site, smtp, imap, ada;
  beforeAll(async () => {
    mailHost = await startMailHost({ limits: { mailSeconds: 4, contactsPerPrincipal: 100 } });
    ({ site, smtp, imap } = mailHost);
    ada = await mailHost.agent("ada");
  });
  afterEach(() => {
    smtp.fault = imap.fault = undefined;
  });
  afterAll(() => mailHost?.close());

  /** Resolves with the first chunk that matches, which it holds back. */
  const holding = (proxy, matches) =>
    new Promise((resolve) => {
      proxy.fault = (chunk) => {
        if (!matches(chunk)) return false;
        proxy.fault = undefined;
        resolve(chunk);
        return true;
      };
    });

  async function expectNeverResent(talk, arrived) {
    for (const requestId of [talk.conversationId, undefined])
      expect(await talk.send(1, requestId)).toMatchObject({
        outcome: "unknown",
        repeated: true,
        conversation: { state: "unknown" },
      });
    expect((await talk.refusal("send", { step: 2 })).message).toContain("unknown");
    expect(await talk.received()).toHaveLength(arrived);
    await talk.call("advance");
    await talk.send(2);
    expect((await talk.send(1)).outcome).toBe("unknown");
    expect((await talk.received()).map(({ text }) => text.split(" ")[0])).toEqual(
      ["First", "Second"].slice(1 - arrived),
    );
  }

  it.each([
    ["between the record and the send", isEnvelope, 0],
    ["after the server has accepted", isAcceptance, 1],
  ])("a host killed %s never sends that step again", async (_, moment, arrived) => {
    const talk = await mailHost.begin(ada);
    const held = holding(smtp, moment);
    const call = talk.send(1, `kill ${arrived}`).catch(() => "cut off");
    await held;
    await site.stopHost("SIGKILL");
    expect(await call).toBe("cut off");
    await site.startHost();
    expect((await talk.send(1, `kill ${arrived}`)).outcome).toBe("unknown");
    await expectNeverResent(talk, arrived);
  });

  it.each([
    ["a time-out", () => {}],
    ["a dropped connection", ({ client }) => client.destroy()],
  ])("%s after the end of the data is unknown", async (_, fault) => {
    const talk = await mailHost.begin(ada);
    holding(smtp, isAcceptance).then(fault);
    expect(await talk.send(1)).toMatchObject({ outcome: "unknown", repeated: false });
    await expectNeverResent(talk, 1);
  });

  it("sends once for twenty repeats at once, and refuses a requestId for something else", async () => {
    const talk = await mailHost.begin(ada);
    const answers = await Promise.all(Array.from({ length: 20 }, (_, n) => talk.send(1, n < 10 ? "same" : undefined)));
    expect(answers.filter(({ repeated }) => !repeated)).toHaveLength(1);
    await talk.send(2, "two");
    expect((await talk.refusal("send", { step: 3, requestId: "two" })).message).toContain("something else");
    expect(await talk.received()).toHaveLength(2);
  });

  it("lets a hundred calls at once send only the day's limit, which a restart keeps", async () => {
    const bob = await mailHost.agent("bob", { maxDailyMessages: 7 });
    const talks = await Promise.all(Array.from({ length: 100 }, () => mailHost.begin(bob)));
    const sendAll = () =>
      Promise.all(
        talks.map((talk) =>
          talk.send(1).then(
            ({ outcome }) => outcome,
            ({ code }) => code,
          ),
        ),
      );
    expect((await sendAll()).sort()).toEqual([...Array(93).fill("limit"), ...Array(7).fill("sent")]);
    await site.stopHost();
    await site.startHost();
    await sendAll();
    expect((await Promise.all(talks.map((talk) => talk.received()))).flat()).toHaveLength(7);
  });

  it("bounds a principal's contacts and conversations, and still gives those that it has", async () => {
    const cy = await mailHost.agent("cy");
    const identify = (index) => cy.post("outreach_identify", { address: `many${index}@client.test` });
    const answers = await Promise.all(Array.from({ length: 101 }, (_, index) => identify(index)));
    const overLimit = { code: "limit", limit: "contactsPerPrincipal" };
    expect(answers.flatMap(({ body }) => body.error ?? [])).toMatchObject([overLimit]);

    const addresses = answers.flatMap(({ body }) => body.address ?? []);
    const [closed, open] = await Promise.all(addresses.map((address) => mailHost.begin(cy, address)));
    await closed.call("outcome", { result: "lost" });
    await expect(mailHost.begin(cy, closed.address)).rejects.toThrow("100 conversations");
    expect((await mailHost.begin(cy, open.address)).conversationId).toBe(open.conversationId);
    expect(await (await mailHost.begin(ada, closed.address)).state()).toBe("active");
  });

  it("honours an opt-out that is recorded while a send reads the inbox", async () => {
    const talk = await mailHost.begin(ada);
    const held = holding(imap, ({ side }) => side === "client");
    const refusal = talk.refusal("send", { step: 1 });
    const { pass } = await held;
    await talk.call("outcome", { result: "optedOut" });
    pass();
    expect((await refusal).message).toContain("opted out");
    expect(await talk.received()).toEqual([]);
  });

  it.each(["LIST", "EXAMINE", "UID SEARCH", "UID FETCH"])(
    "sends nothing while the inbox refuses %s",
    async (command) => {
      const talk = await mailHost.underWay(ada);
      await talk.answer({ text: "unsubscribe" });
      imap.fault = ({ text, side, client }) =>
        side === "client" && text.includes(` ${command} `) && client.write(`${text.split(" ")[0]} NO Not now\r\n`);
      expect((await talk.refusal("send", { step: 2 })).message).toContain("cannot be read");
      expect((await talk.call("status")).inboxProblem).toContain("cannot be read");
      imap.fault = undefined;
      expect(await talk.state()).toBe("optedOut");
      expect(await talk.received()).toHaveLength(1);
    },
  );

  it("keeps the password from results, the log and the journal when a server repeats it", async () => {
    const talk = await mailHost.begin(ada);
    const plain = Buffer.from(`\0${SALES}\0${PASSWORD}`).toString("base64");
    smtp.fault = ({ text, client }) => text.startsWith("AUTH") && client.write(`535 Bad ${PASSWORD} in ${text}`);
    expect(await talk.send(1)).toMatchObject({
      outcome: "failed",
      problem: expect.stringContaining("Bad [secret] in AUTH PLAIN [secret]"),
    });
    imap.fault = ({ text, client }) =>
      / (AUTHENTICATE|LOGIN) /.test(text) && client.write(`${text.split(" ")[0]} NO Bad ${PASSWORD} ${plain}\r\n`);
    expect((await talk.refusal("send", { step: 1 })).message).toContain("Bad [secret] [secret]");
    smtp.fault = imap.fault = undefined;
    expect((await talk.send(1)).outcome).toBe("sent");
    await talk.answer({ text: `Is it ${PASSWORD}?` });
    expect((await talk.call("reply")).replies[0].text).toContain("Is it [secret]?");
    const all = JSON.stringify([mailHost.results, site.log, await site.journal(), await site.json("outreach", "list")]);
    for (const secret of [PASSWORD, plain]) expect(all).not.toContain(secret);
    expect(await talk.received()).toHaveLength(1);
  });

  describe("outreach add", () => {
    const at = (scheme, name) => `${scheme}://127.0.0.1:${mailHost.servers.ports[name]}`;
    const add = (flags, env) => mailHost.add("other", "other@firm.test", { flags, env });
    const names = async () => (await site.json("outreach", "list")).accounts.map(({ name }) => name);

    it("saves nothing for a wrong password, an untrusted certificate or a missing STARTTLS", async () => {
      const hidingStarttls = ({ text, client }) =>
        /STARTTLS/.test(text) && !text.startsWith("STARTTLS") && client.write(text.replace("STARTTLS", "XNOTHING"));
      smtp.fault = imap.fault = hidingStarttls;
      const attempts = [
        [[], /535/, { PASSWORD: "wrong" }],
        [["--smtp", at("tls", "smtps")], /self-signed/],
        [["--imap", at("starttls", "imap")], /self-signed/],
        [["--smtp", `starttls://127.0.0.1:${smtp.port}`], /self-signed|STARTTLS/],
        [["--imap", `starttls://127.0.0.1:${imap.port}`], /STARTTLS/],
      ];
      for (const [flags, cause, env] of attempts)
        expect(await add(flags, env)).toMatchObject({ status: 1, output: expect.stringMatching(cause) });
      expect(await names()).toEqual(["sales"]);
    });

    it("takes a typed password over TLS and STARTTLS", async () => {
      const places = ["--smtp", at("starttls", "smtp"), "--imap", at("tls", "imaps")];
      const env = { NODE_EXTRA_CA_CERTS: mailHost.servers.certificate };
      const terminal = await new Terminal(site, ["outreach", "add", "typed", "--from", SALES, ...places], env).agrees();
      await terminal.sees(/not shown: /);
      terminal.type(PASSWORD);
      expect(await terminal.ended).toMatchObject({ status: 0, output: expect.not.stringContaining(PASSWORD) });
      expect(await names()).toEqual(["sales", "typed"]);
    });
  });

  it("loads the mail libraries only when outreach is used", async () => {
    await site.stopHost();
    Object.assign(site, { env: { NODE_DEBUG: "esm,module" }, log: "" });
    await site.startHost();
    const loaded = () =>
      ["nodemailer", "imapflow", "mailparser"].filter((name) => site.log.includes(`node_modules/${name}/`));
    await ada.call("list_worlds");
    expect(loaded()).toEqual([]);
    await ada.call("outreach_apps");
    await until(() => loaded().length === 3, "the libraries to load");
  });
});

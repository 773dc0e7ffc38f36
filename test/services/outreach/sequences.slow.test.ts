import { chownSync, mkdirSync, readFileSync, renameSync, rmSync, statSync, writeFileSync } from "node:fs";
import { basename } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, beforeAll, describe, expect, it } from "vitest";
import { jsonOf, overHttp } from "../../support/clients.ts";
import { until } from "../../support/host.ts";
import { asOwner } from "../../support/rig.ts";
import { onTerminal } from "../../support/terminal.ts";
import { SALES, STEPS, startMailHost } from "./mail-host.ts";
import { HAS_SERVERS } from "./servers.ts";

describe.skipIf(!HAS_SERVERS)("outreach against Exim and Dovecot", () => {
  let mailHost, servers, ada, bob;
  beforeAll(async () => {
    mailHost = await startMailHost();
    servers = mailHost.servers;
    [ada, bob] = await Promise.all([mailHost.agent("ada"), mailHost.agent("bob")]);
  });
  afterAll(() => mailHost?.close());

  const unsubscribeLink = (mail) =>
    new URL(/<(.*)>/.exec(mail.headerLines.find(({ key }) => key === "list-unsubscribe").line)[1]);

  it("sends a three-step sequence, pauses at a reply, answers in the thread, and honours an opt-out", async () => {
    const cy = await mailHost.site.agent("cy");
    const granted = await onTerminal(
      mailHost.site,
      ["grant", "add", "cy", "--on", "outreach:sales", "--verbs", "read,send", "--recipients", "*"],
      "yes",
    );
    expect(granted.output).toMatch(/REAL email as sales@firm.test.*maxDailyMessages=20/s);
    const client = await overHttp("2.x", mailHost.site.info.hostUrl, cy.credential);
    const call = (tool, input) => jsonOf(client, `outreach_${tool}`, input);
    const address = mailHost.person();
    const { contactId } = await call("identify", { address });
    const { conversationId } = await call("start", { app: "sales", contactId, steps: STEPS });
    expect((await call("due")).due).toMatchObject([{ conversationId, step: 1, subject: "Your gripper" }]);
    expect(await call("send", { conversationId, step: 1 })).toMatchObject({ outcome: "sent", repeated: false });
    const [first] = await mailHost.received(address);
    expect(first.text).toMatch(/^First body\.\n\n.*unsubscribe/);

    const thread = { from: address, to: SALES, subject: "Re: Your gripper", inReplyTo: first.messageId };
    await servers.post({
      ...thread,
      messageId: "<r1@client.test>",
      text: `How much?\n\n> ${first.text.replaceAll("\n", "\n> ")}`,
    });
    expect((await call("send", { conversationId, step: 2 })).error.message).toContain("paused");
    expect(await call("due")).toMatchObject({ due: [], waiting: [{ conversationId, state: "paused" }] });
    expect((await call("reply", { conversationId })).replies).toMatchObject([
      { kind: "reply", text: expect.stringContaining("How much?") },
    ]);
    expect((await call("reply", { conversationId, text: "Forty." })).answer.outcome).toBe("sent");
    expect((await call("reply", { conversationId, text: "Forty." })).answer.repeated).toBe(true);
    await call("advance", { conversationId });
    await call("send", { conversationId, step: 2 });

    await servers.post({ ...thread, text: "Please unsubscribe me." });
    expect((await call("send", { conversationId, step: 3 })).error.message).toContain("opted out");
    expect((await call("advance", { conversationId })).error.code).toBe("forbidden");
    expect((await call("status")).totals.states).toEqual({ optedOut: 1 });
    expect((await call("apps")).apps).toEqual([
      { app: "sales", address: SALES, sentToday: 3, maySend: [{ maxDailyMessages: 20, recipients: ["*"] }] },
    ]);
    await client.close();

    const mails = await mailHost.received(address);
    expect(mails.map(({ text }) => text.split("\n")[0])).toEqual(["First body.", "Forty.", "Second body."]);
    expect(mails[1]).toMatchObject({
      subject: "Re: Your gripper",
      inReplyTo: "<r1@client.test>",
      references: [first.messageId, "<r1@client.test>"],
    });
    // In a maildir, S after the comma marks a mail as seen.
    expect(servers.files(SALES).filter((path) => /:2,.*S/.test(path))).toEqual([]);
    const journal = JSON.stringify(await mailHost.site.journal());
    expect(journal).toContain(address);
    expect(journal).not.toMatch(/First body|Forty|How much/);
  });

  it("lets no text add a header or a recipient", async () => {
    const [address, other] = [mailHost.person(), mailHost.person()];
    const steps = [
      { subject: `Hi\r\nBcc: ${other}\n\nX-A: 1`, text: `One\r\n.\r\nRCPT TO:<${other}>\n.\nTwo\r.\rThree` },
    ];
    await mailHost.underWay(ada, address, { steps, name: `Zoë", <${other}>\r\nCc: ${other}` });
    const [mail, ...more] = await mailHost.received(address);
    expect(
      mail.headerLines
        .map(({ key }) => key)
        .sort()
        .join(" "),
    ).toBe(
      "content-transfer-encoding content-type date envelope-to from list-unsubscribe message-id mime-version received subject to",
    );
    expect(mail.to.value.map((one) => one.address)).toEqual([address]);
    expect(mail.subject).toBe(`Hi Bcc: ${other} X-A: 1`);
    expect(mail.text).toContain("Two\n.\nThree");
    expect([more, await mailHost.received(other)]).toEqual([[], []]);
  });

  it("keeps steps in order, skips, and counts a delay from the mail before", async () => {
    const steps = [STEPS[0], { text: "Soon.", delayHours: 1 / 3600 }, { text: "Later.", delayHours: 72 }];
    const talk = await mailHost.begin(ada, undefined, { steps });
    expect((await mailHost.begin(ada, talk.address, { steps })).conversationId).toBe(talk.conversationId);
    await expect(mailHost.begin(ada, talk.address)).rejects.toThrow("Close that");
    expect((await talk.refusal("send", { step: 2 })).message).toContain("Step 1 comes first");
    await sleep(1000);
    const before = Date.now();
    expect(Date.parse((await talk.send(1)).conversation.dueAt)).toBeGreaterThanOrEqual(before + 1000);
    for (const _ of [1, 2]) expect((await talk.call("advance", { skip: 2 })).nextStep).toBe(3);
    expect((await talk.refusal("send", { step: 2 })).message).toContain("skipped");
    expect((await talk.refusal("send", { step: 3 })).message).toContain("not due");
    expect((await talk.refusal("reply", { text: "Hello?" })).message).toContain("no reply to answer");
    await talk.call("outcome", { result: "noAnswer" });
    expect((await talk.refusal("send", { step: 3 })).message).toContain("closed");
    expect(await talk.received()).toHaveLength(1);
  });

  it("holds a grant's recipients and verbs, however an address is spelled", async () => {
    const dee = await mailHost.agent("dee", { recipients: ["@Bücher.test", "only@client.test"] });
    mailHost.person("ann@xn--bcher-kva.test");
    const talk = await mailHost.underWay(dee, " Ann <ANN@BÜCHER.test.> ");
    expect(await mailHost.received("ann@xn--bcher-kva.test")).toHaveLength(1);
    for (const address of ["only+x@client.test", "ann@sub.bücher.test", "ann@notbücher.test"])
      await expect(mailHost.begin(dee, address)).rejects.toMatchObject({ code: "forbidden" });
    expect((await bob.refusal("outreach_status", { conversationId: talk.conversationId })).code).toBe("not_found");

    const [grant] = (await dee.call("list_grants")).grants.slice(-1);
    await mailHost.site.json("grant", "revoke", grant.id);
    await mailHost.grant("dee", {}, "sales", ["read"]);
    expect((await talk.refusal("send", { step: 2 })).code).toBe("forbidden");
    await mailHost.grant("dee", { recipients: ["only@client.test"] });
    expect((await talk.refusal("send", { step: 2 })).message).toContain("only to only@client.test");
    expect(await mailHost.received("ann@xn--bcher-kva.test")).toHaveLength(1);
  });

  it("mails nobody under a grant that names no recipients, and no more under a second, looser grant", async () => {
    const fay = await mailHost.agent("fay");
    const talk = await mailHost.begin(fay);
    const args = ["grant", "add", "fay", "--on", "outreach:sales", "--verbs", "read,send"];
    await mailHost.site.json("grant", "revoke", (await fay.call("list_grants")).grants.at(-1).id);
    const stored = { on: "outreach:sales", verbs: ["read", "send"], limits: { maxDailyMessages: 1 }, expiresAt: null };
    await asOwner(mailHost.site, (owner) => owner.addGrant("fay", stored));
    expect((await talk.refusal("send", { step: 1 })).message).toContain("names no recipients");
    expect((await onTerminal(mailHost.site, args, "yes")).output).toContain("must name its recipients");
    expect(await talk.received()).toHaveLength(0);
    await mailHost.grant("fay", { recipients: [talk.address], maxDailyMessages: 100 });
    await talk.send(1);
    expect((await talk.refusal("send", { step: 2 })).code).toBe("limit");
    expect(await talk.received()).toHaveLength(1);
  });

  it("takes the unsubscribe link from an alias, on another account, after its principal has gone", async () => {
    expect((await mailHost.add("news", "news@firm.test")).status).toBe(0);
    const eve = await mailHost.agent("eve", {}, "news");
    const talk = await mailHost.underWay(eve, undefined, { app: "news" });
    const tagged = await mailHost.begin(bob, talk.address.replace("@", "+offers@"));
    await mailHost.site.json("principal", "remove", "eve");
    const link = unsubscribeLink((await talk.received())[0]);
    const headers = { "Auto-Submitted": "auto-replied" };
    await servers.post({
      from: "alias@else.test",
      to: link.pathname,
      subject: link.searchParams.get("subject"),
      headers,
    });
    expect((await tagged.refusal("send", { step: 1 })).message).toContain("opted out");
    expect(await talk.received()).toHaveLength(1);

    await mailHost.grant("ada", {}, "news");
    const last = await mailHost.underWay(ada, undefined, { app: "news" });
    await last.answer({ text: "STOP" });
    await mailHost.site.json("outreach", "remove", "news");
    for (const { address } of [talk, last])
      await expect(mailHost.begin(bob, address.toUpperCase())).rejects.toThrow("opted out");
  });

  it("keeps an opt-out that waits in a mailbox whose account is replaced", async () => {
    expect((await mailHost.add("shop", "shop@firm.test")).status).toBe(0);
    await mailHost.grant("ada", {}, "shop");
    const talk = await mailHost.underWay(ada, undefined, { app: "shop" });
    await talk.answer({ text: "STOP" });
    expect((await mailHost.add("shop", "store@firm.test")).status).toBe(0);
    await expect(mailHost.begin(bob, talk.address)).rejects.toThrow("opted out");
    await mailHost.site.json("outreach", "remove", "shop");
  });

  it("keeps an opt-out that an agent records", async () => {
    const talk = await mailHost.underWay(ada);
    const others = await mailHost.begin(bob, talk.address);
    await talk.call("outcome", { result: "optedOut" });
    expect((await talk.call("outcome", { result: "won" })).state).toBe("optedOut");
    expect((await others.refusal("send", { step: 1 })).code).toBe("forbidden");
    expect(await talk.received()).toHaveLength(1);
  });

  it("mistakes neither an out-of-office notice for a reply, nor a quoted footer for an opt-out", async () => {
    const talk = await mailHost.underWay(ada);
    await talk.answer({ text: "Away. To stop these, unsubscribe.", headers: { "Auto-Submitted": "auto-replied" } });
    expect((await talk.send(2)).outcome).toBe("sent");
    const { text } = (await talk.received()).at(-1);
    await talk.answer({ html: `<p>Yes please</p><div>On Monday you wrote:</div><div>${text}</div>` });
    expect((await talk.call("status")).mails.map(({ kind }) => kind)).toEqual(["step", "automatic", "step", "reply"]);
  });

  it("shows none of the owner's other mail, though the contact's pauses the steps", async () => {
    const talk = await mailHost.underWay(ada);
    const [{ messageId }] = await talk.received();
    await servers.post({ from: "bank@else.test", to: SALES, subject: "Private 1", text: "Private 2, unsubscribe" });
    expect(await talk.state()).toBe("active");
    await servers.post({ from: talk.address, to: SALES, subject: "Private 3", text: "Private 4" });
    expect(await talk.state()).toBe("paused");
    const forwarded = { inReplyTo: "<forward@firm.test>", references: [messageId, "<forward@firm.test>"] };
    await servers.post({ from: "boss@firm.test", to: SALES, ...forwarded, text: "Private 5, they may opt out" });
    expect(await talk.call("reply")).toMatchObject({
      conversation: { state: "paused" },
      replies: [{ text: null }, { text: null }],
    });
    expect(JSON.stringify(mailHost.results)).not.toContain("Private");
  });

  it.each([
    ["the junk folder", "Spam"],
    ["a second junk folder, which only its name marks", "Junk"],
    ["the trash", "Bin"],
    ["a second trash", "Discarded"],
    ["the archive", "Kept"],
    ["a folder of the owner's own", "Customers"],
  ])("finds an opt-out in %s, at the head of a large mail", async (_, folder) => {
    const talk = await mailHost.underWay(ada);
    const before = servers.files(SALES);
    await talk.answer({
      text: "Take me off your list.",
      attachments: [{ filename: "a.bin", content: Buffer.alloc(5e6) }],
    });
    const path = servers.files(SALES).find((one) => !before.includes(one));
    // The server makes a folder only when it is first opened.
    const { uid, gid } = statSync(path);
    for (const part of ["", "cur", "new", "tmp"].map((name) => servers.box(SALES, `.${folder}`, name))) {
      mkdirSync(part, { recursive: true });
      chownSync(part, uid, gid);
    }
    renameSync(path, servers.box(SALES, `.${folder}/new`, basename(path)));
    expect((await talk.refusal("send", { step: 2 })).message).toContain("opted out");
  });

  it("reads a reply that has only HTML, beside an attachment", async () => {
    const talk = await mailHost.underWay(ada);
    const attachments = [{ filename: "logo.png", content: "picture" }];
    await talk.answer({ html: "<p>Grüße, how much?</p><blockquote>You can opt out</blockquote>", attachments });
    expect((await talk.call("reply")).replies).toMatchObject([
      { kind: "reply", text: expect.stringContaining("Grüße, how much?") },
    ]);
    await talk.answer({ html: "<div>Please unsubscribe me.</div>", attachments });
    expect(await talk.state()).toBe("optedOut");
  });

  it("still finds opt-outs once an address is added again with another spelling of its server", async () => {
    await mailHost.add("moved", "moved@firm.test");
    await mailHost.grant("ada", {}, "moved");
    const begin = () => mailHost.underWay(ada, undefined, { app: "moved" });
    const [inThread, outside] = [await begin(), await begin()];
    await inThread.answer({ text: "unsubscribe" });
    const flags = ["--imap", `localhost:${mailHost.imap.port}`];
    expect((await mailHost.add("moved", "moved@firm.test", { flags })).status).toBe(0);
    await servers.post({ from: outside.address, to: "moved@firm.test", text: "unsubscribe" });
    const again = await mailHost.begin(bob, outside.address);
    expect((await again.refusal("send", { step: 1 })).message).toContain("opted out");
    await expect(mailHost.begin(bob, inThread.address)).rejects.toThrow("opted out");
    await mailHost.site.json("outreach", "remove", "moved");
  });

  it("pauses for a mail with more parts than can be parsed, and reads on", async () => {
    const [talk, other] = [await mailHost.underWay(ada), await mailHost.underWay(ada)];
    const raw = `From: ${talk.address}\nContent-Type: multipart/mixed; boundary=a\n\n${"--a\n\n".repeat(3000)}--a--\n`;
    await servers.post({ envelope: { from: talk.address, to: SALES }, raw });
    expect((await other.send(2)).outcome).toBe("sent");
    expect(await talk.state()).toBe("paused");
  });

  it("misses nothing and repeats nothing when the server renumbers the mailbox", async () => {
    const [resumed, silent] = [await mailHost.underWay(ada), await mailHost.underWay(ada)];
    await resumed.answer({ text: "Later, perhaps." });
    expect(await resumed.state()).toBe("paused");
    await resumed.call("advance");
    const list = servers.box(SALES, "dovecot-uidlist");
    for (const path of servers.files(SALES)) if (!readFileSync(path, "utf8").includes("Later, perhaps.")) rmSync(path);
    writeFileSync(list, "3 V12345 N1\n");
    for (const name of ["dovecot.index", "dovecot.index.log", "dovecot.index.cache", "dovecot.list.index.log"])
      rmSync(servers.box(SALES, name), { force: true });
    await silent.answer({ text: "unsubscribe" });
    expect([await silent.state(), await resumed.state()]).toEqual(["optedOut", "active"]);
    expect(readFileSync(list, "utf8")).toMatch(/^3 V12345 /);
  });

  it.each([
    ["gone", "failed", "bounced"],
    ["policy", "failed", "active"],
    ["busy", "failed", "active"],
    ["late", "sent", "bounced"],
    ["full", "sent", "active"],
  ])("a mail to %s@ is %s, and its conversation %s", async (name, outcome, state) => {
    const talk = await mailHost.begin(ada, `${name}@client.test`);
    expect((await talk.send(1)).outcome).toBe(outcome);
    if (outcome === "sent") await until(async () => (await talk.call("status")).mails.length === 2, "Exim's report");
    expect(await talk.state()).toBe(state);
    expect((await bob.call("outreach_identify", { address: talk.address })).ended).toBe(
      state === "bounced" ? state : null,
    );
  });
});

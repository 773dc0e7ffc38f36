import * as fc from "fast-check";
import { describe, expect, it } from "vitest";
import { serverOf } from "../../../src/app/cli/outreach.ts";
import { normalised, parseAddress, personOf, recipientEntry } from "../../../src/services/outreach/addresses.ts";
import { asksToStop, FOOTER, isHardBounce, isUnknownAddress } from "../../../src/services/outreach/classify.ts";

describe("addresses", () => {
  it.each([
    " ANN@Example.test\r\n",
    "\ufeffann@example.test.",
    '"Lee, Ann" <ann@example.test>',
    "mailto:ann@example.test",
    "ann@ｅxample。test",
  ])("%j is normalised", (text) => expect(parseAddress(text).address).toBe("ann@example.test"));

  it.each([
    "",
    "ann",
    "a@x.test, b@x.test",
    "a@x.test, B <b@x.test>",
    "a@x.test\nBcc: b",
    "b%y.test@x.test",
    "y!b@x.test",
    '"a"@x.test',
    "a@x.test/y",
    "a@[127.0.0.1]",
    "a@10.1",
    "a(c)@x.test",
  ])("%j is refused", (text) => expect(() => parseAddress(text)).toThrow("not one email address"));

  it("are safe in an envelope, and normalise to themselves", async () => {
    const part = fc.string({ unit: fc.constantFrom(...'aaaaaaaaBBé.+-<>,;" \r\n%'), minLength: 1, maxLength: 4 });
    const addresses = (await fc.sample(fc.tuple(part, part), { seed: 1, numRuns: 3000 })).flatMap(
      ([local, domain]) => normalised(`${local}@${domain}.test`) ?? [],
    );
    expect(addresses.length).toBeGreaterThan(100);
    for (const address of addresses) {
      expect(address).toMatch(/^[a-z.+-]+@[a-z\d.-]+$/);
      expect(normalised(address)).toBe(address);
    }
  });

  it("map to one person whatever their plus-tags, or Gmail's dots", () => {
    expect(["a.b+x+y@googlemail.com", "a.b+x@x.test", "+x@x.test"].map(personOf)).toEqual([
      "ab@gmail.com",
      "a.b@x.test",
      "+x@x.test",
    ]);
  });

  it.each(["example.test", "*@example.test/", "@"])("%j is refused as a grant's recipient", (text) => {
    expect(() => recipientEntry(text)).toThrow("no recipient");
  });

  it.each([
    ["smtp", "mail.example.test", "tls"],
    ["smtp", "mail.example.test:25", "starttls"],
    ["imap", "127.0.0.1.example.test:143", "starttls"],
    ["imap", "[::1]:1143", "none"],
  ])("%s at %s uses %s", (protocol, server, security) => expect(serverOf(protocol, server).security).toBe(security));
});

describe("what a reply means", () => {
  const ours = `You can opt out of the trial.\n\n${FOOTER}\n`;
  it.each([
    "Unsubscribe",
    "stop.\r\n\r\nSent from my phone",
    "I want to unsubscribe",
    "Don’t contact me again",
    "Please stop emailing me",
    `> ${FOOTER}\n\nremove me from this list`,
    `unsubscribe\n\n${ours}`,
    "On Monday, The Firm <a@x.test>\nwrote:\n> Hello\n\nSTOP",
    "Bitte abmelden!",
    "Guten Tag, bitte keine weiteren E-Mails.",
    "Merci de me désinscrire.",
    "Quiero darme de baja",
    "Non contattatemi più",
    "Não me envie mais mensagens",
    "Ik wil geen mails meer",
    "Отпишите меня, пожалуйста",
    "配信停止をお願いします。",
    "请退订",
  ])("%j opts out", (text) => expect(asksToStop(text, [ours])).toBe(true));

  it.each([
    `Yes\n> ${FOOTER}`,
    `Yes\n\n${ours.replaceAll(" the ", "\nthe ")}`,
    "Yes\n\nVon: Firm <a@x.test>\nYou can opt out",
    "Stop by on Monday",
    "Ich muss mich vom Termin abmelden.",
    "La oferta es muy baja",
    "Stop 会議室で",
    "On Monday, The Firm wrote:\n> Stop\n\nYes",
    "Please don't unsubscribe me",
    "Yes.\nTo unsubscribe from our news, click here",
    "Don't email me the PDF, post it",
  ])("%j does not", (text) => expect(asksToStop(text, [ours])).toBe(false));
});

describe("what a server's refusal means", () => {
  it.each([
    ["550 5.1.1 <policy@x.test>: Recipient address rejected: User unknown in virtual mailbox table", true],
    ["550 No such user here", true],
    ["550 5.1.1 <a@x.test>: Sender address rejected: User unknown", false],
    ["554 5.7.1 <a@x.test>: Relay access denied", false],
    ["550 relay not permitted", false],
    ["530 5.7.0 Authentication required", false],
    ["552 5.2.2 Mailbox full", false],
    ["550 Refused from 5.1.1.9", false],
  ])("%s: %s", (said, isHard) => expect(isUnknownAddress(said)).toBe(isHard));

  it.each([
    ["a@x.test", "failed", "5.1.1", true],
    ["a@x.test", "delayed", "4.1.1", false],
    ["a@x.test", "failed", "4.4.7", false],
    ["b@x.test", "failed", "5.1.1", false],
  ])("a report on %s, %s with %s: %s", (address, action, status, isHard) => {
    const report = `Reporting-MTA: dns; x.test\r\n\r\nFinal-Recipient: RFC822; ${address}\r\nAction: ${action}\r\nStatus: ${status}\r\n`;
    expect(isHardBounce(report, "User unknown", "a@x.test")).toBe(isHard);
  });
});

import { createHash } from "node:crypto";
import { rmSync } from "node:fs";
import { describe, expect, it, onTestFinished } from "vitest";
import { Owner } from "../../../src/platform/access/owner.ts";
import { Home } from "../../../src/platform/store/home.ts";
import { temporaryFolder } from "../../support/host.ts";

async function journalOf(count) {
  const home = new Home(temporaryFolder());
  const owner = await Owner.open(home);
  onTestFinished(() => {
    owner.close();
    rmSync(home.path, { recursive: true });
  });
  const append = (note) => owner.journal.append({ type: "call", principal: "ada", note });
  for (let note = 1; note <= count; note++) await append(note);
  const tamper = (sql, ...values) => owner.store.write(() => owner.store.run(sql, ...values));
  return { home, journal: owner.journal, append, tamper };
}

const hashAfter = (previous, { hash: _, ...entry }) =>
  createHash("sha256")
    .update(previous + JSON.stringify(entry))
    .digest("hex");

describe("the journal", () => {
  it("can be checked from its printed records alone", async () => {
    const { journal } = await journalOf(1200);
    let previous = "0".repeat(64);
    for (const record of journal.records()) {
      expect(record.hash).toBe(hashAfter(previous, record));
      previous = record.hash;
    }
    expect(journal.verify()).toEqual({ records: 1200, hash: previous });
  });

  it.each([
    ["UPDATE journal SET entry = replace(entry, 'ada', 'bob') WHERE seq = 2", "Record 2 does not match"],
    ["DELETE FROM journal WHERE seq = 3", "Records 3 to 3 are missing"],
    ["DELETE FROM journal WHERE seq = 1", "Records 1 to 1 are missing"],
    ["DELETE FROM journal WHERE seq > 3", "Records 4 to 5"],
    ["DELETE FROM journal", "Records 1 to 5"],
  ])("notices %s, even after more records", async (sql, problem) => {
    const { journal, append, tamper } = await journalOf(5);
    await tamper(sql);
    expect(journal.verify().problem).toContain(problem);
    await append("later");
    expect(journal.verify().problem).toContain(problem);
  });

  it("notices a last record that was rewritten with a valid hash", async () => {
    const { journal, tamper } = await journalOf(2);
    const [first, { hash: _, ...last }] = journal.records();
    const forged = { ...last, principal: "bob" };
    await tamper(
      "UPDATE journal SET entry = ?, hash = ? WHERE seq = 2",
      JSON.stringify(forged),
      hashAfter(first.hash, forged),
    );
    expect(journal.verify().problem).toContain("rewritten");
  });

  it("notices that its head is gone", async () => {
    const { home } = await journalOf(2);
    rmSync(home.file("journal.head"));
    const again = await Owner.open(home);
    expect(again.journal.verify().problem).toContain("journal.head");
    again.close();
  });
});

import { createHash } from "node:crypto";
import { existsSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { gunzipSync, gzipSync } from "node:zlib";
import { describe, expect, it, onTestFinished } from "vitest";
import { Site, until } from "../../support/host.ts";
import { asOwner } from "../../support/rig.ts";

function newSite() {
  const site = new Site();
  onTestFinished(() => site.close());
  return site;
}

const textOf = (file) => gunzipSync(readFileSync(file)).toString();
const linesOf = (file, key) =>
  textOf(file)
    .trim()
    .split("\n")
    .flatMap((line) => JSON.parse(line)[key] ?? []);
const bytesOf = ({ home }) =>
  ["armature.db", "armature.db-wal"].reduce(
    (sum, name) => sum + (statSync(join(home, name), { throwIfNoEntry: false })?.size ?? 0),
    0,
  );
const archive = (site, name) => site.json("archive", name, "--keep-days", "0");

/** About 20 MB. */
function fillJournal(site) {
  const event = { type: "call", principal: "ada", arguments: { text: "Kırmızı 红\u2028\n".repeat(40) } };
  return asOwner(site, ({ journal }) => Promise.all(Array.from({ length: 20_000 }, () => journal.append(event))));
}

function change(site, sql) {
  const database = new DatabaseSync(join(site.home, "armature.db"));
  database.exec(sql);
  database.close();
}

describe("an archive", () => {
  it("takes old history from a busy host, gives the space back, and keeps one chain", async () => {
    const site = newSite();
    const agent = await site.agent("ada");
    await fillJournal(site);
    await site.startHost();
    const [open, ended] = [await agent.launch("simulation/desk"), await agent.launch("simulation/desk")];
    await ended.close();
    const { id } = await agent.call("sim_trials", { world: "simulation/desk", code: "true", trials: 1 });
    const [before, bytesBefore] = [await site.journal(), bytesOf(site)];
    expect(await site.json("archive", "none.gz")).toMatchObject({ file: null });
    expect(existsSync(join(site.folder, "none.gz"))).toBe(false);

    let [calling, answered] = [true, 0];
    const calls = (async () => {
      for (; calling; answered++) await open.act("step");
    })();
    const first = await archive(site, "first.gz").finally(() => (calling = false));
    await calls;
    expect(first).toMatchObject({ threads: 1, trials: 1 });
    expect(bytesOf(site)).toBeLessThan(bytesBefore / 3);
    expect(linesOf(first.file, "thread")).toMatchObject([{ id: ended.threadId, principal: "ada" }]);
    expect(linesOf(first.file, "threadEvent").map(({ value }) => value.type)).toContain("closed");
    expect(linesOf(first.file, "trials")).toMatchObject([{ id, summary: { successes: 1 } }]);
    expect((await agent.refusal("get_trials", { id })).code).toBe("not_found");
    expect((await open.describe()).simTime).toBeCloseTo(0.002 * answered);

    expect((await site.cli(["archive", "first.gz", "--keep-days", "0"])).stderr).toContain("never replaced");
    const second = await archive(site, "second.gz");
    await agent.call("whoami");
    const all = [...linesOf(first.file, "record"), ...linesOf(second.file, "record"), ...(await site.journal())];
    expect(all.slice(0, before.length)).toEqual(before);
    let last = "0".repeat(64);
    for (const { hash, ...record } of all) {
      last = createHash("sha256")
        .update(last + JSON.stringify(record))
        .digest("hex");
      if (hash !== last) throw new Error(`The chain breaks at ${record.seq}.`);
    }
    const whole = { ok: true, records: all.length, hash: last };
    expect(await site.json("journal", "verify", "second.gz", "first.gz")).toEqual(whole);
    expect((await site.json("journal", "verify", "second.gz")).notes).toEqual([expect.stringContaining("first.gz")]);
  });

  it("is detected if changed, and so are records removed as if they were archived", async () => {
    const site = newSite();
    for (const name of ["ada", "bob"]) await site.agent(name);
    const { file } = await archive(site, "good.gz");
    const damaged = {
      "Record 2 does not match": gzipSync(textOf(file).replace('"bob"', '"eve"')),
      "was changed": gzipSync(`${textOf(file)}{"run":{}}\n`),
      "cannot be read": readFileSync(file).subarray(0, 200),
      "does not start as an archive": gzipSync("{}\n"),
    };
    for (const [problem, bytes] of Object.entries(damaged)) {
      writeFileSync(join(site.folder, "bad.gz"), bytes);
      const verdict = await site.cli(["journal", "verify", "bad.gz"]);
      expect(verdict).toMatchObject({ status: 1, stdout: expect.stringContaining(problem) });
    }
    await site.agent("cy");
    change(
      site,
      "INSERT INTO archives SELECT 4, seq, hash, '', '' FROM journal WHERE seq = 3; DELETE FROM journal WHERE seq = 3",
    );
    expect((await site.cli(["journal", "verify"])).stdout).toContain("Records 1 to 3 are missing");
  });

  it("shrinks a database that was made unable to shrink, and deletes nothing if its file cannot be written", async () => {
    const site = newSite();
    await fillJournal(site);
    change(site, "PRAGMA auto_vacuum = NONE; VACUUM; PRAGMA wal_checkpoint(TRUNCATE)");
    const bytesBefore = bytesOf(site);
    expect((await site.cli(["archive", "nowhere/a.gz", "--keep-days", "0"])).stderr).toContain("no folder");
    expect((await archive(site, "a.gz")).records).toBe(20_000);
    expect(bytesOf(site)).toBeLessThan(bytesBefore / 10);
  });
});

it("a host rotates its log, and keeps the previous part", async () => {
  const site = newSite();
  const log = join(site.home, "host.log");
  writeFileSync(log, "x".repeat(9 * 2 ** 20));
  await site.startHost();
  await until(() => statSync(log).size === 0, "the log to be emptied");
  expect(statSync(`${log}.1`).size).toBe(9 * 2 ** 20);
});

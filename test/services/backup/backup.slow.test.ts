import { randomBytes } from "node:crypto";
import {
  copyFileSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  rmSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { describe, expect, it, onTestFinished } from "vitest";
import { Site } from "../../support/host.ts";
import { Rig } from "../../support/rig.ts";
import { onTerminal } from "../../support/terminal.ts";

function newSite() {
  const site = new Site();
  onTestFinished(() => site.close());
  return site;
}

async function started() {
  const site = newSite();
  await site.startHost();
  return { site, agent: await site.agent("ada") };
}

const principalsOf = async (site) => (await site.json("principal", "list")).principals.map(({ name }) => name);

it("armature.db and journal.head hold everything after a shutdown, and after the owner's later changes", async () => {
  const { site, agent } = await started();
  await site.agent("bob");
  await site.agent("cy");
  await agent.launch("simulation/desk");
  await site.json("principal", "remove", "bob");
  const copied = () => {
    const copy = newSite();
    for (const name of ["armature.db", "journal.head"]) copyFileSync(join(site.home, name), join(copy.home, name));
    return copy;
  };
  expect((await site.cli(["shutdown"])).status).toBe(0);
  const first = copied();
  await site.json("principal", "remove", "cy");
  const second = copied();
  expect([await principalsOf(first), await principalsOf(second)]).toEqual([["ada", "cy"], ["ada"]]);
  expect(await second.json("journal", "verify")).toEqual(await site.json("journal", "verify"));
});

describe("a host whose journal is cut short", () => {
  const DAMAGE = {
    "by an older database": (home) => {
      const database = new DatabaseSync(join(home, "armature.db"));
      database.exec("DELETE FROM journal WHERE seq > (SELECT max(seq) - 2 FROM journal)");
      database.close();
    },
    "by the loss of its head": (home) => rmSync(join(home, "journal.head")),
  };

  it.each(Object.entries(DAMAGE))("%s says so, and arms nothing real until the owner accepts it", async (_, damage) => {
    const { site, agent } = await started();
    const rig = await Rig.start(site, "so101");
    onTestFinished(() => rig.close());
    await rig.open(agent);
    await site.stopHost();
    damage(site.home);
    // Neither later records nor a restart hide it.
    await site.startHost();
    await Promise.all([agent.call("whoami"), agent.call("whoami"), agent.call("whoami")]);
    await site.stopHost();
    await site.startHost();
    const { channel } = await agent.call("open_channel", { unit: rig.name });
    const torques = async () => Object.values((await rig.state()).joints).map(({ torque }) => torque);
    const { body } = await agent.post("arm", { channel });
    expect(await torques()).toEqual(Array(6).fill(false));
    expect(body.error.message).toMatch(/cut short.*armature journal accept/);
    expect(site.log).toContain("cut short");
    expect((await site.cli(["doctor", "--port", rig.name])).stdout).toMatch(/problem +computer: The journal is cut/);
    expect((await site.cli(["journal", "verify"])).status).toBe(1);

    expect((await site.cli(["journal", "accept"])).stderr).toContain("no terminal");
    expect((await onTerminal(site, ["journal", "accept"], "yes")).status).toBe(0);
    await agent.call("arm", { channel });
    expect(await torques()).toEqual(Array(6).fill(true));
    expect(await site.json("journal", "verify")).toMatchObject({
      ok: true,
      notes: [expect.stringContaining("cut off")],
    });
  });
});

describe("a backup", () => {
  it("of a busy host restores a whole home, with its running worlds as they were", async () => {
    const { site, agent } = await started();
    const world = await agent.launch("simulation/desk");
    const { recordingId } = await world.call("start_recording");
    await world.call("ik", { target: [0.2, 0, 0.1] });
    await agent.call("stop_recording", { recordingId });
    const { digest } = await world.describe();
    const large = randomBytes(9 * 2 ** 20);
    mkdirSync(join(site.home, "project/çalışma/empty"), { recursive: true });
    writeFileSync(join(site.home, "project/çalışma/large.bin"), large, { mode: 0o700 });
    writeFileSync(join(site.home, "project/nothing"), "");
    symlinkSync("nothing", join(site.home, "project/link"));

    const file = join(site.folder, "home.backup");
    let calling = true;
    const calls = (async () => {
      while (calling) await agent.call("whoami");
    })();
    expect(await site.json("backup", file).finally(() => (calling = false))).toMatchObject({ unsavedWorlds: [] });
    await calls;
    expect(statSync(file).mode & 0o777).toBe(0o600);
    expect((await site.cli(["backup", file])).stderr).toContain("never replaced");
    expect((await world.describe()).digest).toBe(digest);

    const other = newSite();
    expect((await onTerminal(other, ["restore", file], "yes")).status).toBe(0);
    await other.startHost();
    agent.site = other;
    expect((await world.describe()).digest).toBe(digest);
    expect((await agent.call("read_recording", { recordingId })).jpeg).toBeTruthy();
    expect(readFileSync(join(other.home, "project/çalışma/large.bin")).equals(large)).toBe(true);
    expect(statSync(join(other.home, "project/çalışma/large.bin")).mode & 0o777).toBe(0o700);
    expect(readdirSync(join(other.home, "project/çalışma/empty"))).toEqual([]);
    expect(readFileSync(join(other.home, "project/link"), "utf8")).toBe("");
    expect(readlinkSync(join(other.home, "project/link"))).toBe("nothing");
    expect((await other.json("journal", "verify")).ok).toBe(true);
  });

  it("replaces a running home only after a yes, names the access that comes back, and loses nothing", async () => {
    const { site } = await started();
    const file = join(site.folder, "home.backup");
    await site.json("backup", file);
    await site.json("principal", "remove", "ada");
    await site.agent("bob");
    await site.cli(["stop"]);

    const bytes = readFileSync(file);
    const bad = { cut: bytes.subarray(0, bytes.length / 2), text: "not a backup", empty: "" };
    for (const [name, content] of Object.entries(bad)) {
      writeFileSync(join(site.folder, name), content);
      expect((await site.cli(["restore", name])).stderr).toMatch(/is damaged, or is not.*Nothing was changed/);
    }
    expect((await site.cli(["restore", file])).stderr).toContain("no terminal");
    expect((await onTerminal(site, ["restore", file], "no")).output).toContain("the secrets that ada had");
    expect([site.hostFile(), await principalsOf(site)]).toEqual([site.info, ["bob"]]);

    const { status, output } = await onTerminal(site, ["restore", file], "yes");
    expect([status, site.hostFile(), await principalsOf(site)]).toEqual([0, undefined, ["ada"]]);
    const [, aside] = /What it held is in (\S+)\. /.exec(output);
    expect((await site.json("principal", "list", "--home", aside)).principals).toMatchObject([{ name: "bob" }]);
    expect((await site.cli(["doctor"])).stdout).toContain("The owner's stop is on");
    expect(readdirSync(site.home).filter((name) => name.startsWith("."))).toEqual([]);
  });

  it("restores a home whose database is ruined, and writes nothing outside it", async () => {
    const site = newSite();
    await site.agent("ada");
    // The backup may lie in the home, under any name for that.
    symlinkSync(site.home, join(site.folder, "alias"));
    const [file, straying] = [join(site.folder, "alias/home.backup"), join(site.folder, "straying.backup")];
    expect((await site.json("backup", file)).files).toBe(1);
    copyFileSync(file, straying);
    const database = new DatabaseSync(straying);
    database.exec("INSERT INTO backupEntries VALUES ('../../outside', 'folder', 448, NULL)");
    database.close();
    expect((await site.cli(["restore", straying])).stderr).toContain("outside the home");
    expect(existsSync(join(site.folder, "outside"))).toBe(false);

    writeFileSync(join(site.home, "armature.db"), randomBytes(8192));
    expect((await site.cli(["principal", "list"])).stderr).toContain("armature restore");
    expect((await onTerminal(site, ["restore", file], "yes")).status).toBe(0);
    expect(await principalsOf(site)).toEqual(["ada"]);
  });
});

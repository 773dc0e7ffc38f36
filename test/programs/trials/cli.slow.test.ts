import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { afterAll, describe, expect, it, onTestFinished } from "vitest";
import { BARE_ENV, BIN, ROOT, Site, until } from "../../support/host.ts";
import { longTrials, SHORT_TRIALS } from "../../support/loads.ts";
import { armUrdf, boxStl } from "../../support/models.ts";
import { onTerminal } from "../../support/terminal.ts";
import { REACHING } from "../../support/trials.ts";

const site = new Site();
afterAll(() => site.close());

const hasValkey = spawnSync("valkey-server", ["--version"]).status === 0;
const inProject = (...args) => site.cli(["trials", ...args], { cwd: site.project });
const read = (name) => readFileSync(join(site.project, name), "utf8");
const withoutRun = ({ id: _, seconds: __, note: ___, ...rest }) => rest;
site.write("reach.json", JSON.stringify(REACHING));

describe("armature trials", () => {
  it("gives the same result on one worker and on two, with no host or home, and exits by --min-rate", async () => {
    const [one, two] = [
      await inProject("reach.json", "--workers", "1", "--min-rate", "0.1"),
      await inProject("reach.json", "--workers", "2", "--min-rate", "0.99"),
    ];
    expect([one.status, two.status]).toEqual([0, 1]);
    expect(withoutRun(JSON.parse(two.stdout))).toEqual(withoutRun(JSON.parse(one.stdout)));
    expect(one.stderr).toMatch(/^\d+ of 24 succeeded/);
    expect(readdirSync(site.home)).toEqual([]);
  });

  it("writes JSON, CSV and a report, in which a program's text stays text", async () => {
    const { code, ...rest } = REACHING;
    site.write(
      "jobs/reach.ts",
      `${code} || params.tag === "<script>"; metric("<b>", Math.random()); if (Math.random() < 0.3) throw new Error('<img src=x>, "quoted"'); true`,
    );
    site.write(
      "jobs/reach.json",
      `\uFEFF${JSON.stringify({ ...rest, trials: 8, path: "reach.ts", sweep: { tag: ["=1+1", "<script>"] } }, null, 2)}\n`.replaceAll(
        "\n",
        "\r\n",
      ),
    );
    const { stdout } = await inProject(
      "jobs/reach.json",
      "--out",
      "out.json",
      "--csv",
      "out.csv",
      "--html",
      "out.html",
    );
    const result = JSON.parse(stdout);
    expect(JSON.parse(read("out.json"))).toEqual(result);
    const [headings, ...rows] = read("out.csv").trim().split("\n");
    expect(headings).toMatch(
      /^index,seed,success,reason,simSeconds,param.tag,metric.y,metric.<b>(,drawn\.\w+\.\w+){12}$/,
    );
    expect(rows.map((row) => Number.parseInt(row, 10))).toEqual([...Array(16).keys()]);
    expect(rows.filter((row) => row.includes(",true,"))).toHaveLength(result.successes);
    expect(rows[0]).toContain(",'=1+1,");
    expect(read("out.csv")).toContain('"Error: <img src=x>, ""quoted""');
    const page = read("out.html");
    expect(page.replace(/base64,[^"]+/g, "")).not.toMatch(/<script|<b>|<img src=x|NaN|undefined/);
    expect(page.match(/<img alt="The end of trial/g)).toHaveLength(result.causes.length);
    expect(page.match(/<svg viewBox/g)).toHaveLength(3 + Object.keys(result.drawn).length);
  });

  it("shows its progress on a terminal, and runs the shipped example from anywhere", async () => {
    const { status, output } = await onTerminal(site, [
      "trials",
      join(ROOT, "sandbox/examples/cube-to-tray.json"),
      "--only",
      "999",
    ]);
    expect(status).toBe(0);
    expect(output).toMatch(/0\/1, 0 failed[\s\S]*1 of 1 succeeded/);
  });

  it.each([
    [["absent.json"], "absent.json"],
    [[site.write("typo.json", JSON.stringify({ ...REACHING, trails: 5 }))], 'unknown "trails"'],
    [[site.write("syntax.json", JSON.stringify({ ...REACHING, code: "1 +" }))], "SyntaxError"],
    [["reach.json", "--min-rate", "95"], "from 0 to 1"],
    [["reach.json", "--out", "reach.json"], "an input"],
    [["reach.json", "--html", "nowhere/report.html"], "nowhere"],
    [["reach.json", "--queue", "valkey"], "redis://"],
  ])("exits with 2 if it cannot run %j", async (args, cause) => {
    expect(await inProject(...args)).toEqual({ status: 2, stdout: "", stderr: expect.stringContaining(cause) });
  });
});

async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return port;
}

/** Resolves once it has printed something that matches `ready`. */
async function started(program, args, ready) {
  const child = spawn(program, args, { env: BARE_ENV, cwd: site.home });
  onTestFinished(() => void child.kill("SIGKILL"));
  let output = "";
  for (const stream of [child.stdout, child.stderr])
    stream.on("data", (text) => {
      output += text;
    });
  await until(() => ready.test(output), `${program} to start`);
  return child;
}

describe.skipIf(!hasValkey)("the queue, on a real valkey-server", () => {
  const valkey = (port) =>
    started(
      "valkey-server",
      ["--port", String(port), "--bind", "127.0.0.1", "--save", "", "--requirepass", "hunter2"],
      /Ready to accept/,
    );
  const worker = (url) =>
    started(process.execPath, [BIN, "worker", "--queue", url, "--workers", "1"], /Running trials/);

  it("runs one principal's short trials while another's long ones fill it", async () => {
    const port = await freePort();
    await valkey(port);
    const own = new Site();
    onTestFinished(() => own.close());
    await own.startHost("--queue", `redis://:hunter2@127.0.0.1:${port}`, "--workers", "1");
    const [loader, other] = [await own.agent("loader"), await own.agent("other")];
    const { id } = await longTrials(loader);
    await loader.call("get_trials", { id, wait: 5 });
    expect(await other.call("sim_trials", SHORT_TRIALS)).toMatchObject({ status: "done", successes: 4 });
    expect(await loader.call("get_trials", { id })).toMatchObject({ status: "running", completed: 0 });
  });

  it("gives the local result, with the world's files sent along, though a worker is killed and the server restarts", async () => {
    site.write("cell/base.stl", boxStl([0.1, 0.1, 0.1]));
    site.write("cell/arm.urdf", armUrdf('<mesh filename="base.stl"/>'));
    const code =
      "await robot.moveTo([0.3, 0.1 * Math.random(), 0.3]); await sleep(10); metric('y', robot.tool().position[1]); Math.random() < 0.8";
    const input = { world: "cell/arm.urdf", trials: 80, code };
    site.write("arm.json", JSON.stringify(input));
    const local = JSON.parse((await inProject("arm.json")).stdout);

    const port = await freePort();
    const url = `redis://:hunter2@127.0.0.1:${port}`;
    const server = await valkey(port);
    onTestFinished(() => site.stopHost());
    await site.startHost("--queue", url, "--workers", "0");
    const agent = await site.agent("ada");
    const submit = () => agent.call("sim_trials", { ...input, wait: 0 });
    const state = ({ id }) => agent.call("get_trials", { id });
    const underWay = (run) => until(async () => (await state(run)).completed > 3, "some trials", 60);
    const expectLocalResult = async (run) => {
      await until(async () => (await state(run)).status !== "running", "the run to end", 90);
      expect(withoutRun(await state(run))).toEqual(withoutRun(local));
    };

    const first = await submit();
    expect(first.note).toContain("No worker has joined");
    const doomed = await worker(url);
    await underWay(first);
    doomed.kill("SIGKILL");
    await once(doomed, "exit");
    expect((await state(first)).status).toBe("running");
    expect(existsSync(join(site.home, "cell"))).toBe(false);
    await worker(url);
    await expectLocalResult(first);

    // Trials are counted in order, so the first run's count paused at the lost trial, and then jumped to its end.
    const second = await submit();
    await underWay(second);
    server.kill("SIGKILL");
    await once(server, "exit");
    expect((await state(second)).status).toBe("running");
    await valkey(port);
    await expectLocalResult(second);
    expect(site.log).not.toContain("hunter2");
  }, 300_000);

  it("runs from the command line on this machine's own cores, and says when the server cannot be used", async () => {
    const port = await freePort();
    const url = `redis://:hunter2@127.0.0.1:${port}`;
    expect(await inProject("reach.json", "--queue", url)).toMatchObject({
      status: 2,
      stderr: expect.stringMatching(/^(?!.*hunter2).*Start Valkey/s),
    });
    await valkey(port);
    expect((await inProject("reach.json", "--queue", url.replace("hunter2", "wrong"))).stderr).toContain("WRONGPASS");
    const [queued, local] = [await inProject("reach.json", "--queue", url), await inProject("reach.json")];
    expect(queued.status).toBe(0);
    expect(JSON.parse(queued.stdout).digest).toBe(JSON.parse(local.stdout).digest);
  });
});

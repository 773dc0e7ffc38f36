import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { pathToFileURL } from "node:url";
import { promisify } from "node:util";
import { describe, expect, it, onTestFinished } from "vitest";
import { BARE_ENV, ROOT, Site, until } from "../../support/host.ts";
import { asOwner, grant, Rig } from "../../support/rig.ts";
import { onTerminal, Terminal } from "../../support/terminal.ts";

const PYTHON = process.env.ARMATURE_PYTHON ?? "python3";

/** Each launches a world and says so. For every line that it then reads, it prints the world's time. */
const SCRIPTS = {
  Python: (keep) => [
    PYTHON,
    "-c",
    `import sys, armature
world = armature.CommandAGI(${keep ? "keep_worlds=True" : ""}).launch("simulation/desk")
world.sim.step(n=500)
print("launched", flush=True)
for line in sys.stdin: print(world.describe()["simTime"], flush=True)`,
  ],
  TypeScript: (keep) => [
    process.execPath,
    "--input-type=module",
    "-e",
    `import { createInterface } from "node:readline";
import { CommandAGI } from "${pathToFileURL(join(ROOT, "dist/app/sdk/index.js"))}";
const world = await new CommandAGI({ keepWorlds: ${keep} }).launch("simulation/desk");
await world.sim.step({ n: 500 });
console.log("launched");
for await (const line of createInterface({ input: process.stdin })) console.log((await world.describe()).simTime);`,
  ],
};

async function started(limits) {
  const site = await Site.start({ limits });
  onTestFinished(() => site.close());
  const agent = await site.agent("ada");
  const env = {
    ...BARE_ENV,
    ARMATURE_HOME: site.home,
    COMMANDAGI_API_KEY: agent.apiKey,
    PYTHONPATH: join(ROOT, "python/src"),
    PYTHONDONTWRITEBYTECODE: "1",
  };
  const start = async ([program, ...args]) => {
    const child = spawn(program, args, { env, stdio: ["pipe", "pipe", "inherit"] });
    onTestFinished(() => child.kill("SIGKILL"));
    const exited = once(child, "exit");
    const lines = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
    const read = async () => (await lines.next()).value;
    expect(await read()).toBe("launched");
    return {
      time: () => child.stdin.write("\n") && read(),
      end: () => child.stdin.end() && exited,
      kill: () => child.kill("SIGKILL") && exited,
    };
  };
  const count = async () => (await agent.call("list_embodiments")).embodiments.length;
  const untilWorlds = (wanted) => until(async () => (await count()) === wanted, `${wanted} worlds`, 30, 100);
  const restart = () => site.startHost("--port", new URL(site.info.hostUrl).port);
  return { site, agent, env, start, count, untilWorlds, restart };
}

/** Ports that are free now, and below those that the system hands out, so that a restarted host finds them free. */
async function moveToFixedPorts(site) {
  await site.stopHost();
  await until(() =>
    site.startHost("--port", String(20_000 + 4 * Math.floor(2500 * Math.random()))).then(
      () => true,
      () => false,
    ),
  );
}

describe.each(Object.entries(SCRIPTS))("the worlds of a script in %s", (_, script) => {
  it("close when it ends or is killed, and no others do", async () => {
    const { agent, start, count, untilWorlds } = await started();
    await agent.launch("simulation/desk");
    const [ending, killed, keeping] = [
      await start(script(false)),
      await start(script(false)),
      await start(script(true)),
    ];
    expect(await keeping.end()).toEqual([0, null]);
    expect(await count()).toBe(4);
    expect(await ending.end()).toEqual([0, null]);
    await untilWorlds(3);
    expect(await killed.time()).toBe("1");
    await killed.kill();
    await untilWorlds(2);
  });

  it("outlast a restart of the host only if the script does", async () => {
    const { site, start, count, untilWorlds, restart } = await started({ reconnectSeconds: 8 });
    await moveToFixedPorts(site);
    const [living, dying] = [await start(script(false)), await start(script(false))];
    await site.stopHost();
    await dying.kill();
    await restart();
    await untilWorlds(1);
    await sleep(1500);
    expect([await living.time(), await count()]).toEqual(["1", 1]);
    await living.kill();
    await untilWorlds(0);
  });
});

describe("a principal's quota of worlds", () => {
  it("is never used up by a hundred Python scripts that raise after launch", { timeout: 600_000 }, async () => {
    const { env, untilWorlds } = await started();
    const code = 'import armature; armature.CommandAGI().launch("simulation/desk"); raise RuntimeError("my own bug")';
    for (let script = 0; script < 100; script++)
      await expect(promisify(execFile)(PYTHON, ["-c", code], { env })).rejects.toMatchObject({
        stderr: expect.stringMatching(/RuntimeError: my own bug\n$/),
      });
    await untilWorlds(0);
  });

  it("is freed at once from a script that died while no host ran", async () => {
    const { site, agent, start } = await started({ worldsPerPrincipal: 1 });
    const script = await start(SCRIPTS.Python(false));
    expect((await agent.refusal("launch", { world: "simulation/desk" })).code).toBe("limit");
    await site.stopHost();
    await script.kill();
    await site.startHost();
    await start(SCRIPTS.Python(false));
  });

  it("is freed separately by a forked Python process and by its parent", async () => {
    const { start, count, untilWorlds } = await started();
    const code = `import os, sys, armature
cagi = armature.CommandAGI()
cagi.launch("simulation/desk")
if os.fork() == 0:
    cagi.launch("simulation/desk")
    os._exit(0)
os.wait()
if os.fork() == 0:
    print("launched", flush=True)
    sys.stdin.read()
    sys.exit()
os.wait()`;
    const script = await start([PYTHON, "-c", code]);
    await untilWorlds(1);
    await sleep(500);
    expect(await count()).toBe(1);
    await script.kill();
    await untilWorlds(0);
    await script.end();
  });
});

it("a paired host's arm stops when the Python script that drives it dies", async () => {
  const [{ site: hub, start }, lab] = [await started(), await Site.start()];
  onTestFinished(() => lab.close());
  const rig = await Rig.start(lab, "so101");
  onTestFinished(() => rig.close());
  const [code] = /(\w{4}-){5}\w{4}/.exec((await onTerminal(hub, ["pair", "lab"], "yes")).output);
  const joining = await new Terminal(lab, ["pair", "cloud", "--to", hub.info.apiUrl]).agrees();
  await joining.sees(/code from the hub/);
  joining.type(code);
  await joining.ended;
  await asOwner(hub, (owner) =>
    owner.addGrant("ada", { on: "host:lab", verbs: ["call"], limits: {}, expiresAt: null }),
  );
  await asOwner(lab, (owner) => owner.addRemotePrincipal("ada@cloud"));
  await grant(lab, { name: "ada@cloud" }, rig.name, { maxSpeed: 0.05 });

  const script = await start([
    PYTHON,
    "-c",
    `import sys, time, armature
cagi = armature.CommandAGI()
while not cagi.call("list_hosts")["hosts"][0]["online"]: time.sleep(0.1)
channel = cagi.open_channel("${rig.name}", host="lab")
channel.arm()
cagi.api.host_call(host="lab", tool="run_program", arguments={"channel": channel.id, "code": "await robot.moveJoints({shoulder_pan: 1.4})"})
print("launched", flush=True)
sys.stdin.read()`,
  ]);
  await until(async () => (await rig.joint("shoulder_pan")).position > 0.05, "the arm to move");
  await script.kill();
  expect((await rig.atRest()).joints.shoulder_pan.position).toBeLessThan(1.2);
});

it("the owner lists and closes worlds, with a host or without", async () => {
  const { site, agent, count } = await started();
  const bob = await site.agent("bob");
  const [first, second, bobs] = [
    await agent.launch("simulation/desk"),
    await agent.launch("simulation/warehouse"),
    await bob.launch("simulation/desk"),
  ];
  expect((await site.json("worlds")).worlds).toMatchObject([
    { embodimentId: first.embodimentId, principal: "ada", world: "simulation/desk", status: "loaded" },
    { embodimentId: second.embodimentId },
    { principal: "bob" },
  ]);
  expect((await site.cli(["worlds", "close"])).stderr).toContain("--all");
  expect((await site.cli(["worlds", "close", first.embodimentId, "emb_0"])).stderr).toContain("none was closed");
  expect(await count()).toBe(2);

  await first.act("run");
  const program = first.refusal("evaluate_code", { code: "await sleep(100)", timeoutMs: 100_000 });
  await until(() => site.workers().some(({ command }) => command.includes("sandbox")), "the program");
  expect(await site.json("worlds", "close", first.embodimentId)).toEqual({ closed: [first.embodimentId] });
  expect((await program).message).toContain("closing of its world");
  expect((await first.refusal("describe_world")).code).toBe("not_found");

  await site.stopHost();
  expect(await site.json("worlds", "close", "--principal", "ada")).toEqual({ closed: [second.embodimentId] });
  expect((await site.cli(["worlds"])).stdout).toMatch(new RegExp(`^ID .*\\n${bobs.embodimentId} +bob .* saved .*\\n$`));
  expect((await site.journal()).at(-1)).toMatchObject({ type: "owner", action: "worlds close" });
});

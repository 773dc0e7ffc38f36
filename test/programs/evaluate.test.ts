import { once } from "node:events";
import { createServer } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, afterEach, describe, expect, it, onTestFinished } from "vitest";
import { overHttp } from "../support/clients.ts";
import { distance } from "../support/geometry.ts";
import { isAlive, Site, until } from "../support/host.ts";
import { onTerminal } from "../support/terminal.ts";

const site = await Site.start();
const agent = await site.agent("ada");
afterEach(() => agent.closeAll());
afterAll(() => site.close());

const valueFrom = async (code, params) => (await agent.call("evaluate_code", { code, params })).value;
const failureOf = (code, timeoutMs) => agent.refusal("evaluate_code", { code, timeoutMs });
const sandboxes = () => site.workers().filter(({ command }) => command.includes("sandbox"));

describe("a program's value", () => {
  it.each([
    ["1 + 1", 2],
    ["const a = await Promise.resolve(2);\nreturn a * 3;\n7", 6],
    ["const a = 1", null],
    ["async function main() { return 'done' }\nmain(); // end", "done"],
    [
      "enum Side { Left, Right }\ninterface P { x: number }\nconst p = { x: 1 } satisfies P;\n[p.x as number, Side.Right]",
      [1, 1],
    ],
    ["import type { A } from 'a';\nconst robot = 5; robot", 5],
    ["\uFEFF#!/usr/bin/env node\r\nconst text = `a\r\nb`;\r\n\r\ntext\r\n", "a\nb"],
    ["[NaN, 2n, new Map([['a', new Set([1])]]), Uint8Array.of(3), undefined]", ["NaN", "2", { a: [1] }, [3], null]],
    ["new THREE.Vector3(1, 0, 0).applyAxisAngle(new THREE.Vector3(0, 0, 1), Math.PI / 2).round().toArray()", [0, 1, 0]],
    ["await sleep(2.5); [Date.now(), +new Date(), performance.now(), world.time()]", [2500, 2500, 2500, 2.5]],
  ])("of %j", async (code, value) => {
    expect(await valueFrom(code)).toEqual(value);
  });

  it("comes with its logs and metrics, and its params stay data", async () => {
    const params = { text: "`); throw 1; (`\u2028" };
    const code = "console.log('a', 1, {b: [2]}); console.warn(new Error('c')); metric('ok', true); params";
    expect(await agent.call("evaluate_code", { code, params })).toEqual({
      value: params,
      logs: ['a 1 {"b":[2]}', "warning: Error: c"],
      metrics: { ok: 1 },
    });
  });

  it("does not depend on the run before it", async () => {
    await valueFrom(
      "globalThis.left = 1; Array.prototype.left = 1; THREE.Vector3.prototype.left = 1; JSON.stringify = () => '0'",
    );
    expect(await valueFrom("[globalThis.left, [].left, new THREE.Vector3().left]")).toEqual([null, null, null]);
    expect(await valueFrom("Math.random()")).toBe(await valueFrom("Math.random()"));
  });
});

describe("an error gives the user's own line and column", () => {
  it.each([
    ["const a: number = 1;\nconst b: Array<string> = null as any; b.length;", 2, 41, "TypeError"],
    [
      "interface A {\n  a: 1\n}\nfunction f(x: number): void { throw new RangeError('no') }\nf(1)",
      4,
      37,
      "RangeError: no",
    ],
    ["let a: string;\r\n  missing(a as any)", 2, 3, "missing is not defined"],
    ["const a: number = 1;\nconst b = (a + ;", 2, 16, "SyntaxError"],
    ["let a: 1; let a: 2;", 1, 15, "already been declared"],
    ["\nimport fs from 'node:fs'", 2, 1, "no import"],
    ["await new Promise((done) => setTimeout(done, 1))", 1, 29, "await sleep"],
    ["const n: number = 1;\n await robot.moveTo([n, 0, 0])", 2, 14, "Call launch"],
  ])("for %j", async (code, line, column, text) => {
    expect(await failureOf(code)).toMatchObject({
      status: 422,
      code: "program_error",
      line,
      column,
      message: expect.stringContaining(text),
    });
  });

  it("with the last logs, also for a thrown value that is not an Error, and for a failure that is never awaited", async () => {
    expect(await failureOf("console.log('before'); throw { why: 1 }")).toMatchObject({
      logs: ["before"],
      message: 'Thrown: {"why":1}',
    });
    expect((await failureOf("Promise.reject(new Error('lost')); 1")).message).toContain("lost");
  });
});

describe("a runaway program ends in a clear error, while other calls are answered", () => {
  it.each([
    ["an endless loop", "while (true) {}", "timeout"],
    [
      "an endless promise chain",
      "const again = () => Promise.resolve().then(again); again(); await again()",
      /timeout|limit/,
    ],
    ["an endless loop of awaits", "while (true) await null", "timeout"],
    ["a loop of host calls that catches its errors", "while (true) try { await sleep(0.001) } catch {}", "timeout"],
    ["a promise that never settles", "await new Promise(() => {})", "timeout"],
    ["a runaway regular expression", "/^(a+)+$/.test('a'.repeat(50) + '!')", "timeout"],
    ["a getter that loops in the result", "({ get a() { while (true) {} } })", "timeout"],
    [
      "a getter that loops in an error",
      "throw Object.defineProperty(new Error(), 'message', { get() { while (true) {} } })",
      "timeout",
    ],
    ["work that goes on after the result", "(async () => { while (true) await null })(); 1", "timeout"],
    ["deep recursion", "const f = (n) => 1 + f(n + 1); f(0)", "program_error"],
    ["a huge array", "Array(1e9).fill(0)", /limit|timeout/],
    ["a huge string", "'x'.repeat(2 ** 30)", "program_error"],
    ["a huge ArrayBuffer", "new Uint8Array(new ArrayBuffer(2 ** 30)).fill(1).length", "program_error"],
    [
      "an ArrayBuffer that grows",
      "const b = new (new ArrayBuffer(0).constructor)(1, { maxByteLength: 2 ** 30 }); b.resize(2 ** 30)",
      "program_error",
    ],
    [
      "a transfer to a huge ArrayBuffer",
      "new Uint8Array(new ArrayBuffer(1).transfer(2 ** 30)).fill(1).length",
      "program_error",
    ],
    ["a WebAssembly.Memory", "new WebAssembly.Memory({ initial: 8000 })", "program_error"],
    ["a log flood", "while (true) try { console.log('x'.repeat(1000)) } catch {}", "limit"],
    ["a circular result", "const a = {}; a.a = a; a", "program_error"],
    ["a huge result", "let a = [1]; for (let i = 0; i < 40; i++) a = [a, a]; a", "limit"],
    ["a deep result", "let a = []; for (let i = 0; i < 500; i++) a = [a]; a", "limit"],
    ["a deep program", `${"[".repeat(1e5)}${"]".repeat(1e5)}`, "limit"],
    ["a long program", `//${"x".repeat(2 ** 20)}`, "limit"],
    ["world.step(1e12)", "await world.step(1e12)", "limit"],
    ["sleep(1e12)", "await sleep(1e12)", "limit"],
  ])("%s", async (_, code, expected) => {
    const running = failureOf(code, String(expected).includes("timeout") ? 400 : 20_000);
    expect(await valueFrom("6 * 7")).toBe(42);
    const { code: ended, message } = await running;
    expect(ended, message).toMatch(expected);
    expect(message.length).toBeGreaterThan(20);
  });

  it.each([
    "const all = []; while (true) all.push(new Array(1e5).fill(1.5))",
    "const m = new Map(); for (let i = 0; ; i++) m.set(i, 'x' + i)",
    "'x'.repeat(2 ** 28).split('').length",
  ])("one that takes all its memory: %s", async (code) => {
    expect((await failureOf(code, 60_000)).message).toMatch(/memory/);
    expect(await valueFrom("6 * 7")).toBe(42);
  });

  it("a sandbox that freezes is killed from outside", async () => {
    await valueFrom("1");
    const running = failureOf("while (true) {}", 1500);
    await sleep(500);
    const frozen = sandboxes();
    for (const { pid } of frozen) process.kill(pid, "SIGSTOP");
    expect((await running).code).toBe("timeout");
    const killed = await until(() => frozen.find(({ pid }) => !isAlive(pid)), "the sandbox to be killed");
    for (const { pid } of frozen) if (pid !== killed.pid) process.kill(pid, "SIGCONT");
  });

  it("a grant can allow less CPU", async () => {
    const bob = await site.agent("bob");
    await site.json("grant", "revoke", (await bob.call("list_grants")).grants[1].id);
    expect((await bob.refusal("evaluate_code", { code: "1" })).verb).toBe("evaluate");
    await onTerminal(site, ["grant", "add", "bob", "--on", "code:*", "--verbs", "evaluate", "--max-cpu", "0.2"], "yes");
    expect((await bob.refusal("evaluate_code", { code: "while (true) {}", timeoutMs: 60_000 })).message).toContain(
      "0.2 s of CPU",
    );
  });
});

describe("the sandbox", () => {
  it("gives no access to the host", async () => {
    let connections = 0;
    const listener = createServer(() => connections++).listen(0, "127.0.0.1");
    onTestFinished(() => void listener.close());
    await once(listener, "listening");
    await agent.launch("simulation/desk");
    const code = `
      const caught = await robot.pick("nothing").catch((error) => error);
      let sites;
      Error.prepareStackTrace = (_, given) => (sites = given);
      new Error().stack;
      const seeds = [robot.moveTo, world.objects(), world.observe({ width: 16, height: 16 }).rgb, caught, params, console.log, THREE, sleep(0), this];
      const realms = new Set(seeds.map((seed) => seed.constructor.constructor("return this")()));
      const found = [];
      for (const realm of realms)
        for (const name of ["fetch", "require", "process", "module", "Buffer", "WebSocket", "XMLHttpRequest", "WebAssembly", "run", "runtime", "$0"])
          if (name in realm) found.push(name);
      const attempts = [
        () => fetch("http://127.0.0.1:" + params.port),
        () => require("net").connect(params.port),
        async () => (await import("node:net")).connect(params.port),
        async () => (await eval("import('node:net')")).connect(params.port),
        () => process.binding("tcp_wrap"),
      ];
      const outcomes = await Promise.allSettled(attempts.map(async (attempt) => attempt()));
      return { realms: realms.size, own: realms.has(globalThis), found, sites, outcomes: outcomes.map(({ status }) => status) };`;
    expect(await valueFrom(code, listener.address())).toEqual({
      realms: 1,
      own: true,
      found: [],
      outcomes: Array(5).fill("rejected"),
    });
    await sleep(100);
    expect(connections).toBe(0);
  });

  it("offers its typings as a resource, and they name all that a program has", async () => {
    const client = await overHttp("2.x", site.info.hostUrl);
    const [{ text }] = (await client.readResource({ uri: "armature://sandbox.d.ts" })).contents;
    await client.close();
    const declared = (name) =>
      [...new RegExp(`^interface ${name} \\{$[\\s\\S]*?^\\}`, "m").exec(text)[0].matchAll(/^ {2}(\w+)\(/gm)]
        .map(([, method]) => method)
        .sort();
    expect(await valueFrom("[robot, world].map((api) => Object.keys(api).sort())")).toEqual([
      declared("Robot"),
      declared("World"),
    ]);
  });
});

describe("a program on a world", () => {
  it("moves it as the tools do, bit for bit, and each motion is in the journal with the program's hash", async () => {
    const [byTools, byProgram] = [
      await agent.launch("simulation/warehouse", 5),
      await agent.launch("simulation/warehouse", 5),
    ];
    await byTools.call("pick", { object: "parcel_red" });
    await byTools.call("move_line", { target: [0.4, -0.1, 0.3] });
    await byTools.call("place", { at: "bin_left" });
    await byTools.act("step", { n: 100 });
    const code = `
      await robot.pick(world.object("parcel_red"));
      const held = [robot.tool().holding, world.object("parcel_red").heldBy];
      await robot.moveLine(new THREE.Vector3(0.4, -0.1, 0.3));
      await robot.place("bin_left");
      await sleep(0.2);
      [...held, world.inside("parcel_red", "bin_left"), world.inside("parcel_red", "bin_right"), world.object("parcel_red").atRest, Date.now() === Math.round(1000 * world.time())]`;
    expect((await byProgram.call("evaluate_code", { code })).value).toEqual([
      "parcel_red",
      "arm",
      true,
      false,
      true,
      true,
    ]);
    expect((await byProgram.describe()).digest).toBe((await byTools.describe()).digest);
    const motions = (await site.journal()).filter(
      (record) => record.arguments?.program && record.arguments.embodimentId === byProgram.embodimentId,
    );
    expect(motions.map(({ tool }) => tool)).toEqual(["robot.pick", "robot.moveLine", "robot.place"]);
    expect(motions[0].arguments.program).toMatch(/^[0-9a-f]{64}$/);
  });

  it("sees pixels as typed arrays", async () => {
    const world = await agent.launch("simulation/warehouse", 9);
    const code = `
      const { rgb, depth, segmentation, ids, width } = world.observe({ camera: "top", depth: true, segmentation: true });
      const greenest = [...depth.keys()].reduce((best, at) => (rgb[3 * at + 1] - rgb[3 * at] - rgb[3 * at + 2] > rgb[3 * best + 1] - rgb[3 * best] - rgb[3 * best + 2] ? at : best));
      [rgb instanceof Uint8Array, rgb.length, ids[segmentation[greenest]], depth[greenest] > 0.5, world.contacts().length]`;
    expect((await world.call("evaluate_code", { code })).value).toEqual([true, 640 * 480 * 3, "parcel_green", true, 6]);
  });

  it.each(["point", "new THREE.Vector3(...point)", "{ at: point }"])(
    "picks what a pixel shows, as %s",
    async (form) => {
      const world = await agent.launch("simulation/warehouse", 9);
      const code = `
      const { box } = world.observe({ camera: "top" }).objects.find(({ id }) => id === "parcel_green");
      const point = world.locate([(box[0] + box[2]) / 2, (box[1] + box[3]) / 2], { camera: "top" }).position;
      [(await robot.pick(${form}, { along: new THREE.Vector3(0, 0, -1), to: world.object("bin_left") })).object, robot.tool().holding]`;
      expect((await world.call("evaluate_code", { code })).value).toEqual(["parcel_green", "parcel_green"]);
    },
  );

  it("can catch a refusal, but does not go on past one that it never awaited", async () => {
    const world = await agent.launch("simulation/desk");
    const caught = await world.call("evaluate_code", {
      code: "try { await robot.moveTo([5, 0, 0]) } catch (error) { return [error.code, error.distance > 4] }",
    });
    expect(caught.value).toEqual(["unreachable", true]);
    const refusal = await world.refusal("evaluate_code", {
      code: "robot.moveTo([5, 0, 0]);\nrobot.moveTo([0.2, 0, 0.1]);\n1",
    });
    expect(refusal).toMatchObject({ code: "program_error", line: 1 });
    expect((await world.describe()).digest).toBe(world.launched.digest);
  });

  it.each([
    ["a stop", (world) => world.act("stop"), undefined, "ended by a stop"],
    ["its time limit", () => {}, 2000, "whole 2 s"],
  ])("is ended by %s, however it tries to go on, and the arm holds", async (_, interfere, timeoutMs, cause) => {
    await valueFrom("1");
    const world = await agent.launch("simulation/warehouse");
    await world.act("speed", { x: 0.05 });
    await world.act("run");
    const code = "while (true) try { await robot.moveTo([0, 0.5, 0.3]) } catch {}";
    const running = world.refusal("evaluate_code", { code, timeoutMs });
    const travelled = async () =>
      distance((await world.describe()).robots[0].tool.position, world.launched.robots[0].tool.position);
    await until(async () => (await travelled()) > 0.001, "the arm to move");
    await interfere(world);
    expect((await running).message).toContain(cause);
    await world.act("pause");
    await world.act("step", { n: 1000 });
    expect(await travelled()).toBeLessThan(0.1);
  });

  it("needs the grant to move it, and cannot reach another principal's", async () => {
    const world = await agent.launch("simulation/desk");
    const cy = await site.agent("cy");
    expect((await cy.refusal("evaluate_code", { code: "robot.joints()", embodimentId: world.embodimentId })).code).toBe(
      "not_found",
    );
    const own = await cy.launch("simulation/desk");
    await site.json("grant", "revoke", (await cy.call("list_grants")).grants[0].id);
    for (const code of ["await robot.home()", "await world.step()", "world.objects()"])
      expect((await own.refusal("evaluate_code", { code })).cause).toBe("forbidden");
  });
});

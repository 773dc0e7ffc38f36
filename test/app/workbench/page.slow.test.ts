import { readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from "vitest";
import { saveAccount } from "../../../src/platform/access/accounts.ts";
import { toLocal } from "../../../src/robot/geometry/pose.ts";
import { startRig } from "../../hardware/devices.ts";
import { Site, until } from "../../support/host.ts";
import { ALL_VERBS, asOwner, channelOf } from "../../support/rig.ts";
import { Terminal } from "../../support/terminal.ts";
import { CHROMIUM, flawsOf, goTo, launchBrowser } from "./browser.ts";

const MARKUP = '<img src=x onerror="window.pwned=1"><b>bold</b>';

describe.skipIf(!CHROMIUM)("the workbench, in Chromium", { timeout: 300_000 }, () => {
  let site, agent, browser, page, link;
  const [requested, errors] = [[], []];
  const button = (name) => page.getByRole("button", { name, exact: true });
  const sees = (text) => page.getByText(text).first().waitFor();

  beforeAll(async () => {
    [site, browser] = await Promise.all([Site.start(), launchBrowser()]);
    agent = await site.agent("scout");
    [link] = await (await new Terminal(site, ["open", "--no-browser"]).agrees()).sees(/http:\S+#ticket=\w{64}/);
    page = await browser.newPage();
    page.setDefaultTimeout(60_000);
    page
      .on("request", (request) => requested.push(request.url()))
      .on("pageerror", (error) => errors.push(error.message));
    await page.goto(link);
    await sees("Nothing armed");
  });
  afterAll(async () => {
    await browser.close();
    await site.close();
  });

  it("follows an agent's ik on screen, and lets the owner move the tool", async () => {
    const world = await agent.launch("simulation/warehouse");
    expect(await world.call("show_world")).toEqual({ shown: true });
    await button("Launch").waitFor({ state: "detached" });
    await page.locator("[data-tool]").waitFor();
    const drawn = () => page.locator("canvas").screenshot();
    const before = await drawn();
    await page.evaluate(() => {
      const tool = document.querySelector("[data-tool]");
      window.places = new Set();
      new MutationObserver(() => window.places.add(tool.textContent)).observe(tool, {
        subtree: true,
        characterData: true,
      });
    });
    await world.call("ik", { target: [0.3, 0, 0.4] });
    await sees("Tool at 0.300, 0.000, 0.400");
    expect(await page.evaluate("places.size")).toBeGreaterThan(1);
    expect((await drawn()).equals(before)).toBe(false);
    expect((await agent.call("list_panes")).panes).toEqual([{ pane: "live", subject: `world:${world.embodimentId}` }]);
    expect((await (await site.agent("other")).call("list_panes")).panes).toEqual([{ pane: "live" }]);
    expect(await flawsOf(page, "live")).toEqual([]);

    await page.getByLabel("Y", { exact: true }).fill("0.15");
    await page.keyboard.press("Enter");
    await sees("Tool at 0.300, 0.150, 0.400");
    expect((await world.describe()).robots[0].tool.position[1]).toBeCloseTo(0.15, 2);

    // The view is the first camera's, so that camera's picture says where on the canvas the target is.
    const { x, y, width, height } = await page.locator("canvas").boundingBox();
    const { pose, intrinsics } = await world.call("observe", { width: Math.round(width), height: Math.round(height) });
    const [right, down, ahead] = toLocal(pose, [0.3, 0.15, 0.4]);
    const [u, v] = [
      x + intrinsics.cx + (intrinsics.fx * right) / ahead,
      y + intrinsics.cy + (intrinsics.fy * down) / ahead,
    ];
    await page.mouse.move(u, v, { steps: 2 });
    await page.mouse.down();
    await page.mouse.move(u, v - 30, { steps: 2 });
    await page.mouse.up();
    await until(async () => (await world.describe()).robots[0].tool.position[2] > 0.44, "the tool to follow the drag");
  });

  it("names the recipients of a grant to mail, and sees which limits will hold", async () => {
    const on = "outreach:post";
    await asOwner(site, async (owner) => {
      const { store } = owner;
      await store.write(() => saveAccount(store, "outreach", { name: "post", address: "a@firm.test" }, {}));
      const limits = { maxDailyMessages: 3, recipients: ["ann@client.test"] };
      await owner.addGrant("scout", { on, verbs: ["send"], limits, expiresAt: null });
    });
    const asked = { on, verbs: ["send"], limits: { recipients: ["*"] } };
    await agent.call("request_grant", asked);
    await goTo(page, "Access");
    await button("Review").click();
    await page.getByLabel("Recipients").fill("@shop.test");
    await sees('{"maxDailyMessages":3,"recipients":["ann@client.test","@shop.test"]}');
    expect(await flawsOf(page, "mail-grant")).toEqual([]);
    await button("Grant to scout").first().click();
    const { granted } = await agent.call("request_grant", { ...asked, wait: true });
    expect(granted.limits.recipients).toEqual(["@shop.test"]);
    await goTo(page, "Live");
  });

  it("approves a grant, sees an emulated arm move, stops it, and finds that in the journal", async () => {
    const rig = await startRig(site, "so101", "--world", "simulation/desk");
    onTestFinished(() => rig.close());
    const asked = {
      on: `unit:${rig.name}`,
      verbs: [...ALL_VERBS, "drop"],
      limits: { maxSpeed: 1 },
      reason: `To sweep. ${MARKUP}`,
    };
    const { id, status } = await agent.call("request_grant", asked);
    expect(status).toBe("pending");
    expect(await agent.refusal("open_channel", { unit: rig.name })).toMatchObject({ code: "forbidden" });
    await goTo(page, "Access");
    await button("Review").click();
    await sees(MARKUP);
    await page.getByLabel("drop").uncheck();
    await page.getByLabel("Top speed").fill("10");
    expect(await flawsOf(page, "access")).toEqual([]);
    const answer = agent.call("request_grant", { ...asked, wait: true });
    await button("Grant to scout").first().click();
    expect(await answer).toMatchObject({ id, status: "granted", granted: { limits: { maxSpeed: 0.1 } } });
    expect((await agent.call("list_grants")).grants.at(-1)).toMatchObject({
      verbs: ALL_VERBS,
      limits: { maxSpeed: 0.1 },
    });

    const channel = channelOf(agent, (await agent.call("open_channel", { unit: rig.name })).channel);
    const code = "await robot.moveJoints({ shoulder_pan: 1.5 }); await robot.moveJoints({ shoulder_pan: -1.5 })";
    await channel.call("run_program", { code, dryRun: true });
    expect(await agent.call("show_world", { unit: rig.name })).toMatchObject({ shown: false });
    await button("Show").click();
    await sees("Rehearsed path");
    expect(await flawsOf(page, "twin")).toEqual([]);
    await goTo(page, "Units");
    await channel.call("arm");
    await channel.call("run_program", { code });
    await until(
      async () => Number.parseFloat(await page.locator("[data-joint=shoulder_pan]").textContent()) > 10,
      "the arm to move",
    );
    await button(/^Stop/).click();
    await sees("No real unit can be armed");
    expect((await channel.read({ wait: true })).run.status).toBe("stopped");
    expect((await rig.atRest()).joints.shoulder_pan.position).toBeLessThan(1.4);
    expect(await channel.refusal("arm")).toMatchObject({ code: "forbidden" });
    expect(await flawsOf(page, "units")).toEqual([]);

    await goTo(page, "Journal");
    await sees("run_program");
    expect(await flawsOf(page, "journal")).toEqual([]);
    await page.getByLabel("Type").selectOption("owner");
    await page.getByLabel("Text to find").fill('"stop"');
    await until(async () => (await page.locator("tbody tr").count()) === 1, "the filter");
    expect(await page.locator("tbody tr").textContent()).toMatch(new RegExp(`the ownerstop.*${rig.name}`));

    // From here on, by the keyboard.
    const press = async (name) => {
      await button(name).last().waitFor();
      await until(async () => {
        await page.keyboard.press("Tab");
        return button(name)
          .last()
          .evaluate((element) => element === document.activeElement);
      }, `Tab to reach ${name}`);
      await page.keyboard.press("Enter");
    };
    for (const name of ["Resume", "Units", "Close channel", "Close channel", "Arm, to jog it"]) await press(name);
    await sees("1 armed");
    await press("Jog wrist_roll up");
    await until(async () => Math.abs((await rig.joint("wrist_roll")).position - 0.087) < 0.01, "the jog");
    await page.keyboard.press("Escape");
    await sees("Nothing armed");
    await press("Resume");
  });

  it("says that a venue is live before it is granted", async () => {
    const venue = { name: "spot", paper: false, exchange: "binance" };
    await asOwner(site, ({ store }) => store.write(() => saveAccount(store, "market", venue, {})));
    const asked = {
      on: "market:spot",
      verbs: ["order"],
      limits: { currency: "USDT", maxOrderValue: 5, maxDailyValue: 9 },
    };
    const answer = agent.call("request_grant", { ...asked, wait: true });
    await goTo(page, "Access");
    await button("Review").click();
    await page.getByText("LIVE: real orders on binance").waitFor({ timeout: 20_000 });
    await button("Grant to scout").first().click();
    expect((await answer).status).toBe("granted");
    await goTo(page, "Journal");
  });

  it("shows pictures, conversations, chat and trials, with markup as text", async () => {
    const { id } = await agent.call("thread_say", { text: `Which bin? ${MARKUP}` });
    await goTo(page, "Agents");
    await page.getByRole("button", { name: "scout" }).click();
    await sees(MARKUP);
    await page.getByAltText("The last picture that scout was given").waitFor();
    await page.getByLabel("Message").fill("The left one.");
    await page.keyboard.press("Enter");
    expect((await agent.call("thread_read", { since: id, wait: true })).messages).toMatchObject([
      { from: "owner", text: "The left one." },
    ]);
    expect(await flawsOf(page, "agents")).toEqual([]);

    await agent.call("send_message", { from_agent: MARKUP, content: `Done. ${MARKUP}` });
    await goTo(page, "Chat");
    await sees(`Done. ${MARKUP}`);
    await page.getByLabel("Message", { exact: true }).fill("Thanks.");
    await page.keyboard.press("Enter");
    expect((await agent.call("read_messages", { agent_name: MARKUP, wait: true })).messages).toMatchObject([
      { content: "Thanks." },
    ]);
    expect(await flawsOf(page, "chat")).toEqual([]);

    const code = `metric("x", world.object("cube_red").position[0]); if (params.bad) throw new Error(${JSON.stringify(MARKUP)}); true`;
    await agent.call("sim_trials", { world: "simulation/desk", code, trials: 3, sweep: { bad: [false, true] } });
    await goTo(page, "Trials");
    await sees("3 of 6 succeeded");
    await page.getByAltText("The end of trial 3").waitFor();
    expect(await flawsOf(page, "trials")).toEqual([]);
    expect(await page.evaluate("window.pwned")).toBeUndefined();
    expect(await page.locator("main b").count()).toBe(0);
  });

  it("edits the file that an agent opens, keeps its line ends, and never saves over another's change", async () => {
    const path = site.write("programs/<b>sort.ts", `// ${MARKUP}\r\nawait robot.home();\r\n`);
    const onDisk = () => readFileSync(join(site.project, path), "utf8");
    expect(await agent.call("open_file", { path, line: 2 })).toEqual({ shown: true });
    await sees(MARKUP);
    await page.getByRole("textbox", { name: path }).focus();
    await page.keyboard.type("/* a */");
    await page.keyboard.press("Control+s");
    await until(() => onDisk() === `// ${MARKUP}\r\n/* a */await robot.home();\r\n`, "the save");
    expect(await flawsOf(page, "files")).toEqual([]);

    await sees(/^Saved$/);
    await agent.call("open_file", { path, line: 1 });
    await button("Show").click();
    await page.locator(".cm-activeLine", { hasText: MARKUP }).waitFor();
    expect(await page.getByRole("textbox", { name: path }).textContent()).toContain("/* a */");
    await page.getByRole("textbox", { name: path }).focus();

    site.write(path, "theirs");
    await page.keyboard.type("/* b */");
    await button("Save").click();
    await page.locator("main .problem").waitFor();
    expect(onDisk()).toBe("theirs");
    for (const _ of ["ask", "agree"]) await button("Reload").click();
    await sees("theirs");
    expect(await page.locator("main b").count()).toBe(0);
  });

  it("opens for its link only once, loads nothing from outside, and shows when the connection is lost", async () => {
    const second = await browser.newPage();
    await second.goto(link);
    await second.getByText("This page is the owner's").waitFor();
    await second.close();
    await page.reload();
    await goTo(page, "Units");
    expect(requested.filter((url) => !url.startsWith(site.info.workbenchUrl) && !url.startsWith("data:"))).toEqual([]);

    site.child.kill("SIGSTOP");
    await sees("The connection to the host is lost").finally(() => site.child.kill("SIGCONT"));
    await sees("Nothing armed");
    await site.stopHost();
    await sees("The connection to the host is lost");
    await button(/^Stop/).click();
    await sees("Nothing was stopped");
    expect(await flawsOf(page, "lost")).toEqual([]);
    expect(errors).toEqual([]);
  });
});

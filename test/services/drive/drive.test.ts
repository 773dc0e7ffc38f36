import { once } from "node:events";
import { get } from "node:http";
import * as fc from "fast-check";
import { afterAll, describe, expect, it, onTestFinished } from "vitest";
import { callTool } from "../../../src/app/sdk/call.ts";
import { Site } from "../../support/host.ts";
import { asOwner } from "../../support/rig.ts";

const site = await Site.start({ limits: { driveBytes: 200_000 } });
afterAll(() => site.close());

async function user(name, on = site) {
  const { apiKey: secret } = await asOwner(on, (owner) => owner.addPrincipal(name));
  const call = (tool, input = {}) => callTool({ url: on.info.apiUrl, secret }, tool, input);
  const write = (path, content, encoding) => call("write_drive_file", { path, content, encoding });
  return { call, write, secret, code: (tool, input) => call(tool, input).catch(({ code }) => code) };
}

const textAt = async (url) => (await fetch(url)).text();

describe("a drive", () => {
  it("gives back any text or bytes, in pages of any size", async () => {
    const ada = await user("ada");
    const contents = fc.oneof(
      fc.string({ unit: "binary", maxLength: 12 }).map((text) => [`\uFEFF${text}`, "utf8"]),
      fc.uint8Array({ maxLength: 30 }).map((bytes) => [Buffer.from(bytes).toString("base64"), "base64"]),
    );
    const roundTrip = async ([content, encoding], length) => {
      await ada.write("file", content, encoding);
      const pages = [];
      for (let offset = 0; offset !== undefined; offset = pages.at(-1).next)
        pages.push(await ada.call("read_drive_file", { path: "file", offset, length }));
      expect(Buffer.concat(pages.map((page) => Buffer.from(page.content, page.encoding)))).toEqual(
        Buffer.from(content, encoding),
      );
    };
    await fc.assert(fc.property(contents, fc.integer({ min: 4, max: 20 }), roundTrip), { seed: 1, numRuns: 30 });
    await ada.write("empty", "");
    expect(await ada.call("read_drive_file", { path: "empty" })).toMatchObject({ content: "", size: 0 });
    expect(await ada.code("write_drive_file", { path: "file", content: "not base64!", encoding: "base64" })).toBe(
      "invalid_argument",
    );
  });

  it("lists a folder in pages, and takes each way to spell a path", async () => {
    const bo = await user("bo");
    for (const path of ["/a/1", "a\\2", "./a//b/3", "a0", "a-b"]) await bo.write(path, "x");
    const first = await bo.call("list_drive", { path: "a/", limit: 2 });
    const second = await bo.call("list_drive", { path: "a", after: first.next });
    expect([...first.files, ...second.files].map(({ path }) => path)).toEqual(["a/1", "a/2", "a/b/3"]);
    expect(second.next).toBeUndefined();
    for (const path of ["../x", "a", "a0/x", "/"])
      expect(await bo.code("write_drive_file", { path, content: "" }), path).toBe("invalid_argument");
  });

  it("keeps to its quota, with what its sites still hold, and loses nothing by a refusal", async () => {
    const cy = await user("cy");
    const writes = await Promise.all(
      [1, 2, 3].map((count) => cy.code("write_drive_file", { path: `www/${count}`, content: "x".repeat(80_000) })),
    );
    expect(writes.filter((answer) => answer === "limit")).toHaveLength(1);
    const { path } = writes.find((answer) => answer.path);
    expect(await cy.code("write_drive_file", { path, content: "y".repeat(130_000) })).toBe("limit");
    expect((await cy.call("read_drive_file", { path })).size).toBe(80_000);
    await cy.call("create_site", { name: "s", path: "www" });
    await cy.call("deploy_site", { siteId: "s" });
    await cy.call("delete_drive_file", { path });
    expect((await cy.call("list_drive")).usedBytes).toBe(160_000);
    await cy.call("delete_site", { siteId: "s" });
    expect((await cy.call("list_drive")).usedBytes).toBe(80_000);
    await site.json("principal", "remove", "cy");
  });
});

describe("a site", () => {
  it("serves a folder as it was deployed, on a separate origin, and nothing else of the drive", async () => {
    const dee = await user("dee");
    for (const path of ["www/index.html", "www/ç d/index.html", "www/a.js", "www/.env", "private.txt"])
      await dee.write(path, path);
    const { siteId, url } = await dee.call("create_site", { name: "report" });
    expect([site.info.apiUrl, site.info.workbenchUrl, site.info.hostUrl]).not.toContain(new URL(url).origin);
    expect((await fetch(url)).status).toBe(404);
    expect(await dee.code("deploy_site", { siteId, path: "/" })).toBe("invalid_argument");
    expect((await dee.call("deploy_site", { siteId, path: "www" })).files).toBe(3);
    await dee.write("www/index.html", "later");
    expect(await dee.code("deploy_site", { siteId, path: "none" })).toBe("not_found");
    expect([await textAt(url), await textAt(url.slice(0, -1)), await textAt(`${url}ç d`)]).toEqual([
      "www/index.html",
      "www/index.html",
      "www/ç d/index.html",
    ]);
    const { headers } = await fetch(`${url}a.js`);
    expect(headers.get("content-type")).toContain("javascript");
    expect(headers.get("content-security-policy")).toMatch(/^sandbox(?!.*same-origin)/);
    for (const path of [".env", "..%2fprivate.txt", "%ff", "../"])
      expect((await fetch(url + path)).status, path).toBe(404);
    expect((await once(get(url, { headers: { host: "example.test" } }), "response"))[0].resume().statusCode).toBe(403);

    const { id } = (await dee.call("whoami")).grants.find(({ on }) => on === "account:self");
    await asOwner(site, (owner) => owner.revokeGrant(id));
    expect((await fetch(url)).status).toBe(404);
  });

  it("is served beyond this computer only with the owner's grant, even if it was deployed earlier", async () => {
    const own = await Site.start();
    onTestFinished(() => own.close());
    const ivy = await user("ivy", own);
    await ivy.write("www/index.html", "internal");
    const { siteId } = await ivy.call("create_site", { name: "home", path: "www" });
    await ivy.call("deploy_site", { siteId });
    const restart = (...flags) => own.stopHost().then(() => own.startHost(...flags));
    await restart("--sites-url", "https://sites.example.test");
    expect(await ivy.code("deploy_site", { siteId })).toBe("forbidden");
    await restart("--behind-proxy");
    const [{ url }] = (await ivy.call("list_sites")).sites;
    expect(await textAt(url)).not.toContain("internal");
    await expect(ivy.call("deploy_site", { siteId })).rejects.toThrow("--verbs publish");
    expect((await ivy.call("list_sites")).note).toContain("None is served");

    const terms = { on: "account:self", verbs: ["publish"], limits: {}, expiresAt: null };
    const { id } = await asOwner(own, (owner) => owner.addGrant("ivy", terms));
    expect(await textAt(url)).toContain("internal");
    await ivy.call("deploy_site", { siteId });
    await asOwner(own, (owner) => owner.revokeGrant(id));
    expect(await textAt(url)).not.toContain("internal");
  });

  it("is private to its principal, as its drive is, and both survive kill -9", async () => {
    const [eve, fay] = [await user("eve"), await user("fay")];
    await eve.write("www/index.html", "hers");
    const { siteId } = await eve.call("create_site", { name: "home", path: "www" });
    await eve.call("deploy_site", { siteId });
    await site.stopHost("SIGKILL");
    await site.startHost();

    await fay.write("other/index.html", "mine");
    expect((await fay.call("list_drive")).files).toMatchObject([{ path: "other/index.html" }]);
    expect(await fay.call("list_sites")).toEqual({ sites: [] });
    for (const [tool, input] of [
      ["read_drive_file", { path: "www/index.html" }],
      ["delete_drive_file", { path: "www/index.html" }],
      ["deploy_site", { siteId, path: "other" }],
      ["delete_site", { siteId }],
    ])
      expect(await fay.code(tool, input), tool).toBe("not_found");
    expect((await eve.call("read_drive_file", { path: "www/index.html" })).content).toBe("hers");
    expect(await textAt((await eve.call("list_sites")).sites[0].url)).toBe("hers");
    expect(JSON.stringify(await site.journal())).not.toContain('"hers"');
  });
});

describe("the API endpoint", () => {
  it("runs code under its own name, and refuses another language by name", async () => {
    const { call } = await user("gus");
    expect(await call("run_code", { code: "const a: number = 2; a + 1", language: "TypeScript" })).toMatchObject({
      value: 3,
    });
    await expect(call("run_code", { code: "print(1)", language: "python" })).rejects.toThrow(/"python".*TypeScript/);
  });

  it("limits each key's rate, but never a stop, and logs no key", async () => {
    const own = await Site.start({ limits: { callsPerSecond: 1 } });
    onTestFinished(() => own.close());
    const [busy, calm] = [await user("busy", own), await user("calm", own)];
    await busy.call("launch", { world: "simulation/desk" });
    const answers = await Promise.all(Array.from({ length: 20 }, () => busy.call("whoami").catch((error) => error)));
    expect(answers.filter(({ details }) => details?.retryAfter > 0).length).toBeGreaterThan(9);
    expect(await busy.call("act", { action: "stop" })).toHaveProperty("simTime");
    expect((await calm.call("whoami")).name).toBe("calm");
    await fetch(`${own.info.apiUrl}/nowhere?token=${busy.secret}`);
    expect(own.log + JSON.stringify(await own.journal())).not.toContain(busy.secret.slice(5));
  });
});

import { rmSync } from "node:fs";
import { afterAll, afterEach, expect, it, onTestFinished, vi } from "vitest";
import { GrantWatcher } from "../../../src/platform/access/grant-watcher.ts";
import { Owner } from "../../../src/platform/access/owner.ts";
import { principalNamed } from "../../../src/platform/access/principals.ts";
import { Home } from "../../../src/platform/store/home.ts";
import { Store } from "../../../src/platform/store/store.ts";
import { temporaryFolder, until } from "../../support/host.ts";

const HOUR_MS = 3_600_000;

const home = new Home(temporaryFolder());
const owner = await Owner.open(home);
const store = await Store.open(home);
afterEach(() => vi.restoreAllMocks());
afterAll(() => {
  owner.close();
  store.close();
  rmSync(home.path, { recursive: true });
});

/** A new principal with one grant on a unit, made over another connection than the watcher's. */
async function watched(name, lifeMs?) {
  await owner.addPrincipal(name);
  const expiresAt = lifeMs ? new Date(Date.now() + lifeMs).toISOString() : null;
  const grant = await owner.addGrant(name, { on: "unit:arm", verbs: ["command"], limits: {}, expiresAt });
  const watcher = new GrantWatcher(store);
  const { id } = principalNamed(store, name);
  const isInForce = () =>
    watcher
      .snapshot()
      .grantsOf(id)
      .some((one) => one.id === grant.id);
  expect(isInForce()).toBe(true);
  return { watcher, grant, isInForce };
}

it("reads no grants while nothing changes, and sees another connection's revocation at the next check", async () => {
  const { grant, isInForce } = await watched("ada");
  const reads = vi.spyOn(store, "all");
  for (let check = 0; check < 10; check++) expect(isInForce()).toBe(true);
  expect(reads).not.toHaveBeenCalled();
  await owner.revokeGrant(grant.id);
  expect(isInForce()).toBe(false);
  expect(reads).toHaveBeenCalledOnce();
});

it("sees a change that is made over its own connection", async () => {
  const { grant, isInForce } = await watched("bob");
  await store.write(() => store.run("DELETE FROM grants WHERE id = ?", grant.id));
  expect(isInForce()).toBe(false);
});

it("calls its listeners when a grant expires, without waiting for their interval", async () => {
  const { watcher, isInForce } = await watched("cy", 1500);
  const seen = [];
  onTestFinished(watcher.watch(HOUR_MS, () => seen.push(isInForce())));
  await until(() => seen.length, "the expiry");
  expect(seen).toEqual([false]);
});

it("sees an expiry that only the wall clock shows, as after a suspend", async () => {
  const { isInForce } = await watched("di", HOUR_MS);
  vi.useFakeTimers({ toFake: ["Date"], now: Date.now() + 2 * HOUR_MS });
  onTestFinished(() => void vi.useRealTimers());
  expect(isInForce()).toBe(false);
});

it("throws when the store cannot be read, and does not answer from what it read before", async () => {
  const { isInForce } = await watched("ed");
  vi.spyOn(store, "get").mockImplementation(() => {
    throw new Error("disk I/O error");
  });
  expect(isInForce).toThrow("disk I/O error");
});

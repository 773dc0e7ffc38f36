import type { Owner } from "../../platform/access/owner.ts";
import { listed } from "../../platform/errors.ts";
import { pollUntil } from "../../platform/poll.ts";
import { Home } from "../../platform/store/home.ts";
import { runningHost } from "../../platform/store/host-lock.ts";
import { type UngrantedOrder, ungrantedOrders } from "../../services/markets/ungranted-orders.ts";
import type { CommonOptions } from "./options.ts";
import { say } from "./terminal.ts";

const HOST_TIMEOUT_MS = 15_000;
const POLL_INTERVAL_MS = 100;

/**
 * A running host cancels the orders within a second. With no host, this process does. Returns the ids of `awaited`
 * orders that remain.
 */
export async function cancelUngrantedOrders(
  { store, journal }: Owner,
  options: CommonOptions,
  awaited: (order: UngrantedOrder) => boolean,
): Promise<string[]> {
  const left = (): string[] => ungrantedOrders(store).flatMap((order) => (awaited(order) ? order.orderId : []));
  if (!left().length) return [];
  const home = new Home(options.home);
  if (runningHost(home.path)) {
    await pollUntil(() => !left().length, HOST_TIMEOUT_MS, POLL_INTERVAL_MS);
    return left();
  }
  const [{ Gate }, { Markets }, { pino }] = await Promise.all([
    import("../../platform/access/gate.ts"),
    import("../../services/markets/markets.ts"),
    import("pino"),
  ]);
  const { limits } = home.readConfig();
  const markets = new Markets(store, new Gate(store, journal, limits, pino(process.stderr)), limits);
  await markets.cancelUngranted().finally(() => markets.close());
  await store.drain();
  return left();
}

/** Ends grants with `end`, and waits for their orders to be cancelled. Fails the command if one may still be open. */
export async function withOrdersCancelled<Result>(
  owner: Owner,
  options: CommonOptions,
  end: () => Promise<Result>,
): Promise<Result> {
  const earlier = new Set(ungrantedOrders(owner.store).map(({ orderId }) => orderId));
  const result = await end();
  const left = await cancelUngrantedOrders(owner, options, ({ orderId }) => !earlier.has(orderId));
  if (!left.length) return result;
  process.exitCode = 1;
  say(
    `These orders could not be cancelled yet, and may still fill: ${listed(left)}. A running host keeps trying, and \`armature journal\` has the cause. You can also cancel them at the exchange.`,
  );
  return result;
}

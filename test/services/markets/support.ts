import { expect } from "vitest";
import { onTerminal } from "../../support/terminal.ts";

const PLACES = 40;
const ONE = 10n ** BigInt(PLACES);

/** Whole numbers, so that what checks the product's decimals shares no library with it. */
export function units(text) {
  const [, whole, fraction = ""] = /^(\d+)(?:\.(\d{1,40}))?$/.exec(text) ?? [];
  if (whole === undefined) throw new Error(`${text} is no plain decimal of zero or more.`);
  return BigInt(whole + fraction.padEnd(PLACES, "0"));
}

export const times = (one, other) => (one * other) / ONE;

export function eightPlaces(value) {
  const digits = String(value / 10n ** BigInt(PLACES - 8)).padStart(9, "0");
  return `${digits.slice(0, -8)}.${digits.slice(-8)}`;
}

export async function agreed(site, args, env) {
  const { status, output } = await onTerminal(site, args, "yes", env);
  expect(status, output).toBe(0);
  return output;
}

export const grantArgs = (name, venue, limits = "") =>
  `grant add ${name} --on market:${venue} --verbs read,order,cancel ${limits}`.trim().split(" ");

let traders = 0;

/** A new principal with a grant on the venue, whose calls go there. */
export async function trader(site, venue, limits) {
  const agent = await site.agent(`trader${++traders}`);
  const shown = await agreed(site, grantArgs(agent.name, venue, limits));
  return Object.assign(agent, {
    shown,
    order: (input) => agent.call("market_order", { venue, symbol: "BTC/USDT", ...input }),
    refused: (input) => agent.refusal("market_order", { venue, symbol: "BTC/USDT", ...input }),
    attempt: (input) => agent.post("market_order", { venue, symbol: "BTC/USDT", ...input }),
    account: (input) => agent.call("market_account", { venue, ...input }),
    cancel: ({ orderId }) => agent.call("market_cancel", { venue, orderId }),
    usedToday: async () => (await agent.call("market_venues")).venues[0].grants[0].usedToday,
  });
}

export const exchangeProcess = (site) => site.workers().find(({ command }) => command.includes("markets/exchange"));

import { z } from "zod";
import type { Gate } from "../../platform/access/gate.ts";
import type { Permission } from "../../platform/access/grants.ts";
import type { Endpoint } from "../../platform/access/principals.ts";
import { toolsOf } from "../../platform/access/tool.ts";
import type { Markets } from "./markets.ts";
import { book, order, orderId, orderRequest, statement, symbol, venueEntry, venueName } from "./schemas.ts";

const need = (verb: "read" | "order" | "cancel", venue = "*"): Permission => ({ on: `market:${venue}`, verb });

function toolsNamed<const Prefix extends string>(prefix: Prefix, group: string, endpoint: Endpoint) {
  const tool = toolsOf<{ markets: Markets; gate: Gate }>(group, [endpoint]);
  return [
    tool({
      name: `${prefix}_venues`,
      description:
        'Lists the venues where you may trade, whether each is paper or LIVE, and your limits there. With a symbol it also gives that order book, with the steps of amount and price. Example: {"venue": "paper", "symbol": "BTC/USDT"}.',
      input: z.strictObject({ venue: venueName, symbol: symbol.optional() }),
      output: z.object({ venues: z.array(venueEntry), book: book.extend({ venue: z.string() }).optional() }),
      effect: "reads",
      needs: need("read"),
      needsFor: ({ venue, symbol }, { gate }, caller) =>
        !symbol && gate.meets(caller)(need("read")) ? need("read") : need("read", venue),
      async handler({ venue, symbol }, { markets }, { caller }) {
        const trading = await markets.trading();
        const venues = await trading.venues(caller);
        return { venues, book: symbol ? { venue, ...(await trading.book(venue, symbol)) } : undefined };
      },
    }),
    tool({
      name: `${prefix}_order`,
      description:
        'Buys or sells on a spot market, on paper unless you name a LIVE venue, where it spends real money and cannot be taken back. A market order fills at once as far as it can, and the rest expires. A limit order stays open. If the status is "unknown" it may have been placed: repeat the same requestId to learn, and never order anew. Example: {"symbol": "BTC/USDT", "side": "buy", "amount": "0.01", "requestId": "first-buy"}.',
      input: orderRequest,
      output: order,
      effect: "moves",
      needs: need("order"),
      needsFor: ({ venue }) => need("order", venue),
      handler: async (request, { markets }, call) => (await markets.trading()).order(request, call),
    }),
    tool({
      name: `${prefix}_account`,
      description:
        "Gives the balances on a trading venue, and your open and latest orders there, brought up to date. It settles those whose outcome was unknown.",
      input: z.strictObject({ venue: venueName, orderId: orderId.optional().describe("Only this order.") }),
      output: statement,
      effect: "reads",
      needs: need("read"),
      needsFor: ({ venue }) => need("read", venue),
      handler: async ({ venue, orderId }, { markets }, { caller }) =>
        (await markets.trading()).account(venue, orderId, caller),
    }),
    tool({
      name: `${prefix}_cancel`,
      description:
        "Cancels what is left of one of your orders on a trading venue, and gives it as it ended. What has filled stays filled.",
      input: z.strictObject({ venue: venueName, orderId }),
      output: order,
      effect: "destroys",
      needs: need("cancel"),
      needsFor: ({ venue }) => need("cancel", venue),
      handler: async ({ venue, orderId }, { markets }, { caller }) =>
        (await markets.trading()).cancel(venue, orderId, caller),
    }),
  ] as const;
}

export const marketTools = [...toolsNamed("market", "markets", "host"), ...toolsNamed("trade", "trading", "api")];

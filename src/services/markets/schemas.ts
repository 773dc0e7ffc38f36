import { z } from "zod";
import { grantLimits } from "../../platform/access/grants.ts";
import { identifier } from "../../platform/schemas.ts";

/** No sign and no separators, and few enough digits that all sums and products of them stay exact. */
export const DECIMAL = /^(?=\.?\d)\d{0,20}(\.\d{0,20})?(e[+-]?[01]?\d)?$/i;
export const SYMBOL = /^[\p{L}\p{N}._-]{1,19}\/[\p{L}\p{N}._-]{1,19}$/u;

const decimal = z
  .union([z.string().max(50), z.number()])
  .transform((given) => String(given).trim())
  .refine(
    (text) => DECIMAL.test(text) && Number(text) > 0,
    'give a decimal above zero, with a point and no separators, such as "0.25"',
  );

export const venueName = identifier.default("paper").describe("From the list of venues.");
export const symbol = z.string().trim().toUpperCase().regex(SYMBOL, "give BASE/QUOTE, such as BTC/USDT");
export const orderId = z.string().max(100);

export const orderRequest = z.strictObject({
  venue: venueName,
  symbol,
  side: z.enum(["buy", "sell"]),
  type: z.enum(["market", "limit"]).optional().describe("Default: limit with a price, and market without."),
  amount: decimal.describe("Of the base currency: the BTC of BTC/USDT."),
  price: decimal.optional().describe("The limit, in the quote currency."),
  slippage: z
    .number()
    .min(0)
    .max(0.1)
    .optional()
    .describe("How far past the best price a market order may fill, as a share. Default: 0.01."),
  requestId: z
    .string()
    .min(1)
    .max(200)
    .optional()
    .describe("Yours, new for each order. A repeat gives that order and sends nothing. A live venue requires it."),
});

export const order = z.object({
  orderId: z.string().describe("Also its client id at the exchange."),
  requestId: z.string().optional(),
  venue: z.string(),
  paper: z.boolean(),
  symbol: z.string(),
  side: z.enum(["buy", "sell"]),
  type: z.enum(["market", "limit"]),
  amount: z.string(),
  price: z.string().describe("The worst at which it may fill."),
  value: z.string().describe("What it counts against a grant's limits."),
  status: z.enum(["unknown", "open", "filled", "cancelled", "expired", "failed"]),
  filled: z.string(),
  cost: z.string().describe("Of what has filled, in the quote currency, without fees."),
  fees: z.record(z.string(), z.string()).nullable().describe("By currency. Null until the venue has told them."),
  createdAt: z.string(),
  venueOrderId: z.string().optional(),
  note: z.string().optional(),
});

const balances = z.record(z.string(), z.object({ free: z.string(), reserved: z.string(), total: z.string() }));

const levels = z.array(z.object({ price: z.string(), size: z.string().optional() }));

/** The best level comes first. A level with no size is unlimited. */
export const book = z.object({
  symbol: z.string(),
  amountStep: z.string(),
  priceStep: z.string(),
  bids: levels,
  asks: levels,
});

const heading = z.object({ venue: z.string(), paper: z.boolean(), about: z.string() });

export const statement = heading.extend({
  balances: balances.nullable().describe("Null if the venue cannot be reached."),
  orders: z.array(order),
  note: z.string().optional(),
});

export const venueEntry = heading.extend({
  symbols: z.array(z.string()).optional().describe("Left out for an exchange, which has too many."),
  grants: z.array(
    grantLimits
      .pick({ currency: true, maxOrderValue: true, maxDailyValue: true, symbols: true })
      .extend({ verbs: z.array(z.string()), usedToday: z.string().optional() }),
  ),
});

export type Statement = z.infer<typeof statement>;
export type VenueEntry = z.infer<typeof venueEntry>;
export type OrderRequest = z.output<typeof orderRequest>;
export type Order = z.infer<typeof order>;
export type Balances = z.infer<typeof balances>;
export type Book = z.infer<typeof book>;
export type Level = Book["bids"][number];

/** What a venue says has become of an order. */
export type Progress = Pick<Order, "status" | "filled" | "cost" | "fees" | "venueOrderId">;

export function currenciesOf(pair: string): { base: string; quote: string } {
  const [base, quote] = pair.split("/");
  return { base, quote };
}

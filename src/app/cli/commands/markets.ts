import type { Command } from "commander";
import { run, withJson } from "./declare.ts";

const markets = () => import("../markets.ts");

export function addMarketCommands(program: Command): void {
  const market = program.command("market").description("the venues where agents may be granted to trade");
  run(
    withJson(market, "add <name>", "set one up, or replace one (asks on a terminal)")
      .option("--exchange <id>", "as ccxt names it, such as binance; LIVE unless --paper is given")
      .option("--url <origin>", "in place of the exchange's own, for a test network")
      .option("--key-env <variable>", "copy the API key from this variable (default: it asks)")
      .option("--secret-env <variable>", "copy the key's secret from this variable (default: it asks)")
      .option("--paper", "no real orders: fill against --prices, or the public book of --exchange")
      .option("--prices <file>", "a CSV file of symbol, bid, ask, bid size and ask size")
      .option(
        "--balance <amounts>",
        "what each principal starts with on paper, such as USDT=5000,BTC=0.1",
        (more, given?: string) => (given ? `${given},${more}` : more),
      ),
    async (name, options) => (await markets()).addVenue(name, options),
  );
  run(withJson(market, "list", "list them"), async (options) => (await markets()).showVenues(options));
  run(withJson(market, "remove <name>", "remove one, with its grants"), async (name, options) =>
    (await markets()).removeVenue(name, options),
  );
}

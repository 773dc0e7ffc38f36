import { readFile, stat } from "node:fs/promises";
import { ArmatureError, messageOf, quoted, systemCodeOf } from "../../../platform/errors.ts";
import { decodeText } from "../../../platform/parse.ts";
import { bestFirst, exact, plain } from "../decimal.ts";
import { type Book, DECIMAL, type Level, SYMBOL } from "../schemas.ts";

/** It is parsed on the host's main thread, which must stay free. */
const MAX_FILE_BYTES = 64 * 1024;
const STEP = "0.00000001";
const COLUMNS = ["symbol", "bid", "ask", "bidsize", "asksize", "price", "size"];

const BUILT_IN_PRICES = `symbol,bid,bid size,ask,ask size
BTC/USDT,49990,0.5,50010,0.5
BTC/USDT,49950,2,50050,2
ETH/USDT,2499,10,2501,10
ETH/USDT,2495,40,2505,40`;

type Row = Record<string, string | undefined>;

const invalid = (problem: string): ArmatureError => new ArmatureError("invalid_argument", `The price file ${problem}`);

function cellsOf(line: string, separator: string): string[] {
  const cell = new RegExp(`${separator}(?: *"((?:[^"]|"")*)" *(?=${separator}|$)|([^${separator}]*))`, "g");
  return [...`${separator}${line}`.matchAll(cell)].map(([, inQuotes, bare]) => (inQuotes ?? bare).trim());
}

/** Finds the header. Lines above it, such as a title, are ignored. */
function headerOf(lines: string[]): { at: number; separator: string; names: string[] } {
  for (const [at, line] of lines.entries())
    for (const separator of /symbol/i.test(line) ? ",;\t" : "") {
      const names = cellsOf(line, separator).map((name) => name.toLowerCase().replace(/[\s_-]/g, ""));
      const has = (name: string): boolean => names.includes(name);
      if (!has("symbol") || !(has("price") || (has("bid") && has("ask")))) continue;
      const twice = COLUMNS.find((name) => names.indexOf(name) !== names.lastIndexOf(name));
      if (twice) throw invalid(`has two columns named ${twice}. Keep one.`);
      // Ignoring such a column would give the book unlimited depth.
      const size = names.find((name) => /size|qty|quantity|amount/.test(name) && !COLUMNS.includes(name));
      if (size) throw invalid(`has a column ${quoted(size)}. Name it size, bid size or ask size, or take it out.`);
      if (has("bidsize") !== has("asksize")) throw invalid("has sizes for one side only. Give bid size and ask size.");
      return { at, separator, names };
    }
  throw invalid("has no header. Name its columns symbol, bid and ask, or symbol and price, between , or ; or tabs.");
}

function decimalIn(cell: string, separator: string): string {
  // In a file separated by semicolons, a point may also be a thousands separator.
  const grouped = separator === ";" ? /^[1-9]\d{0,2}[.,]\d{3}$/ : /^[1-9]\d{0,2},\d{3}$/;
  if (grouped.test(cell))
    throw new Error(`${quoted(cell)} may be thousands or a fraction. Take the mark out, or add a 0 at the end`);
  const text = cell.replace(",", ".");
  if (!DECIMAL.test(text)) throw new Error(`${quoted(cell)} is no plain number. Write it as in 1234.5`);
  return plain(text);
}

function levelIn(row: Row, side: "bid" | "ask", separator: string): Level[] {
  const [priceCell, sizeCell] = [row[side] ?? row.price, row[`${side}size`] ?? row.size];
  if (!priceCell && row[`${side}size`]) throw new Error(`the ${side} has a size and no price. Give both, or neither`);
  if (!priceCell) return [];
  const price = decimalIn(priceCell, separator);
  if (price === "0" || !exact(price).mod(STEP).isZero())
    throw new Error(`the price ${price} must be above 0, with at most 8 decimals`);
  if (sizeCell === "") throw new Error(`the ${side} has no size. Give one`);
  const size = sizeCell && decimalIn(sizeCell, separator);
  return size === "0" ? [] : [{ price, size }];
}

/** Several rows of one symbol are the levels of its book. */
export function parsePrices(text: string): Map<string, Book> {
  if (text.includes("\0")) throw invalid("is not UTF-8 text. Save it as CSV UTF-8.");
  const lines = text.split(/\r\n?|\n/);
  const { at, separator, names } = headerOf(lines);
  const dated = names.some((name) => /time|date/.test(name));
  const columns = [...names.entries()].filter(([, name]) => COLUMNS.includes(name));
  const books = new Map<string, Book>();
  for (const [index, line] of lines.entries()) {
    const cells = cellsOf(line, separator);
    if (index <= at || !cells.some(Boolean) || line.startsWith("#")) continue;
    try {
      if (cells.slice(names.length).some(Boolean))
        throw new Error("it has more cells than the header. Write numbers as in 1234.5");
      const row: Row = Object.fromEntries(columns.map(([column, name]) => [name, cells[column] ?? ""]));
      const symbol = row.symbol?.toUpperCase() ?? "";
      if (!SYMBOL.test(symbol)) throw new Error(`${quoted(symbol)} is no symbol. Give BASE/QUOTE, such as BTC/USDT`);
      if (dated && books.has(symbol)) throw new Error(`it is a history of ${symbol}. Keep only the current prices`);
      const book = books.get(symbol) ?? { symbol, amountStep: STEP, priceStep: STEP, bids: [], asks: [] };
      book.bids.push(...levelIn(row, "bid", separator));
      book.asks.push(...levelIn(row, "ask", separator));
      books.set(symbol, book);
    } catch (error) {
      throw invalid(`cannot be read at line ${index + 1}: ${messageOf(error)}.`);
    }
  }
  if (!books.size) throw invalid("has no rows under its header. Add one, such as BTC/USDT with its prices.");
  return new Map([...books].map(([symbol, book]) => [symbol, inOrder(book)]));
}

function inOrder(book: Book): Book {
  const [bids, asks] = [bestFirst(book.bids, "bids"), bestFirst(book.asks, "asks")];
  if (bids[0] && asks[0] && exact(bids[0].price).gt(asks[0].price))
    throw invalid(`bids ${bids[0].price} for ${book.symbol}, above its ask of ${asks[0].price}. Correct one.`);
  for (const levels of [bids, asks]) {
    const twice = levels.find(({ price }, at) => price === levels[at + 1]?.price);
    if (twice) throw invalid(`has ${book.symbol} at ${twice.price} twice. Keep one row for each level.`);
  }
  return { ...book, bids, asks };
}

/** With no path, returns the built-in prices. */
export async function readPrices(path?: string): Promise<Map<string, Book>> {
  if (path === undefined) return parsePrices(BUILT_IN_PRICES);
  const unreadable = (error: unknown): never => {
    throw invalid(`cannot be opened (${systemCodeOf(error)}). Check the path given as --prices.`);
  };
  const found = await stat(path).catch(unreadable);
  if (!found.isFile() || found.size > MAX_FILE_BYTES)
    throw invalid(`must be a file of at most ${MAX_FILE_BYTES / 1024} KiB. Keep only the current prices.`);
  return parsePrices(decodeText(await readFile(path).catch(unreadable), "The price file"));
}

import { emitKeypressEvents, type Key } from "node:readline";
import { printable } from "../../../platform/text.ts";
import { say, showProgress } from "../terminal.ts";

const STATUS_INTERVAL_MS = 100;

/** Prints a line above the status line. */
export function tell(text: string): void {
  showProgress("");
  say(text);
}

/** Keeps a status line up to date, until it is disposed of. */
export function statusLine(text: () => string): Disposable {
  const timer = setInterval(() => showProgress(printable(text())), STATUS_INTERVAL_MS);
  return {
    [Symbol.dispose]() {
      clearInterval(timer);
      showProgress("");
    },
  };
}

/** Takes single keys, by readline's names for them, until it is disposed of. Ctrl-C is `interrupt`. */
export function onKeys(handlers: Record<string, () => void>): Disposable {
  const { stdin } = process;
  const onKey = (_: unknown, { name = "", ctrl }: Key = {}): void => {
    const key = ctrl ? ["c", "d"].includes(name) && "interrupt" : name;
    if (key && Object.hasOwn(handlers, key)) handlers[key]();
  };
  emitKeypressEvents(stdin);
  // A terminal that has gone cannot be read or reset.
  stdin.on("error", handlers.interrupt).on("keypress", onKey).setRawMode(true).resume();
  return { [Symbol.dispose]: () => void stdin.off("keypress", onKey).setRawMode(false).pause() };
}

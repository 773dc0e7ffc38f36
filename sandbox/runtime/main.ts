// The first code to run in each isolate. The program may undo any of it, so the host checks every request again.
import { type Ask, apiOf } from "./api.ts";
import { confine } from "./confine.ts";
import { TooLarge, toJson, toText } from "./json.ts";

/** The isolate's only channel to the host. It takes text, and returns a copy of the answer. */
interface Host {
  applySyncPromise(
    receiver: undefined,
    request: [name: string, json: string],
  ): { value?: unknown; error?: { message: string } };
}

const MAX_ERROR_CHARS = 2000;

/** Sets up all that does not depend on the program. Returns the function that connects the isolate to its host. */
export function prepare(): (host: Host, paramsJson: string, maxLength: number) => void {
  let host: Host;
  let maxLength: number;
  const send = (name: string, text: string): unknown => {
    const { value, error } = host.applySyncPromise(undefined, [name, text]);
    if (error) throw Object.assign(new Error(error.message), error, { name: "RobotError" });
    return value;
  };
  const ask: Ask = (name, payload = {}) => send(name, toJson(payload, maxLength)) as never;
  const logWith =
    (prefix: string) =>
    (...values: unknown[]): void =>
      void send("log", (prefix + values.map((value) => toText(value, maxLength)).join(" ")).slice(0, maxLength + 1));

  const fail = (thrown: unknown): void => {
    const { name, message, stack, code } =
      thrown instanceof Error
        ? (thrown as Error & { code?: unknown })
        : { name: "Thrown", message: toText(thrown, MAX_ERROR_CHARS), stack: "", code: undefined };
    const short = (text: unknown): string => String(text).slice(0, MAX_ERROR_CHARS);
    ask("throw", {
      name: short(name),
      message: short(message),
      stack: String(stack).slice(-MAX_ERROR_CHARS),
      code: name === "RobotError" ? short(code) : undefined,
    });
  };
  const finish = (value: unknown): void => {
    try {
      send("return", toJson(value, maxLength));
    } catch (error) {
      if (error instanceof TooLarge) ask("tooLarge");
      else
        fail(
          Object.assign(new Error(`The result cannot be written as JSON. ${(error as Error).message}`), { stack: "" }),
        );
    }
  };

  confine(ask);
  let three: unknown;
  Object.defineProperty(globalThis, "THREE", {
    get: () => (three ??= new Function(`${ask("three")}; return THREE`)()),
  });
  Object.assign(globalThis, apiOf(ask), {
    console: {
      log: logWith(""),
      info: logWith(""),
      debug: logWith(""),
      warn: logWith("warning: "),
      error: logWith("error: "),
    },
    metric: (name: string, value: unknown): void => ask("metric", { name, value }),
    run(program: () => Promise<unknown>): void {
      Reflect.deleteProperty(globalThis, "run");
      program().then(finish, fail);
    },
  });
  return (given, paramsJson, maxChars) => {
    [host, maxLength] = [given, maxChars];
    Object.assign(globalThis, { params: JSON.parse(paramsJson) });
  };
}

import { stripVTControlCharacters } from "node:util";
import { spawn } from "@lydell/node-pty";
import { BARE_ENV, BIN, until } from "./host.ts";

/** A command on a real terminal, with someone at the keyboard. */
export class Terminal {
  output = "";
  #pty;
  #read = 0;
  #over = false;

  constructor(site, args, env = {}) {
    const options = { env: { ...BARE_ENV, ...env }, cwd: site.folder, cols: 400 };
    this.#pty = spawn(process.execPath, [BIN, ...args, "--home", site.home], options);
    this.#pty.onData((text) => {
      this.output += stripVTControlCharacters(text);
    });
    this.ended = new Promise((resolve) =>
      this.#pty.onExit(({ exitCode }) => {
        this.#over = true;
        resolve({ status: exitCode, output: this.output });
      }),
    );
  }

  /** Waits for matching output after the previous match, and returns the match. */
  async sees(pattern) {
    const next = () => pattern.exec(this.output.slice(this.#read));
    await until(() => next() || this.#over, "the terminal").catch(() => {});
    const match = next();
    if (!match) throw new Error(`The terminal never showed ${pattern}:\n${this.output}`);
    this.#read += match.index + match[0].length;
    return match;
  }

  type(line = "") {
    this.#pty.write(`${line}\r`);
  }

  press(keys) {
    this.#pty.write(keys);
  }

  interrupt() {
    this.#pty.write("\x03");
  }

  get pid() {
    return this.#pty.pid;
  }

  kill(signal = "SIGKILL") {
    if (!this.#over) this.#pty.kill(signal);
  }

  async agrees() {
    await this.sees(/Type yes to go on: /);
    this.type("yes");
    return this;
  }
}

/** Runs a command on a real terminal, and types `answer` when it asks. */
export function onTerminal(site, args, answer, env) {
  const terminal = new Terminal(site, args, env);
  terminal.sees(/Type yes/).then(
    () => terminal.type(answer),
    // One that ends without asking is judged by its status and output.
    () => {},
  );
  return terminal.ended;
}

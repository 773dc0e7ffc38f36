// The way to a channel's process that passes through nothing else: a datagram on loopback, with a secret that only the
// home and the host hold. A stop takes it even when the host is busy or dead. The host's heartbeat takes it too.

import { createSocket } from "node:dgram";
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { LOOPBACK } from "../core/protocol.ts";
import { PRIVATE_FILE } from "../store/home.ts";

/** In milliseconds. */
export const HEARTBEAT_EVERY = 25;

export interface StopLine {
  unit: string;
  pid: number;
  port: number;
  token: string;
}

/** `stop NAME` is a principal's, by way of the host. `owner` is `armature stop`. */
export type Word = "beat" | `stop ${string}` | "owner";

export function datagram({ token }: Pick<StopLine, "token">, word: Word): string {
  return `${token} ${word}`;
}

/** Resolves to the process's answer once its machine has stopped, or to undefined if it gives no sign of life. */
export function sendOwnerStop(line: StopLine, firstSign: number, longest: number): Promise<string | undefined> {
  return new Promise((resolve) => {
    const socket = createSocket("udp4");
    const finish = (answer?: string): void => {
      clearTimeout(timer);
      socket.close();
      resolve(answer);
    };
    let timer = setTimeout(finish, firstSign);
    socket.on("error", () => finish());
    socket.on("message", (bytes) => {
      if (String(bytes) !== "stopping") return finish(String(bytes));
      clearTimeout(timer);
      timer = setTimeout(finish, longest);
    });
    socket.bind(0, LOOPBACK, () => socket.send(datagram(line, "owner"), line.port, LOOPBACK));
  });
}

const linePath = (home: string, unit: string): string => join(home, "channels", `${unit}.json`);

/** The file outlives a crash, and then tells that its machine may still be at work. */
export function publishLine(home: string, line: StopLine): void {
  mkdirSync(join(home, "channels"), { recursive: true });
  writeFileSync(linePath(home, line.unit), JSON.stringify(line), { mode: PRIVATE_FILE });
}

export function withdrawLine(home: string, unit: string): void {
  rmSync(linePath(home, unit), { force: true });
}

export function publishedLines(home: string): StopLine[] {
  const folder = join(home, "channels");
  return (existsSync(folder) ? readdirSync(folder) : []).flatMap((file) => {
    try {
      return JSON.parse(readFileSync(join(folder, file), "utf8"));
    } catch {
      // It is being written or removed, so its process is not armed.
      return [];
    }
  });
}

// The direct route to a port's process: a UDP datagram on loopback, with a token that only the home and the host hold.
// It carries the host's heartbeats, and carries a stop even when the host is busy or dead.

import { randomBytes } from "node:crypto";
import { createSocket } from "node:dgram";
import { once } from "node:events";
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { messageOf } from "../../platform/errors.ts";
import { PRIVATE_FILE } from "../../platform/file-modes.ts";
import { LOOPBACK } from "../../platform/protocol.ts";

export const HEARTBEAT_INTERVAL_MS = 25;

export interface StopAddress {
  unit: string;
  pid: number;
  port: number;
  token: string;
}

/**
 * `beat` is a heartbeat, `stop NAME` a principal's stop, `lapsed ID` the end of a grant, and `owner` is `armature
 * stop`.
 */
export type StopMessage = "beat" | `stop ${string}` | `lapsed ${string}` | "owner";

export function datagram({ token }: Pick<StopAddress, "token">, message: StopMessage): string {
  return `${token} ${message}`;
}

/** Listens until the process ends. `armature stop` is sent the result of `onOwnerStop`, or its error's message. */
export async function listenForStops(
  onOwnerStop: () => Promise<string>,
  onMessage?: (message: string) => void,
): Promise<Pick<StopAddress, "port" | "token">> {
  const token = randomBytes(16).toString("hex");
  const socket = createSocket("udp4").on("message", (bytes, { port, address }) => {
    const text = String(bytes);
    if (!text.startsWith(`${token} `)) return;
    const message = text.slice(token.length + 1);
    if (message !== "owner") return onMessage?.(message);
    // A sender that has gone needs no answer.
    const answer = (reply: string): void => socket.send(reply, port, address, () => {});
    onOwnerStop().catch(messageOf).then(answer);
    answer("stopping");
  });
  await once(socket.bind(0, LOOPBACK).unref(), "listening");
  return { token, port: socket.address().port };
}

/** Resolves to the process's answer once its machine has stopped, or to undefined if it does not answer in time. */
export function sendOwnerStop(
  target: Omit<StopAddress, "unit">,
  ackTimeoutMs: number,
  timeoutMs: number,
): Promise<string | undefined> {
  return new Promise((resolve) => {
    const socket = createSocket("udp4");
    const finish = (answer?: string): void => {
      clearTimeout(timer);
      socket.close();
      resolve(answer);
    };
    let timer = setTimeout(finish, ackTimeoutMs);
    socket.on("error", () => finish());
    socket.on("message", (bytes) => {
      if (String(bytes) !== "stopping") return finish(String(bytes));
      clearTimeout(timer);
      timer = setTimeout(finish, timeoutMs);
    });
    socket.bind(0, LOOPBACK, () => socket.send(datagram(target, "owner"), target.port, LOOPBACK));
  });
}

const addressPath = (home: string, unit: string): string => join(home, "channels", `${unit}.json`);

/** The file outlives a crash, and then shows that its machine may still be running. */
export function publishStopAddress(home: string, target: StopAddress): void {
  mkdirSync(join(home, "channels"), { recursive: true });
  writeFileSync(addressPath(home, target.unit), JSON.stringify(target), { mode: PRIVATE_FILE });
}

/** The host has an address too, through which `armature stop` reaches its worlds and paired hosts. */
const hostAddressPath = (home: string): string => join(home, "host.stop");

/** Returns a function that removes it. */
export function publishHostStopAddress(home: string, target: Omit<StopAddress, "unit">): () => void {
  writeFileSync(hostAddressPath(home), JSON.stringify(target), { mode: PRIVATE_FILE });
  return () => rmSync(hostAddressPath(home), { force: true });
}

export function readHostStopAddress(home: string): Omit<StopAddress, "unit"> | undefined {
  return readAddressFile(hostAddressPath(home))[0];
}

export function removeStopAddress(home: string, unit: string): void {
  rmSync(addressPath(home, unit), { force: true });
}

export function readStopAddresses(home: string): StopAddress[] {
  const folder = join(home, "channels");
  return (existsSync(folder) ? readdirSync(folder) : []).flatMap((file) => readAddressFile(join(folder, file)));
}

function readAddressFile(path: string): StopAddress[] {
  try {
    return [JSON.parse(readFileSync(path, "utf8"))];
  } catch {
    // It is being written or removed, so its process moves nothing.
    return [];
  }
}

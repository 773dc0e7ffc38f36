// Finds out what is on a port. Nothing here writes a register or moves a machine.

import { setTimeout as sleep } from "node:timers/promises";
import { DRIVERS, GCODE_PROTOCOLS, type ProtocolName } from "../../../hardware/drivers/registry.ts";
import { openPort, type Port } from "../../../hardware/drivers/serial-port.ts";
import type { ServoBus, ServoProtocol } from "../../../hardware/drivers/servos/bus.ts";
import { isTcp } from "./ports.ts";

export const GCODE_BAUDS = [115_200, 250_000];
/** A board that resets when its port is opened ignores input for about two seconds. */
const PROBE_INTERVAL_MS = 250;
const PROBE_COUNT = 10;
/** Each retry round adds this, divided among the silent ids, so that a busy computer is not taken for a dead servo. */
const EXTRA_TIMEOUT_MS = 200;

export interface FoundServo {
  id: number;
  model: number;
  baud: number;
}

export async function withPort<Result>(
  address: string,
  baud: number,
  work: (port: Port) => Promise<Result>,
): Promise<Result> {
  const port = await openPort(address, baud);
  try {
    return await work(port);
  } finally {
    await port.close();
  }
}

/** The baud rates to try. A TCP bridge has a fixed rate, so one try is enough. */
export function baudsAt(address: string, first: number, others: number[]): number[] {
  return isTcp(address) ? [first] : [...new Set([first, ...others])];
}

/**
 * The model number of each id that answers. Silent ids are retried if any other answered, or if they are `expected`.
 */
export async function identifyServos(bus: ServoBus, ids: number[], expected = false): Promise<Map<number, number>> {
  const models = new Map<number, number>();
  for (let round = 0; round < 3 && (!round || expected || models.size); round++) {
    const silent = ids.filter((id) => !models.has(id));
    for (const id of silent) {
      const model = await bus.identify(id, (round * EXTRA_TIMEOUT_MS) / silent.length);
      if (model !== undefined) models.set(id, model);
    }
  }
  return models;
}

export async function findServos(
  address: string,
  servos: ServoProtocol,
  bauds: number[],
  ids: number[],
): Promise<FoundServo[]> {
  const found: FoundServo[] = [];
  for (const baud of bauds) {
    // A servo that has answered cannot be at another rate as well.
    const left = ids.filter((id) => id <= servos.highestId && !found.some((servo) => servo.id === id));
    const models = await withPort(address, baud, (port) => identifyServos(servos.open(port, baud), left));
    found.push(...[...models].map(([id, model]) => ({ id, model, baud })));
  }
  return found.sort((one, other) => one.id - other.id);
}

/**
 * Which firmware answers on this port, if any. It sends GRBL's status request several times, and finally a newline,
 * which Marlin answers. Servos answer neither, and never send anything unasked.
 */
export function detectFirmware(address: string, baud: number): Promise<ProtocolName | "unknown" | undefined> {
  return withPort(address, baud, async (port) => {
    let received = "";
    port.onData((bytes) => {
      // Some servo adapters echo.
      received += bytes.toString("latin1").replace(/[?\n]/g, "");
    });
    for (let probe = 1; probe <= PROBE_COUNT; probe++) {
      await port.write(Buffer.from(probe === PROBE_COUNT ? "\n" : "?"));
      await sleep(PROBE_INTERVAL_MS);
      const firmware = GCODE_PROTOCOLS.find((name) => DRIVERS[name].signature.test(received));
      if (firmware) return firmware;
    }
    return received ? "unknown" : undefined;
  });
}

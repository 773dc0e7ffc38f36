import { DRIVERS, driverOf, SERVO_PROTOCOLS, type ServoProtocolName } from "../../../hardware/drivers/registry.ts";
import { ArmatureError } from "../../../platform/errors.ts";
import { Home } from "../../../platform/store/home.ts";
import { shellQuote } from "../../../platform/text.ts";
import type { CommonOptions } from "../options.ts";
import { print, printJson, printTable } from "../terminal.ts";
import { addressFrom, checkFreeForServos, listAdapters, portProblemAt, unitsAt } from "./ports.ts";
import { baudsAt, detectFirmware, type FoundServo, findServos, GCODE_BAUDS } from "./probe.ts";
import { readUnits } from "./registry.ts";

interface ScanOptions extends CommonOptions {
  port?: string;
  protocol?: ServoProtocolName;
  baud?: number;
  lastId: number;
}

/** It opens no port: an unknown one may be a running G-code machine, which opening would reset. */
async function showPorts(options: ScanOptions): Promise<void> {
  if (options.protocol || options.baud)
    throw new ArmatureError("invalid_argument", "--protocol and --baud are for one port. Name it with --port.");
  const [home, units] = [new Home(options.home), await readUnits(options)];
  const ports = await Promise.all(
    (await listAdapters()).map(async (adapter) => {
      const here = await unitsAt(adapter.path, units);
      return { ...adapter, unit: here[0]?.name, problem: portProblemAt(adapter.path, here, home)?.message };
    }),
  );
  if (options.json) return printJson({ ports });
  if (!ports.length) return print("No USB serial port was found. Check the cable: some carry only power.");
  await printTable(
    ["PORT", "MAKER", "SERIAL NUMBER", "UNIT", "PROBLEM"],
    ports.map(({ path, manufacturer = "", serialNumber = "", unit = "", problem = "" }) => [
      path,
      manufacturer,
      serialNumber,
      unit,
      problem,
    ]),
  );
  return print("\nNone was opened. To look for an arm's servos, run `armature unit scan --port PORT`.");
}

async function firstServos(
  address: string,
  protocols: ServoProtocolName[],
  { baud, lastId }: ScanOptions,
): Promise<{ protocol?: ServoProtocolName; servos: FoundServo[] }> {
  const ids = Array.from({ length: lastId + 1 }, (_, id) => id);
  for (const protocol of protocols) {
    const family = await DRIVERS[protocol].loadProtocol();
    const servos = await findServos(
      address,
      family,
      baud ? [baud] : baudsAt(address, family.baud, family.otherBauds),
      ids,
    );
    if (servos.length) return { protocol, servos };
  }
  return { servos: [] };
}

export async function scan(options: ScanOptions): Promise<void> {
  if (options.port === undefined) return showPorts(options);
  const port = addressFrom(options.port);
  const units = await readUnits(options);
  await checkFreeForServos(port, units, new Home(options.home));

  // Servo packets hold bytes that GRBL obeys at once, such as resume and spindle on.
  const knownArm =
    options.protocol || (await unitsAt(port, units)).some(({ profile }) => driverOf(profile).offers.servos);
  const firmware = knownArm ? undefined : await detectFirmware(port, GCODE_BAUDS[0]);
  if (firmware) {
    if (options.json) return printJson({ port, firmware, servos: [] });
    return print(
      firmware === "unknown"
        ? `Something on ${port} sends data unasked, which servos never do, so no servo packet was sent. It may be a G-code machine at another baud rate. If it is an arm, add --protocol feetech or --protocol dynamixel.`
        : `${port} has ${firmware} on it. Register it with \`armature unit add NAME --device ${firmware} --port ${shellQuote(port)}\`.`,
    );
  }

  const protocols = options.protocol ? [options.protocol] : SERVO_PROTOCOLS;
  const { protocol, servos } = await firstServos(port, protocols, options);
  if (!servos.length) process.exitCode = 1;
  if (options.json) return printJson({ port, protocol, servos });
  if (!protocol)
    return print(
      `No servo with an id from 0 to ${options.lastId} answers on ${port}. Check the servos' own power supply and the adapter's jumpers, or try --last-id 253.`,
    );
  const { modelNames } = await DRIVERS[protocol].loadProtocol();
  return printTable(
    ["ID", "PROTOCOL", "MODEL", "BAUD"],
    servos.map(({ id, model, baud }) => [
      String(id),
      protocol,
      `${model} ${modelNames[model] ?? ""}`.trim(),
      String(baud),
    ]),
  );
}

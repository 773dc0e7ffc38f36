// Diagnoses an arm's servos. It only reads.

import type { Calibration } from "../../../hardware/drivers/driver.ts";
import { driverOf } from "../../../hardware/drivers/registry.ts";
import type { ServoBus, ServoProtocol } from "../../../hardware/drivers/servos/bus.ts";
import { MISMATCH_ADVICE, ServoJoint } from "../../../hardware/drivers/servos/joint.ts";
import { listed } from "../../../platform/errors.ts";
import { type ArmProfile, servoNames } from "../../../robot/profile.ts";
import { baudsAt, findServos, identifyServos, withPort } from "./probe.ts";

export interface Finding {
  check: string;
  /** A note does not keep anything from working. */
  status: "ok" | "note" | "problem";
  message: string;
}

export function problem(check: string, message: string): Finding {
  return { check, status: "problem", message };
}

export async function withBus<Result>(
  address: string,
  profile: ArmProfile,
  work: (bus: ServoBus, servos: ServoProtocol) => Promise<Result>,
): Promise<Result> {
  const servos = await driverOf(profile).loadProtocol();
  const baud = profile.baud ?? servos.baud;
  return withPort(address, baud, (port) => work(servos.open(port, baud, servoNames(profile)), servos));
}

/** Tries the other baud rates, to explain why these servos do not answer. */
async function explainSilence(address: string, profile: ArmProfile, silent: number[]): Promise<Finding[]> {
  const [servos, names] = [await driverOf(profile).loadProtocol(), servoNames(profile)];
  const [baud, ...others] = baudsAt(address, profile.baud ?? servos.baud, [servos.baud, ...servos.otherBauds]);
  const strays = await findServos(address, servos, others, silent);
  const labels = (ids: number[]): string => listed(ids.map((id) => `${names.get(id)} (servo ${id})`));
  const findings = [...new Set(strays.map((stray) => stray.baud))].map((rate) => {
    const ids = strays.filter((stray) => stray.baud === rate).map(({ id }) => id);
    const advice = ids.length === names.size ? `Add the unit with --baud ${rate}` : "Set every servo to one rate";
    return problem("baud", `Wrong baud rate: ${labels(ids)} answered at ${rate}, and not at ${baud}. ${advice}.`);
  });
  const missing = silent.filter((id) => !strays.some((stray) => stray.id === id));
  if (missing.length === names.size)
    return [
      problem(
        "servos",
        `No ${profile.protocol} servo answers on ${address}. USB does not power them: check their own supply, then the first cable and the adapter's jumpers.`,
      ),
    ];
  if (missing.length)
    findings.push(
      problem(
        "servos",
        `No reply from ${labels(missing)}. Check the cable that leads to ${names.get(missing[0])}, and that each servo was given its id.`,
      ),
    );
  return findings;
}

async function findProblems(
  bus: ServoBus,
  profile: ArmProfile,
  calibration: Calibration,
  ids: number[],
): Promise<Finding[]> {
  const [servos, names] = [await driverOf(profile).loadProtocol(), servoNames(profile)];
  const [settings, states] = [await bus.settings(ids), await bus.states(ids)];
  const findings = ids.flatMap((id, at): Finding[] => {
    const joint = new ServoJoint(servos, profile, calibration, names.get(id) as string, settings[at]);
    joint.track(states[at]);
    const faults = joint.conditions(states[at]).map(({ kind, message }) => problem(kind, message));
    const [mismatch, excursion] = [joint.mismatch(settings[at]), joint.excursion()];
    if (mismatch) return [...faults, problem("calibration", `${mismatch} ${MISMATCH_ADVICE}`)];
    return excursion ? [...faults, problem("range", excursion)] : faults;
  });
  const holding = states.filter(({ drive }) => drive?.torque).map(({ id }) => names.get(id) as string);
  if (holding.length)
    findings.push({ check: "torque", status: "note", message: `Torque is on in ${listed(holding)}.` });
  return findings;
}

export async function checkServos(address: string, profile: ArmProfile, calibration: Calibration): Promise<Finding[]> {
  const ids = [...servoNames(profile).keys()];
  const { silent, findings } = await withBus(address, profile, async (bus) => {
    const models = await identifyServos(bus, ids, true);
    const present = ids.filter((id) => models.has(id));
    return {
      silent: ids.filter((id) => !models.has(id)),
      findings: await findProblems(bus, profile, calibration, present),
    };
  });
  if (silent.length) findings.unshift(...(await explainSilence(address, profile, silent)));
  if (findings.some(({ status }) => status === "problem")) return findings;
  return [
    { check: "servos", status: "ok", message: `All ${ids.length} servos answer, and hold the calibration.` },
    ...findings,
  ];
}

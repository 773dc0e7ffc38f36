import { setTimeout as sleep } from "node:timers/promises";
import { isLatched, latch, unlatch } from "../../hardware/stop/latch.ts";
import { unconfirmed } from "../../hardware/stop/not-stopped-warning.ts";
import type { StopOutcome } from "../../hardware/stop/stop-all.ts";
import {
  readHostStopAddress,
  readStopAddresses,
  removeStopAddress,
  type StopAddress,
  sendOwnerStop,
} from "../../hardware/stop/stop-socket.ts";
import { messageOf, systemCodeOf } from "../../platform/errors.ts";
import { Home } from "../../platform/store/home.ts";
import type { CommonOptions } from "./options.ts";
import { confirm, print, printJson } from "./terminal.ts";

const ACK_TIMEOUT_MS = 300;
/** The host answers on its main thread, which a large request can hold up. */
const HOST_ACK_TIMEOUT_MS = 2000;
const ANSWER_TIMEOUT_MS = 15_000;
/** The port waits only for its lock. A refused TCP connection or a garbled exchange needs another try. */
const TAKEOVER_TRIES = 3;
const TAKEOVER_RETRY_MS = 300;

/** The owner's stop. Only small modules are loaded before it is sent; the rest are imported afterwards. */
export async function stopEverything(options: CommonOptions): Promise<void> {
  const home = new Home(options.home);
  const answers = readStopAddresses(home.path).map((address) => ({
    address,
    answer: sendOwnerStop(address, ACK_TIMEOUT_MS, ANSWER_TIMEOUT_MS),
  }));
  await sleep(0);
  const problems = latch(home.path);
  // Send it again, for a unit that was opened or armed just before the latch.
  for (const address of readStopAddresses(home.path)) {
    const answer = sendOwnerStop(address, ACK_TIMEOUT_MS, ANSWER_TIMEOUT_MS);
    if (!answers.some((first) => first.address.pid === address.pid)) answers.push({ address, answer });
  }
  const hostAddress = readHostStopAddress(home.path);
  const byHost = hostAddress && sendOwnerStop(hostAddress, HOST_ACK_TIMEOUT_MS, ANSWER_TIMEOUT_MS);

  const stopped: string[] = [];
  const note = (unit: string, reply: string): void => {
    if (reply === "stopped") stopped.push(unit);
    else problems.push(unconfirmed(unit, reply));
  };
  const settle = async ({ address, answer }: (typeof answers)[number]): Promise<void> => {
    const reply = (await answer) ?? (await takeOver(options, home, address).catch(messageOf));
    if (reply) note(address.unit, reply);
  };
  const stopTheRest = async (): Promise<void> => {
    const [{ readUnits }, { isLeader }] = await Promise.all([
      import("./unit/registry.ts"),
      import("../../robot/profile.ts"),
    ]);
    const { stopDirectly } = await import("../../hardware/stop/direct-stop.ts");
    const rest = (await readUnits(options)).filter(
      ({ name, profile }) => !isLeader(profile) && !answers.some(({ address }) => address.unit === name),
    );
    await Promise.all(
      rest.map(async (unit) => note(unit.name, await stopDirectly(unit).then(() => "stopped", messageOf))),
    );
  };
  const collectFromHost = async (): Promise<void> => {
    const outcome = await outcomeOfHost(options, await byHost);
    stopped.push(...outcome.stopped);
    problems.push(...outcome.problems);
  };
  const unreadable = (error: unknown): number =>
    problems.push(`Units with no open channel, and paired hosts, may not have stopped. ${messageOf(error)}`);
  await Promise.all([...answers.map(settle), stopTheRest().catch(unreadable), collectFromHost().catch(unreadable)]);
  const { asOwner } = await import("./owner.ts");
  await asOwner(options, ({ journal }) =>
    journal.append({ type: "owner", principal: null, action: "stop", stopped, problems }),
  ).catch((error) => console.error(`armature: the stop was not recorded (${messageOf(error)}).`));

  if (problems.length) process.exitCode = 1;
  const latched = isLatched(home.path);
  if (options.json) return printJson({ stopped, latched, problems });
  for (const problem of problems) console.error(problem);
  const outcome = [
    !answers.length && "No unit was open.",
    stopped.length > 0 && `Stopped ${stopped.join(", ")}.`,
    latched && "Nothing real can be armed until `armature resume`.",
  ];
  return print(outcome.filter(Boolean).join(" "));
}

/** The host's report on its worlds and paired hosts. With no answer, every paired host counts as not reached. */
async function outcomeOfHost(options: CommonOptions, reply: string | undefined): Promise<StopOutcome> {
  if (reply !== undefined) return reply.startsWith("{") ? JSON.parse(reply) : { stopped: [], problems: [reply] };
  const [{ asOwner }, { joinedHosts, stopUnconfirmed }] = await Promise.all([
    import("./owner.ts"),
    import("../../services/pairing/pairings.ts"),
  ]);
  const hosts = await asOwner(options, async ({ store }) => joinedHosts(store));
  return { stopped: [], problems: hosts.map(({ name }) => stopUnconfirmed(name, "No host answers on this computer.")) };
}

/**
 * Stops a unit whose port's process is dead or frozen. Resolves to undefined if the owner has since removed the unit.
 */
async function takeOver(options: CommonOptions, home: Home, address: StopAddress): Promise<"stopped" | undefined> {
  const [{ asOwner }, { findUnit }, { stopDirectly }, { driverOf }, { execFile }] = await Promise.all([
    import("./owner.ts"),
    import("../../hardware/units/registry.ts"),
    import("../../hardware/stop/direct-stop.ts"),
    import("../../hardware/drivers/registry.ts"),
    import("node:child_process"),
  ]);
  // After a crash, its pid may belong to another program by now.
  const command = await new Promise<string>((resolve) =>
    execFile("ps", ["-o", "args=", "-p", String(address.pid)], (_, text) => resolve(text)),
  );
  try {
    // This also matches the process of a host that was started before an upgrade.
    if (/process.main\.js/.test(command)) process.kill(address.pid, "SIGKILL");
  } catch (error) {
    // A live host may have killed it first.
    if (systemCodeOf(error) !== "ESRCH") throw error;
  }
  const unit = await asOwner(options, async ({ store }) => findUnit(store, address.unit));
  for (let tries = 1; unit; tries++) {
    try {
      await stopDirectly(unit);
      break;
    } catch (error) {
      await sleep(TAKEOVER_RETRY_MS);
      // A live host removes the address once it has stopped the machine. If that holds by itself, it checks nothing.
      const isRemoved = !readStopAddresses(home.path).some(({ pid }) => pid === address.pid);
      if (isRemoved && !driverOf(unit.profile).stop.holdsWhenSilent) return "stopped";
      if (tries === TAKEOVER_TRIES) throw error;
    }
  }
  removeStopAddress(home.path, address.unit);
  return unit && "stopped";
}

export async function resume(options: CommonOptions): Promise<void> {
  const home = new Home(options.home);
  if (!isLatched(home.path)) return print("The owner's stop is not on.");
  await unlatch(home.path, async () => {
    await confirm(
      "Agents that hold a grant will be able to arm and move real units again. Nothing moves until one does.",
    );
    const { asOwner } = await import("./owner.ts");
    await asOwner(options, ({ journal }) => journal.append({ type: "owner", principal: null, action: "resume" }));
  });
  return print("Units can be armed again.");
}

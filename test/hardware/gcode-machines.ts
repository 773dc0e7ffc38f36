import { expect, type TestContext } from "vitest";
import { emulateGrbl, type GrblOptions } from "../../src/hardware/emulators/grbl/emulator.ts";
import { emulateMarlin, type MarlinOptions } from "../../src/hardware/emulators/marlin/emulator.ts";
import { EmulatedSerialLine } from "../../src/hardware/emulators/serial-line.ts";
import { type Site, until } from "../support/host.ts";
import { channelOf, grant } from "../support/rig.ts";
import { onTerminal } from "../support/terminal.ts";

let count = 0;

/** A firmware on a pty, which the owner adds as a real machine with these `flags`. */
export async function attach(
  site: Site,
  { onTestFinished }: TestContext,
  device: "grbl" | "marlin",
  options: GrblOptions & MarlinOptions,
  ...flags: string[]
) {
  const emulate = device === "grbl" ? emulateGrbl : emulateMarlin;
  const line = new EmulatedSerialLine(250_000, (send) => emulate(send, { speedup: 200, ...options }));
  onTestFinished(() => line.close());
  let heard = "";
  line.onTraffic = ({ to, bytes }) => {
    if (to === "device") heard += bytes.toString("latin1");
  };
  const name = `machine-${++count}`;
  const added = await onTerminal(site, ["unit", "add", name, "--device", device, "--port", line.path, ...flags], "yes");
  expect(added.status, added.output).toBe(0);
  const truth = () => line.device.state();
  const open = async (agent, terms = {}) => {
    await grant(site, agent, name, { maxSpeed: 1, ...terms });
    const { channel, ...opened } = await agent.call("open_channel", { unit: name });
    return { ...channelOf(agent, channel), opened };
  };
  return {
    name,
    line,
    truth,
    open,
    plan: added.output,
    heard: () => heard,
    async armed(agent, terms = {}) {
      const channel = await open(agent, terms);
      await channel.call("arm");
      return channel;
    },
    /** A line from another sender, to GRBL. */
    async fromElsewhere(text: string) {
      line.device.receive(Buffer.from(`${text}\n`));
      await until(() => truth().state === "Idle", "the other sender's line to end");
    },
  };
}

import { z } from "zod";
import { cameraOf } from "../../../hardware/cameras/observe.ts";
import { stoppedBy } from "../../../hardware/guard/guard.ts";
import { axesOf } from "../../../hardware/guard/limits.ts";
import { unlatch } from "../../../hardware/stop/latch.ts";
import { stopAsOwner } from "../../../hardware/stop/owner-stop.ts";
import { drivableUnits, isUnverified, type Unit, unitNamed } from "../../../hardware/units/registry.ts";
import { grantsInForce } from "../../../platform/access/grants.ts";
import { monotonicSeconds } from "../../../platform/clock.ts";
import { messageOf } from "../../../platform/errors.ts";
import type { Range } from "../../../platform/schemas.ts";
import { isArm } from "../../../robot/profile.ts";
import { termsOf } from "../grant-requests.ts";
import { type ActionContext, action } from "./action.ts";

const EVENTS_SHOWN = 6;
const JOGGING_S = { grant: 900, lease: 120 };
const byUnit = z.strictObject({ unit: z.string() });

/** In radians for an arm, and in metres for a G-code machine. An axis that only its firmware limits is left out. */
function rangesOf(unit: Unit): Record<string, Range> {
  return Object.fromEntries(Object.entries(axesOf(unit).ranges).filter(([, range]) => range.every(Number.isFinite)));
}

async function statusOf(unit: Unit, { channels }: ActionContext) {
  const { id, name, profile, port, emulatorPid, twin, cameras = [] } = unit;
  const channel = channels.of(name);
  return {
    name,
    version: id,
    device: profile.id,
    port,
    isArm: isArm(profile),
    emulated: emulatorPid !== undefined,
    unverified: isUnverified(unit),
    hasTwin: !!twin,
    cameras: cameras.map((camera) => camera.name),
    ranges: rangesOf(unit),
    reading: await channel?.machine.read(),
    state: channel?.state ?? "closed",
    channel: channel?.id,
    holder: channel?.ownership.holder.name,
    run: channel?.run && { status: channel.run.status, progress: channel.run.progress },
    events:
      channel?.events
        .since(0)
        .filter(({ type }) => type !== "state")
        .slice(-EVENTS_SHOWN) ?? [],
  };
}

export function unitStatuses(context: ActionContext): Promise<Awaited<ReturnType<typeof statusOf>>[]> {
  return Promise.all(drivableUnits(context.owner.store).map((unit) => statusOf(unit, context)));
}

export const unitActions = {
  /** As `armature stop`. */
  stop: action(z.unknown(), async (_, context) => {
    const { owner, pages } = context;
    pages.stops++;
    const { stopped, problems } = await stopAsOwner({ ...context, store: owner.store });
    await owner.journal
      .append({ type: "owner", principal: null, action: "stop", stopped, problems })
      .catch((error) => problems.push(`The stop was not recorded (${messageOf(error)}).`));
    return { stopped, problems };
  }),

  resume: action(z.strictObject({ stop: z.string().optional() }), ({ stop }, { home, owner }) =>
    unlatch(home, () => owner.journal.append({ type: "owner", principal: null, action: "resume" }), stop),
  ),

  /** The owner jogs as an agent would: under a grant, through a channel that closes with the page. */
  takeControl: action(byUnit, async ({ unit }, { owner, channels, call }) => {
    const self = await owner.self();
    const on = `unit:${unit}`;
    if (!grantsInForce(owner.store, self.id).some((grant) => grant.on === on)) {
      const verbs = ["open", "arm", "command", "read"];
      await owner.addGrant(self.name, termsOf(owner.store, { on, verbs, limits: {}, seconds: JOGGING_S.grant }).terms);
    }
    const open = channels.of(unit);
    const channel = open?.ownership.holder.id === self.id ? open.id : (await call("open_channel", { unit })).channel;
    await call("arm", { channel, ttl: JOGGING_S.lease });
  }),

  closeChannel: action(byUnit, async ({ unit }, { channels, owner }) => {
    const channel = channels.of(unit);
    if (channel) await channels.close(channel, stoppedBy("The owner"));
    await owner.journal.append({ type: "owner", principal: null, action: "channel close", unit });
  }),

  camera: action(byUnit.extend({ name: z.string() }), async ({ unit, name }, { owner, cameras }) => {
    const { jpeg } = await cameras.frame(cameraOf(unitNamed(owner.store, unit), name), monotonicSeconds());
    return Buffer.from(jpeg).toString("base64");
  }),
};

// What `teleop` and `replay` share: the owner's consent, the grant, the channels, and how all of those end.
import { DEFAULT_SPEED_SHARE, emptyRangeIn, motionLimits } from "../../../hardware/guard/limits.ts";
import { checkLatch } from "../../../hardware/stop/latch.ts";
import { allUnits } from "../../../hardware/units/registry.ts";
import { type GrantLimits, grantsOn, type Terms } from "../../../platform/access/grants.ts";
import type { Owner } from "../../../platform/access/owner.ts";
import { findPrincipal, OWNER_PRINCIPAL } from "../../../platform/access/principals.ts";
import { MAX_TIMER_MS } from "../../../platform/clock.ts";
import { ArmatureError, invalid, messageOf } from "../../../platform/errors.ts";
import { Home } from "../../../platform/store/home.ts";
import { resolveTerms } from "../../../services/grant-terms.ts";
import { openStream, type Stream } from "../../sdk/stream.ts";
import type { CommonOptions } from "../options.ts";
import { asOwner, expiryOf, limitsText } from "../owner.ts";
import { confirm, say, untilExitSignal } from "../terminal.ts";
import { type Follower, type FollowerUnit, followerUnit, openUnit, openWorld } from "./followers.ts";
import { type OwnerSession, withOwnerSession } from "./owner-session.ts";

const VERBS = ["open", "arm", "command", "read"];
const DEFAULT_DURATION = "2h";
/** How long an arm may hold, as it does for a lost leader, before it is disarmed. */
const LEASE_S = 600;
const EXPIRY_MARGIN_MS = 2000;
const HOST_TIMEOUT_MS = 5000;

export interface ControlOptions extends CommonOptions {
  maxSpeed?: number;
  box?: GrantLimits["box"];
  joint?: GrantLimits["joints"];
  expires?: string;
  seed?: number;
  relax?: boolean;
}

interface Job {
  command: string;
  /** Real units' names, or one world's. */
  names: string[];
  /** How many arms it drives. */
  count: number;
  /** What the owner reads before confirming. It throws if the job does not suit these real units. */
  plan(units: FollowerUnit[]): string;
}

export interface Control extends OwnerSession {
  followers: Follower[];
  /** Aborts at Ctrl-C, and at a signal to end. */
  interrupted: AbortSignal;
  interrupt(): void;
  /**
   * Arms the followers, and gives `work` their streams. Its signal aborts, with the cause, when the owner interrupts
   * or a stream ends.
   */
  drive<Result>(work: (streams: Stream[], signal: AbortSignal) => Promise<Result>): Promise<Result>;
}

function termsFor({ store }: Owner, unit: FollowerUnit, { maxSpeed, box, joint }: ControlOptions) {
  const asked = { on: `unit:${unit.name}`, verbs: VERBS, limits: { maxSpeed, box, joints: joint }, expiresAt: null };
  const resolved = resolveTerms(store, asked);
  if (resolved.version !== unit.id)
    throw new ArmatureError("wrong_state", `${unit.name} was changed meanwhile. Run this again.`);
  return resolved;
}

/** The owner's other grants on the unit keep their limits, and this says so. */
function grantPlan(owner: Owner, unit: FollowerUnit, options: ControlOptions): string {
  const { terms, about } = termsFor(owner, unit, options);
  const self = findPrincipal(owner.store, OWNER_PRINCIPAL);
  const others = self ? grantsOn(owner.store, self.id, terms.on) : [];
  const limits = motionLimits([...others, terms]);
  const held = others.map((grant) => `\n  It is also bound by your grant ${grant.id}: ${limitsText(grant)}`).join("");
  const empty = emptyRangeIn(limits);
  if (empty) throw invalid(`These limits leave ${empty} no room on ${unit.name}.${held}`);
  const unguarded = unit.twin ? "" : "\n  It has no model, so nothing keeps it from the table or from itself.";
  return `${unit.name} is ${about}.\n  Its limits: ${limitsText({ limits })}${held}${unguarded}`;
}

/** The real units, or none if the job is for a world. */
async function agreeOn({ names, count, plan }: Job, options: ControlOptions) {
  const { text, ...found } = await asOwner(options, async (owner) => {
    const known = allUnits(owner.store).map(({ name }) => name);
    const isWorld = names.length === 1 && !known.includes(names[0]);
    const units = isWorld ? [] : names.map((name) => followerUnit(owner.store, name));
    if (!isWorld && units.length !== count)
      throw invalid(`This takes ${count} followers, and you named ${units.length}.`);
    if (isWorld && (options.box ?? options.joint))
      throw invalid("--box and --joint are for real units. Leave them out.");
    if (!isWorld && options.seed !== undefined) throw invalid("--seed is for a world. Leave it out.");
    if (!isWorld) checkLatch(new Home(options.home).path);
    const lines = isWorld
      ? [`${names[0]} is not a unit, so it is launched as a simulated world. Nothing real moves.`]
      : [
          ...units.map((unit) => grantPlan(owner, unit, options)),
          `You act under a grant that ends with this command, or in ${options.expires ?? DEFAULT_DURATION}.`,
          options.maxSpeed ? [] : `--max-speed 1 allows full speed, in place of ${DEFAULT_SPEED_SHARE} of it.`,
          options.relax ? "At a normal end it folds and goes limp." : [],
        ];
    return { units, known, text: [plan(units), ...lines.flat()].join("\n") };
  });
  await confirm(text);
  return found;
}

async function drive<Result>(
  { url, credential, call, followers, interrupted }: Omit<Control, "drive">,
  work: (streams: Stream[], signal: AbortSignal) => Promise<Result>,
): Promise<Result> {
  const streams: Stream[] = [];
  const silence = new AbortController();
  let watchdog: NodeJS.Timeout | undefined;
  try {
    for (const { channel } of followers) {
      await call("arm", { channel, ttl: LEASE_S }, interrupted);
      streams.push(await openStream(url, credential, channel));
    }
    // Counted in checks, so that a pause of this process is not blamed on the host.
    const [seen, missed] = [streams.map(({ latest }) => latest), streams.map(() => 0)];
    watchdog = setInterval(() => {
      for (const [at, { latest }] of streams.entries()) {
        missed[at] = latest === seen[at] ? missed[at] + 1 : 0;
        seen[at] = latest;
        const message = `Nothing has been heard of ${followers[at].name} for ${HOST_TIMEOUT_MS / 1000} s. With no targets it holds.`;
        if (missed[at] * 1000 >= HOST_TIMEOUT_MS) silence.abort(new ArmatureError("timeout", message));
      }
    }, 1000);
    return await work(streams, AbortSignal.any([interrupted, silence.signal, ...streams.map(({ signal }) => signal)]));
  } finally {
    clearInterval(watchdog);
    for (const stream of streams) stream.close();
  }
}

/** Stops each follower, and says what state it is left in. */
async function release({ call }: OwnerSession, followers: Follower[]): Promise<void> {
  const close = async ({ name, channel, embodimentId }: Follower): Promise<void> => {
    const signal = AbortSignal.timeout(HOST_TIMEOUT_MS);
    const { note } = await call<{ note?: string }>("close_channel", { channel }, signal).catch((error) => ({
      note: `Its channel could not be closed (${messageOf(error)}). With no targets it holds its pose.`,
    }));
    if (note && !embodimentId) say(`${name}: ${note}`);
  };
  await Promise.all(followers.map(close));
}

/** Asks the owner, and then lets `work` drive the arms. */
export async function withControl<Result>(
  job: Job,
  options: ControlOptions,
  work: (control: Control) => Promise<Result>,
): Promise<Result> {
  const expiry = (): string => expiryOf(options.expires ?? DEFAULT_DURATION) as string;
  // A bad --expires is refused before the question, and the time counts from the answer.
  expiry();
  const { units, known } = await agreeOn(job, options);
  const interruption = new AbortController();
  const interrupt = (): void => interruption.abort(new ArmatureError("wrong_state", "Interrupted."));
  void untilExitSignal().then(interrupt);
  const expiresAt = expiry();
  // Just before the host would, so that the channels can still be closed.
  const timeIsUp = new ArmatureError("wrong_state", "The time is up. --expires gives more.");
  const left = Math.min(MAX_TIMER_MS, Math.max(0, Date.parse(expiresAt) - Date.now() - EXPIRY_MARGIN_MS));
  setTimeout(() => interruption.abort(timeIsUp), left).unref();
  const terms = (owner: Owner): Terms[] => units.map((unit) => termsFor(owner, unit, options).terms);

  return withOwnerSession(options, { command: job.command, expiresAt, terms }, async (session) => {
    const followers: Follower[] = [];
    try {
      for (const unit of units) followers.push(await openUnit(session, unit));
      if (!units.length) {
        followers.push(...(await openWorld(session, { ...options, world: job.names[0], count: job.count }, known)));
        say(`To watch ${followers[0].embodimentId}, run \`armature open\` in another terminal.`);
      }
      const control = { ...session, followers, interrupted: interruption.signal, interrupt };
      const result = await work({ ...control, drive: (driving) => drive(control, driving) });
      for (const { channel } of options.relax ? followers : [])
        await session.call("send_command", { channel, command: { relax: true } }, interruption.signal);
      return result;
    } catch (error) {
      throw interruption.signal.aborted ? interruption.signal.reason : error;
    } finally {
      await release(session, followers);
    }
  });
}

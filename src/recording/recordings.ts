import type { Logger } from "pino";
import type { Channel, StartedRun } from "../hardware/channels/channel.ts";
import type { Gate } from "../platform/access/gate.ts";
import type { Principal } from "../platform/access/principals.ts";
import type { Call } from "../platform/access/tool.ts";
import { ArmatureError } from "../platform/errors.ts";
import { ENGINE } from "../platform/install.ts";
import type { Limits } from "../platform/limits.ts";
import { RecordingCatalog } from "./catalog.ts";
import { type RecordingRequest, type Subject, type SubjectServices, subjectOf } from "./choose-source.ts";
import { DRAFT_SUFFIX, type DraftState, newDraftState, PICTURE_RATE_HZ } from "./format.ts";
import { trialInfo } from "./trial-draft.ts";
import { RecordingWorkers } from "./workers.ts";
import { type RecordingSource, WorldSource } from "./world-source.ts";

const SUPERVISE_INTERVAL_MS = 100;

interface Services extends SubjectServices {
  home: string;
  gate: Gate;
  limits: Limits;
  log: Logger;
}

interface ActiveRecording {
  caller: Principal;
  subject: Subject;
  id?: string;
  source?: RecordingSource;
}

export interface TrialRecording {
  id: string;
  draft: DraftState;
  /** Finishes the file, or else deletes all of it. */
  end(keep: boolean): Promise<void>;
}

/** The recordings that are being made. Each is of one world or unit, for one principal. */
export class Recordings {
  readonly catalog: RecordingCatalog;
  /** Separate from the workers that finish recordings, so that a read need not wait for a long one to finish. */
  readonly readers: RecordingWorkers;
  readonly #finishers: RecordingWorkers;
  readonly #services: Services;
  readonly #active = new Set<ActiveRecording>();
  readonly #ending = new Map<string, Promise<void>>();
  readonly #runs = new WeakMap<Channel, StartedRun["ended"]>();
  readonly #timer = setInterval(() => this.supervise(), SUPERVISE_INTERVAL_MS);

  constructor(services: Services) {
    const { store, home, limits, embodiments, channels } = services;
    this.#services = services;
    this.catalog = new RecordingCatalog(store, home);
    this.readers = new RecordingWorkers(1, limits);
    this.#finishers = new RecordingWorkers(2, limits);
    for (const id of this.catalog.unfinished()) this.#finish(id);
    embodiments.onLoad(async (id, world) => {
      // A recording that cannot go on ends with a note, and the world goes on without it.
      for (const { subject, source } of this.#active)
        if (subject.key === id && source instanceof WorldSource) await source.moveTo(world).catch(() => {});
    });
    channels.onRun(({ id, channel, program, ended }) => {
      this.#runs.set(channel, ended);
      for (const hear of channel.motionListeners) hear("run_program", { runId: id, program });
    });
  }

  async start(call: Call, request: RecordingRequest): Promise<string> {
    const { gate, limits } = this.#services;
    const { caller } = call;
    const subject = subjectOf(this.#services, call, request);
    gate.check(caller, subject.need);
    const other = this.#findActive(caller, subject);
    if (other)
      throw new ArmatureError(
        "wrong_state",
        `You are already recording it, as ${other.id}. Call stop_recording first.`,
      );
    const live: ActiveRecording = { caller, subject };
    const { picturesPerSecond = PICTURE_RATE_HZ } = request;
    const about = { ...subject.about, picturesPerSecond, engine: ENGINE, startedAt: Date.now() };
    this.#active.add(live);
    try {
      const { id, allowance } = await this.catalog.reserve(caller, about, limits);
      live.id = id;
      live.source = await subject.open(newDraftState(this.catalog.fileOf(id) + DRAFT_SUFFIX, about, allowance));
      return id;
    } catch (error) {
      this.#active.delete(live);
      if (live.id) await this.catalog.remove(live.id);
      throw error;
    }
  }

  /** Records a program from before its rehearsal to its end, unless its unit is being recorded already. */
  async during<Started>(
    call: Call,
    channel: Channel,
    start: () => Promise<Started>,
  ): Promise<Started & { recordingId?: string }> {
    const request = { unit: channel.ownership.unit };
    const other = this.#findActive(call.caller, subjectOf(this.#services, call, request));
    if (other) return { ...(await start()), recordingId: other.id };
    const recordingId = await this.start(call, request);
    try {
      const started = await start();
      void this.#runs.get(channel)?.then(() => this.stop(recordingId));
      return { ...started, recordingId };
    } catch (error) {
      // Clean up in the background: the error may come from a stop, and must not wait.
      this.stop(recordingId)
        .then(() => this.catalog.remove(recordingId))
        .catch((failure) => this.#services.log.error(failure));
      throw error;
    }
  }

  /** Makes room for a trial, whose own process writes the draft. Call `end` in any case. */
  async reserveForTrial(caller: Principal, world: string): Promise<TrialRecording> {
    const about = trialInfo(world);
    const { id, allowance } = await this.catalog.reserve(caller, about, this.#services.limits);
    const draft = newDraftState(this.catalog.fileOf(id) + DRAFT_SUFFIX, about, allowance);
    const end = async (keep: boolean): Promise<void> => {
      if (!keep) return this.catalog.remove(id);
      this.#finish(id);
      await this.#ending.get(id);
    };
    return { id, draft, end };
  }

  /** Resolves once it is finished, or has failed. */
  async stop(id: string, note?: string): Promise<void> {
    for (const live of this.#active) {
      if (live.id !== id || !live.source) continue;
      this.#active.delete(live);
      this.#finish(id, live.source, note);
    }
    await this.#ending.get(id);
  }

  /** Ends each recording whose subject has closed, whose space is used up, or whose grant has ended. */
  supervise(): void {
    for (const { id, source, subject, caller } of this.#active) {
      if (!id || !source) continue;
      try {
        if (source.problem || subject.isGone()) void this.stop(id);
        else this.#services.gate.check(caller, subject.need);
      } catch {
        void this.stop(id, "It ended because the grant to read its subject ended.");
      }
    }
  }

  /** Leaves complete drafts, which the next host or `armature recordings` finishes. */
  async close(): Promise<void> {
    clearInterval(this.#timer);
    this.readers.close();
    this.#finishers.close();
    for (const { id } of this.#active) if (id) void this.stop(id, "It ended because the host shut down.");
    await Promise.all(this.#ending.values());
  }

  #finish(id: string, source?: RecordingSource, note?: string): void {
    const finish = async (): Promise<void> => {
      await source?.end();
      await this.catalog.finish(id, this.#finishers, source?.problem ?? note);
    };
    const finished = finish()
      .catch((error) => this.#services.log.error(error))
      .finally(() => this.#ending.delete(id));
    this.#ending.set(id, finished);
  }

  #findActive(caller: Principal, { key }: Subject): ActiveRecording | undefined {
    return [...this.#active].find((live) => live.caller.id === caller.id && live.subject.key === key);
  }
}

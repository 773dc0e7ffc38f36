import type { CameraFeed } from "../../hardware/cameras/feed.ts";
import { rgbOf } from "../../hardware/cameras/frame.ts";
import type { UnitCameras } from "../../hardware/cameras/unit-cameras.ts";
import type { Channel } from "../../hardware/channels/channel.ts";
import { TargetStream } from "../../hardware/channels/target-stream.ts";
import { grantEndedError } from "../../hardware/guard/guard.ts";
import type { Order, PreparedProgram, ProgramSource } from "../../hardware/machines/machine.ts";
import type { Gate } from "../../platform/access/gate.ts";
import { allows } from "../../platform/access/grants.ts";
import { monotonicSeconds } from "../../platform/clock.ts";
import { ArmatureError, toArmatureError } from "../../platform/errors.ts";
import { sha256 } from "../../platform/hash.ts";
import type { Limits } from "../../platform/limits.ts";
import type { Store } from "../../platform/store/store.ts";
import { DEFAULT_POLICY_SECONDS, type PolicyArguments } from "../../robot/policy-arguments.ts";
import { decodeVector, encodeVector, type VectorLayout } from "../../robot/vector-layout.ts";
import { playChunks } from "./chunk-player.ts";
import { PolicyClient } from "./client.ts";
import { type PolicyServer, policyServerNamed, policyUse } from "./registry.ts";

const GRANT_CHECK_INTERVAL_MS = 20;
const NOT_REHEARSED = "A policy cannot be rehearsed. It gave one answer, which was not played. Each action is guarded.";

interface UnitPolicyServices {
  store: Store;
  gate: Gate;
  limits: Limits;
  unitCameras: UnitCameras;
}

/** A policy on one channel: its cameras, and its connections to the server. */
class PolicyRun {
  readonly #services: UnitPolicyServices;
  readonly #channel: Channel;
  readonly #server: PolicyServer;
  readonly #options: PolicyArguments;
  readonly #feeds = new Map<string, CameraFeed>();
  #layout!: VectorLayout;
  #startedAt = Infinity;

  constructor(services: UnitPolicyServices, channel: Channel, server: PolicyServer, options: PolicyArguments) {
    this.#services = services;
    this.#channel = channel;
    this.#server = server;
    this.#options = options;
  }

  /** Asks once, so that a policy for another robot is refused before anything moves, and a cold one is warmed up. */
  async prepare({ grant, signal }: Order): Promise<PreparedProgram> {
    const { unitCameras } = this.#services;
    const { seconds = DEFAULT_POLICY_SECONDS, cameras, units, width, height, fps } = this.#options;
    const dispose = (): void => {
      for (const feed of this.#feeds.values()) feed.close();
    };
    try {
      ({ layout: this.#layout } = await this.#channel.streaming.describe(grant.limits, units));
      for (const name of new Set(cameras ?? (await unitCameras.namesOf(this.#channel))))
        this.#feeds.set(name, await unitCameras.open(this.#channel, name, { width, height, fps }));
      await Promise.all(this.#feeds.values().map((feed) => feed.latest() ?? feed.next()));
      const askedAt = monotonicSeconds();
      const rows = await this.#connected(signal, (client) => this.#ask(client, signal));
      this.#targetsOf(rows[0]);
      const answer = { rows: rows.length, seconds: +(monotonicSeconds() - askedAt).toFixed(3) };
      return {
        program: sha256(`policy:${this.#server.name}`),
        rehearsal: { rehearsed: false, duration: seconds, complete: true, note: NOT_REHEARSED, answer },
        picture: async () => [...this.#feeds.values()][0]?.latest()?.jpeg,
        progress: () => Math.max(0, Math.min(0.99, (monotonicSeconds() - this.#startedAt) / seconds)),
        run: (order) => this.#run(order, seconds),
        dispose,
      };
    } catch (error) {
      dispose();
      throw error;
    }
  }

  async #run(order: Order, seconds: number): Promise<{ value: object }> {
    const { signal } = order;
    const { fps, horizon } = this.#options;
    const stream = new TargetStream(this.#channel.streaming);
    const reasons = new Set<string>();
    const play = async (row: Float64Array): Promise<void> => {
      const { limited } = await stream.send({ joints: this.#targetsOf(row) }, (work) => work(order));
      if (limited) reasons.add(limited);
    };
    this.#services.gate.check(this.#channel.ownership.holder, policyUse(this.#server.name));
    const stopWatching = this.#watchGrant();
    try {
      const totals = await this.#connected(signal, (client) => {
        this.#startedAt = monotonicSeconds();
        return playChunks({ fps, seconds, horizon, play, ask: () => this.#ask(client, signal) }, signal);
      });
      return { value: { ...totals, limitedBy: [...reasons] } };
    } catch (thrown) {
      const { code, message, details } = toArmatureError(thrown);
      throw signal.aborted ? thrown : new ArmatureError(code, `${message} The arm holds.`, details);
    } finally {
      await stream.end().finally(stopWatching);
    }
  }

  /** Each connection is an episode to the server. */
  async #connected<Result>(signal: AbortSignal, work: (client: PolicyClient) => Promise<Result>): Promise<Result> {
    const client = await PolicyClient.connect(this.#server, signal, this.#services.limits);
    return work(client).finally(() => client.close());
  }

  async #ask(client: PolicyClient, signal: AbortSignal): Promise<Float64Array[]> {
    const { width, height, prompt } = this.#options;
    const { state, action } = this.#layout;
    const pictureOf = async ([name, feed]: [string, CameraFeed]) =>
      [name, { width, height, rgb: await rgbOf(feed.latest() ?? (await feed.next()), { width, height }) }] as const;
    const [{ joints }, ...pictures] = await Promise.all([
      this.#channel.streaming.nextObservation(),
      ...this.#feeds.entries().map(pictureOf),
    ]);
    const observation = {
      state: encodeVector(state, { [state[0]?.robot]: joints }),
      pictures: Object.fromEntries(pictures),
      prompt,
    };
    return client.infer(observation, action.length, signal);
  }

  #targetsOf(row: Float64Array): Record<string, number> {
    return Object.values(decodeVector(this.#layout.action, row))[0];
  }

  /** The channel watches the grants on its unit. Returns what ends the watch. */
  #watchGrant(): () => void {
    const { grantWatcher } = this.#services.gate;
    const need = policyUse(this.#server.name);
    const isGranted = (): boolean => {
      try {
        return grantWatcher
          .snapshot()
          .grantsOf(this.#channel.ownership.holder.id)
          .some((grant) => allows(grant, need));
      } catch {
        // If the store is unreadable, no grant can be confirmed.
        return false;
      }
    };
    const stopWatching = grantWatcher.watch(GRANT_CHECK_INTERVAL_MS, () => {
      if (isGranted()) return;
      stopWatching();
      void this.#channel.stop(grantEndedError(`The grant on ${need.on}`));
    });
    return stopWatching;
  }
}

/** A policy in place of a program, for `run_program`. It throws unless the channel's holder may use that policy. */
export function policySource(services: UnitPolicyServices, channel: Channel, options: PolicyArguments): ProgramSource {
  services.gate.check(channel.ownership.holder, policyUse(options.name));
  const server = policyServerNamed(services.store, options.name);
  return { prepare: (order) => new PolicyRun(services, channel, server, options).prepare(order) };
}

import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { MachineStatus } from "../../../../hardware/drivers/driver.ts";
import type { OWNER_PRINCIPAL } from "../../../../platform/access/principals.ts";
import type { Range } from "../../../../platform/schemas.ts";
import { ask, callTool, type Overview } from "../connection.ts";
import { useAttempt, useLoaded } from "../hooks.ts";
import { Badge, ConfirmButton, Empty, ErrorText, type PaneProps, Picture, Time } from "../widgets.tsx";
import { Plot } from "./plot.tsx";

type Unit = Overview["units"][number];

export const OWNER: typeof OWNER_PRINCIPAL = "the owner";
const CAMERA_INTERVAL_MS = 700;
const JOG_FEED_MM_PER_MIN = 600;

export function isOwnersToMove({ holder, state }: Unit): boolean {
  return holder === OWNER && (state === "armed" || state === "running");
}

export function describeUnit({ emulated, device, port, unverified }: Unit): string {
  return `${emulated ? "emulated" : "REAL"} ${device} on ${port}${unverified ? ", not verified" : ""}`;
}

/** A G-code machine's travel is known only once its firmware has been asked. */
function rangesOf({ isArm, ranges, reading }: Unit): [name: string, range: Range][] {
  if (isArm) return Object.entries(ranges);
  const travel = (reading?.machine as MachineStatus | undefined)?.travel;
  return (["x", "y", "z"] as const).map((axis) => {
    const [lower, upper] = travel?.[axis] ?? [-1, 1];
    return [axis, [lower / 1000, upper / 1000]];
  });
}

function Camera({ unit, name }: { unit: string; name: string }): VNode {
  const { value, error } = useLoaded(() => ask("camera", { unit, name }), [], CAMERA_INTERVAL_MS);
  return value && !error ? (
    <Picture jpeg={value} alt={`The camera ${name} of ${unit}`} />
  ) : (
    <ErrorText>{error}</ErrorText>
  );
}

function UnitCard({ unit, go }: { unit: Unit; go: PaneProps["go"] }): VNode {
  const { name, state, holder, channel, reading, isArm, run, events } = unit;
  const { attempt, error, busy } = useAttempt();
  const [step, setStep] = useState(5);
  const [scale, symbol] = isArm ? [180 / Math.PI, "°"] : [1000, " mm"];
  const own = isOwnersToMove(unit);
  // A click while it moves is dropped, so that no motion comes after the clicking has ended.
  const act = (work: () => Promise<unknown>): void => void (busy || attempt(work));
  const order = (command: object): Promise<unknown> => callTool("send_command", { channel, command });
  const send = (command: object): void => act(() => order(command));
  const jogAxis = async (axis: string, by: number): Promise<void> => {
    await order({ gcode: "G21" }).then(() => order({ gcode: "G91" }));
    // The next program may take absolute coordinates for granted.
    await order({ gcode: `G1 ${axis}${by} F${JOG_FEED_MM_PER_MIN}` }).finally(() => order({ gcode: "G90" }));
  };
  const jog = (joint: string, by: number): void =>
    isArm
      ? send({ joints: { [joint]: (reading?.joints[joint] ?? Number.NaN) + by / scale } })
      : act(() => jogAxis(joint, by));
  const temperatures = (reading?.temperatures ?? {}) as Record<string, number>;

  return (
    <section class="card unit" aria-label={name}>
      <div class="row">
        <h2>{name}</h2>
        <Badge>{state}</Badge>
        <span class="muted grow">
          {describeUnit(unit)}
          {holder && ` · held by ${holder}`}
        </span>
      </div>
      <div class="row">
        {!own && (!holder || holder === OWNER) && (
          <button type="button" class="primary" onClick={() => attempt(() => ask("takeControl", { unit: name }))}>
            Arm, to jog it
          </button>
        )}
        {own && (
          <>
            <label class="inline">
              Step
              <select value={step} onChange={(event) => setStep(+event.currentTarget.value)}>
                {[1, 5, 15].map((size) => (
                  <option key={size} value={size}>
                    {size + symbol}
                  </option>
                ))}
              </select>
            </label>
            <button type="button" onClick={() => send({ home: true })}>
              Home
            </button>
            {isArm && (
              <ConfirmButton
                label="Park"
                question="Fold it, and turn its torque off?"
                act={() => send({ relax: true })}
              />
            )}
          </>
        )}
        {holder && (
          <ConfirmButton
            label="Close channel"
            question={`Stop it, and take it from ${holder}?`}
            act={() => attempt(() => ask("closeChannel", { unit: name }))}
          />
        )}
        {unit.hasTwin && (
          <button type="button" onClick={() => go({ pane: "live", subject: `unit:${name}` })}>
            Show twin
          </button>
        )}
        {run?.status === "running" && <progress aria-label="Progress of its program" value={run.progress} />}
      </div>
      <div class="columns">
        <div class="joints">
          {rangesOf(unit).map(([joint, range]) => {
            const value = reading?.joints[joint];
            return (
              <div key={joint} class="joint">
                <span>{joint}</span>
                <Plot name={joint} value={value} range={range} />
                <span class="number" data-joint={joint}>
                  {typeof value === "number" ? (+(scale * value).toFixed(1) + 0).toFixed(1) + symbol : "–"}
                </span>
                <span class="number muted wide">{joint in temperatures && `${temperatures[joint]} °C`}</span>
                {[-step, step].map((by) => (
                  <button
                    key={Math.sign(by)}
                    type="button"
                    disabled={!own}
                    aria-label={`Jog ${joint} ${by < 0 ? "down" : "up"}`}
                    onClick={() => jog(joint, by)}
                  >
                    {by < 0 ? "−" : "+"}
                  </button>
                ))}
              </div>
            );
          })}
        </div>
        {unit.cameras.map((camera) => (
          <Camera key={camera} unit={name} name={camera} />
        ))}
      </div>
      <ErrorText>{error ?? (reading?.faults as string[] | undefined)?.join(" ")}</ErrorText>
      <ul class="events">
        {events.toReversed().map(({ cursor, at, type, message, status, error: cause }) => (
          <li key={cursor}>
            <Time at={at} /> <Badge>{type}</Badge> {String(message ?? (cause as Error | undefined)?.message ?? status)}
          </li>
        ))}
      </ul>
    </section>
  );
}

export function Units({ overview: { units }, go }: PaneProps): VNode {
  if (!units.length)
    return (
      <Empty title="No units yet">
        Add a machine with <code>armature unit add</code>, or try one with <code>armature emulate so101 --as demo</code>
        .
      </Empty>
    );
  return (
    <div class="stack">
      {units.map((unit) => (
        <UnitCard key={unit.version} unit={unit} go={go} />
      ))}
    </div>
  );
}

import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { Vec3 } from "../../../../robot/geometry/vector.ts";
import { ask, callTool } from "../connection.ts";
import { useAttempt, useLoaded } from "../hooks.ts";
import { Viewport } from "../viewer/viewport.tsx";
import { useWatch } from "../viewer/watch.ts";
import { Empty, ErrorText, type PaneProps } from "../widgets.tsx";
import { isOwnersToMove, OWNER } from "./units.tsx";

type Reach = (target: Vec3, robotId: string) => Promise<unknown>;

/** A real arm moves only when Move is clicked, never when the target is dropped. */
function LiveViewport({
  subject,
  label,
  reach,
  note,
}: {
  subject: string;
  label: string;
  reach?: Reach;
  note?: string;
}): VNode {
  const { error: watchError, ...watched } = useWatch(subject);
  const [chosen, choose] = useState<Vec3>();
  const { attempt, error, busy } = useAttempt();
  const tool = watched.viewerFrame?.tools[0];
  const target = reach && (chosen ?? tool?.position);
  const go = (to: Vec3): void =>
    void attempt(async () => reach?.(to, tool?.robotId ?? "").then(() => choose(undefined)));
  const onTarget = (to: Vec3, dropped: boolean): void => {
    choose(to);
    if (dropped && subject.startsWith("world:")) go(to);
  };
  const submit = (event: Event): void => {
    event.preventDefault();
    if (target && !busy) go(target);
  };
  return (
    <>
      <Viewport label={label} {...watched} target={target} onTarget={onTarget} />
      <ErrorText>{watchError ?? error}</ErrorText>
      {note && <p class="muted">{note}</p>}
      {target && (
        <form class="row" onSubmit={submit}>
          <span class="muted wide">Drag the target, or give it in metres:</span>
          {["X", "Y", "Z"].map((axis, at) => (
            <label key={axis} class="inline">
              {axis}
              <input
                type="number"
                step="any"
                required
                value={+target[at].toFixed(3)}
                onFocus={() => choose(target)}
                onInput={({ currentTarget: { valueAsNumber } }) =>
                  Number.isNaN(valueAsNumber) || choose(target.with(at, valueAsNumber) as Vec3)
                }
              />
            </label>
          ))}
          <button type="submit" class="primary">
            Move
          </button>
        </form>
      )}
    </>
  );
}

export function Live({ overview: { worlds, units }, view, go }: PaneProps): VNode {
  const { value: names = [] } = useLoaded(() => ask("worldNames", {}), []);
  const { attempt, error } = useAttempt();
  const groups = {
    "Real units": units.filter(({ hasTwin }) => hasTwin).map(({ name }) => [`unit:${name}`, name]),
    "Running worlds": worlds
      .filter(({ status }) => status !== "lost")
      .map(({ embodimentId, world, principal }) => [
        `world:${embodimentId}`,
        `${world} · ${principal} · ${embodimentId.slice(-4)}`,
      ]),
    "As they start": names.map((name) => [`preview:${name}`, name]),
  };
  const all = Object.values(groups).flat();
  const fallback = groups["Running worlds"].at(-1) ?? all[0];
  const [subject, label] = all.find(([id]) => id === view.subject) ?? fallback ?? [];
  if (!subject) return <Empty title="Loading" />;
  const [kind, id] = [subject.split(":")[0], subject.slice(subject.indexOf(":") + 1)];
  const show = (next: string): void => go({ pane: "live", subject: next });
  const unit = kind === "unit" ? units.find(({ name }) => name === id) : undefined;
  const isOwnWorld = worlds.some(({ embodimentId, principal }) => embodimentId === id && principal === OWNER);
  const reaches: Record<string, Reach | undefined> = {
    world: (target, robotId) => ask("reach", { embodimentId: id, robotId, target }),
    // Only for a unit that was chosen by name.
    unit:
      unit && view.subject === subject && isOwnersToMove(unit)
        ? (target) => callTool("send_command", { channel: unit.channel, command: { target } })
        : undefined,
  };
  const launch = async (): Promise<void> =>
    show(`world:${(await callTool<{ embodimentId: string }>("launch", { world: id })).embodimentId}`);
  const notes = unit?.reading?.tool
    ? "This is the twin, at the arm's measured joints. It shows only what it has been told of."
    : "No channel is connected, so the twin is drawn at home, and not as the arm stands.";

  return (
    <div class="fill">
      <div class="row">
        <select aria-label="What to show" value={subject} onChange={(event) => show(event.currentTarget.value)}>
          {Object.entries(groups).map(([group, options]) =>
            options.length ? (
              <optgroup key={group} label={group}>
                {options.map(([value, text]) => (
                  <option key={value} value={value}>
                    {text}
                  </option>
                ))}
              </optgroup>
            ) : null,
          )}
        </select>
        {kind === "preview" && (
          <button type="button" onClick={() => attempt(launch)}>
            Launch
          </button>
        )}
        {isOwnWorld && (
          <button type="button" onClick={() => attempt(() => callTool("close_world", { embodimentId: id }))}>
            Close world
          </button>
        )}
      </div>
      <ErrorText>{error}</ErrorText>
      <LiveViewport key={subject} subject={subject} label={label} reach={reaches[kind]} note={unit && notes} />
    </div>
  );
}

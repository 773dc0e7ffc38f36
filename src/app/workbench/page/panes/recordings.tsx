import type { VNode } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import type { StoredRecording } from "../../../../recording/catalog.ts";
import { ask } from "../connection.ts";
import { useAttempt, useLoaded } from "../hooks.ts";
import { Viewport } from "../viewer/viewport.tsx";
import { Badge, Empty, ErrorText, ListDetail, type PaneProps, Picture, Table, Time } from "../widgets.tsx";

const POLL_INTERVAL_MS = 1000;
const TICK_MS = 33;

const SLIDER_STEPS_PER_S = 20;

type Frame = Awaited<ReturnType<typeof ask<"recordingFrame">>>;

/** Keeps one request in flight and then asks for the latest time, so that dragging does not queue up requests. */
function useFrame(id: string, at: number): { frame?: Frame; error?: string } {
  const [answer, setAnswer] = useState<{ at?: number; frame?: Frame; error?: string }>({});
  const asking = useRef(false);
  useEffect(() => {
    if (asking.current || answer.at === at) return;
    asking.current = true;
    const settle = (outcome: typeof answer): void => {
      asking.current = false;
      setAnswer({ ...outcome, at });
    };
    ask("recordingFrame", { id, at }).then(
      (frame) => settle({ frame }),
      ({ message }) => settle({ error: message }),
    );
  }, [at, answer]);
  return answer;
}

function Player({ id, subject, seconds }: { id: string; subject: string; seconds: number }): VNode {
  const [at, setAt] = useState(0);
  const [playing, setPlaying] = useState(false);
  const { frame, error } = useFrame(id, at);
  const scene = frame?.scene;
  const { value: viewerScene } = useLoaded(
    async () => (scene ? ask("recordingScene", { id, scene }) : undefined),
    [scene],
  );
  useEffect(() => {
    if (!playing) return;
    const began = performance.now() - 1000 * at;
    const timer = setInterval(() => {
      const now = Math.min(seconds, (performance.now() - began) / 1000);
      setAt(now);
      if (now === seconds) setPlaying(false);
    }, TICK_MS);
    return () => clearInterval(timer);
  }, [playing]);
  const seek = (time: number): void => {
    setPlaying(false);
    setAt(Math.min(time, seconds));
  };
  const toggle = (): void => {
    if (at >= seconds) setAt(0);
    setPlaying(!playing);
  };
  // Poses from before the world was rebuilt would be applied to the wrong bodies.
  const fits = frame?.viewerFrame.poses.length === 7 * (viewerScene?.moving.length ?? -1);
  const end = Math.ceil(SLIDER_STEPS_PER_S * seconds) / SLIDER_STEPS_PER_S;
  const position = `${at.toFixed(2)} of ${seconds.toFixed(2)} s`;

  return (
    <>
      <div class="row player">
        <button type="button" class="primary" onClick={toggle}>
          {playing ? "Pause" : "Play"}
        </button>
        <input
          type="range"
          class="grow"
          aria-label="Time"
          aria-valuetext={position}
          max={end}
          step={1 / SLIDER_STEPS_PER_S}
          value={at < seconds ? at : end}
          onInput={({ currentTarget }) => seek(currentTarget.valueAsNumber)}
        />
        <span class="number">{position}</span>
      </div>
      <ErrorText>{error}</ErrorText>
      <div class="screens">
        {scene && (
          <Viewport label={subject} viewerScene={viewerScene} viewerFrame={fits ? frame?.viewerFrame : undefined} />
        )}
        {frame?.jpeg && <Picture jpeg={frame.jpeg} alt={`The camera's picture at ${frame.time.toFixed(2)} s`} />}
      </div>
      <div class="screens">
        <Table label="Commands so far" headings={["Time", "Command"]}>
          {frame?.commands.toReversed().map(({ time, name, text, warning }, index) => (
            <tr key={`${time} ${index}`}>
              <td>
                <button type="button" aria-label={`Go to ${time.toFixed(2)} s`} onClick={() => seek(time)}>
                  {time.toFixed(2)}
                </button>
              </td>
              <td>
                <span class={warning ? "badge warn" : "badge"}>{name}</span> <code>{text === "{}" ? "" : text}</code>
              </td>
            </tr>
          ))}
        </Table>
        <Table label="Joints" headings={["Joint", "Position"]}>
          {Object.entries(frame?.joints ?? {}).map(([name, value]) => (
            <tr key={name}>
              <td>{name}</td>
              <td class="number">{(+value.toFixed(3) + 0).toFixed(3)}</td>
            </tr>
          ))}
        </Table>
      </div>
    </>
  );
}

function Chosen({ recordingId: id, subject, kind, status, seconds = 0, note, file }: StoredRecording): VNode {
  const { attempt, busy, error } = useAttempt();
  return (
    <div class="stack">
      <div class="row">
        <h2>{subject}</h2>
        <Badge>{kind === "sim" ? "simulated" : "real"}</Badge>
        {status !== "done" && <Badge>{status}</Badge>}
        <code class="muted" title={file}>
          {id}
        </code>
        {status === "recording" && (
          <button type="button" disabled={busy} onClick={() => attempt(() => ask("stopRecording", { id }))}>
            End recording
          </button>
        )}
      </div>
      <ErrorText>{error}</ErrorText>
      {note && <p class="muted">{note}</p>}
      {status === "done" && <Player id={id} subject={subject} seconds={seconds} />}
      {(status === "recording" || status === "finishing") && <p>It can be played once it is done.</p>}
    </div>
  );
}

export function Recordings({ view, go }: PaneProps): VNode {
  const { value: all = [] } = useLoaded(() => ask("recordings", {}), [], POLL_INTERVAL_MS);
  const chosen = all.find(({ recordingId }) => recordingId === view.subject) ?? all[0];
  const choose = (subject: string): void => go({ pane: "recordings", subject });
  // Pin the selection, so that a newer recording does not replace the one that is playing.
  useEffect(() => chosen && choose(chosen.recordingId), [chosen?.recordingId]);
  if (!chosen)
    return (
      <Empty title="No recordings yet">
        An agent makes one with <code>start_recording</code>, or with <code>record: true</code> on a launch or a
        program.
      </Empty>
    );
  const items = all.map(({ recordingId, subject, principal, status, seconds, startedAt }) => ({
    id: recordingId,
    title: `${seconds === undefined ? status : `${seconds.toFixed(1)} s`} · ${subject}`,
    detail: (
      <>
        {principal} · <Time at={startedAt} />
      </>
    ),
  }));
  return (
    <ListDetail label="Recordings" items={items} chosen={chosen.recordingId} choose={choose}>
      <Chosen key={chosen.recordingId} {...chosen} />
    </ListDetail>
  );
}

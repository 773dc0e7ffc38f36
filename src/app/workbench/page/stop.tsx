import type { VNode } from "preact";
import { useEffect } from "preact/hooks";
import { ask, type Overview } from "./connection.ts";
import { useAttempt } from "./hooks.ts";

const STOP_ADVICE = "To stop the machines, run `armature stop` or cut their power.";

/** Always in view, with the state of the connection. */
export function StopBar({ overview, lost, refused }: { overview?: Overview; lost: boolean; refused: boolean }): VNode {
  const { attempt, error } = useAttempt();
  const stop = (): Promise<void> =>
    attempt(async () => {
      const { problems } = await ask("stop", {}).catch(({ message }) => ({
        problems: [`Nothing was stopped. ${message} ${STOP_ADVICE}`],
      }));
      if (problems.length) throw new Error(problems.join(" "));
    });
  useEffect(() => {
    const onKey = ({ key, repeat }: KeyboardEvent): void => void (key === "Escape" && !repeat && stop());
    addEventListener("keydown", onKey, { capture: true });
    return () => removeEventListener("keydown", onKey, { capture: true });
  }, []);
  const live = overview?.units.filter(({ state }) => state === "armed" || state === "running").length;
  const status = lost || !overview ? "Not connected" : live ? `${live} armed` : "Nothing armed";

  return (
    <header>
      <div class="bar">
        <img src="/icon.svg" alt="" width="28" height="28" />
        <strong class="brand">Armature</strong>
        <span class="muted project grow">{overview?.project}</span>
        <span role="status" class={`status ${lost || !overview ? "bad" : live ? "warn" : "good"}`}>
          {status}
        </span>
        <button type="button" class="stop" aria-keyshortcuts="Escape" onClick={stop}>
          Stop <kbd>Esc</kbd>
        </button>
      </div>
      {lost && (
        <p class="banner bad" role="alert">
          <span>
            <strong>The connection to the host is lost.</strong> What you see is old, and Stop will not reach it. To
            stop the machines, run <code>armature stop</code>.
            {refused && " The host has restarted: run armature open again."}
          </span>
        </p>
      )}
      {error && (
        <p class="banner bad" role="alert">
          {error}
        </p>
      )}
      {overview?.latched && !lost && (
        <div class="banner warn">
          <span class="grow" role="alert">
            <strong>Stopped.</strong> No real unit can be armed until you resume.
          </span>
          <button type="button" onClick={() => attempt(() => ask("resume", { stop: overview.stop }))}>
            Resume
          </button>
        </div>
      )}
    </header>
  );
}

import { render, type VNode } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import type { View } from "../pages.ts";
import { ask, connect, type Suggestion } from "./connection.ts";
import { useLoaded } from "./hooks.ts";
import { Access } from "./panes/access.tsx";
import { Agents } from "./panes/agents.tsx";
import { Chat } from "./panes/chat.tsx";
import { Files, hasUnsavedWork } from "./panes/files.tsx";
import { Journal } from "./panes/journal.tsx";
import { Live } from "./panes/live.tsx";
import { Recordings } from "./panes/recordings.tsx";
import { Trials } from "./panes/trials.tsx";
import { Units } from "./panes/units.tsx";
import { StopBar } from "./stop.tsx";
import { Empty, type PaneProps } from "./widgets.tsx";

const POLL_INTERVAL_MS = 150;
const SILENCE_TIMEOUT_MS = 2000;

const PANES: Partial<Record<View["pane"], [title: string, pane: (props: PaneProps) => VNode]>> = {
  live: ["Live", Live],
  units: ["Units", Units],
  agents: ["Agents", Agents],
  access: ["Access", Access],
  journal: ["Journal", Journal],
  trials: ["Trials", Trials],
  recordings: ["Recordings", Recordings],
  chat: ["Chat", Chat],
  files: ["Files", Files],
};

/** An agent's request to show something must not change what a click or a key is about to do. */
function isBusy({ pane, subject }: View): boolean {
  const typing = document.activeElement?.matches("input, textarea, select, [contenteditable]");
  return pane === "units" || pane === "access" || !!subject?.startsWith("unit:") || !!typing || hasUnsavedWork();
}

function Workbench(): VNode {
  const [view, go] = useState<View>({ pane: "live" });
  const [refused, setRefused] = useState(false);
  const [offer, setOffer] = useState<Suggestion>();
  const [silent, setSilent] = useState(false);
  const showing = useRef(view);
  showing.current = view;

  useEffect(() => {
    const onSuggestion = (suggestion: Suggestion): void =>
      isBusy(showing.current) ? setOffer(suggestion) : go(suggestion.view);
    void connect(onSuggestion, () => setRefused(true));
    // A new link, pasted into this tab.
    addEventListener("hashchange", () => location.reload());
  }, []);

  // A host that has frozen keeps its socket open.
  const load = (): ReturnType<typeof ask<"overview">> => {
    const timer = setTimeout(setSilent, SILENCE_TIMEOUT_MS, true);
    return ask("overview", { view, busy: isBusy(view) }).finally(() => [clearTimeout(timer), setSilent(false)]);
  };
  const { value: overview, error } = useLoaded(load, [view], POLL_INTERVAL_MS);
  const lost = !!overview && (silent || !!error);
  const [title, Pane] = PANES[view.pane] ?? ["Live", Live];
  const unanswered = overview?.agents.filter(({ last }) => last?.sender === "agent").length;
  const counts: Partial<Record<string, number>> = { access: overview?.requests.length, agents: unanswered };
  document.title = `${lost ? "Not connected" : overview?.latched ? "Stopped" : title} · Armature`;

  return (
    <>
      <StopBar overview={overview} lost={lost} refused={refused} />
      {overview && (
        <nav aria-label="Panes">
          {Object.entries(PANES).map(([pane, [name]]) => (
            <button
              key={pane}
              type="button"
              aria-current={pane === view.pane && "page"}
              onClick={() => go({ pane: pane as View["pane"] })}
            >
              {name}
              {!!counts[pane] && <span class="count">{counts[pane]}</span>}
            </button>
          ))}
        </nav>
      )}
      <main class={lost ? "stale" : undefined} inert={lost}>
        <h1 class="unseen">{title}</h1>
        {overview && <Pane overview={overview} view={view} go={go} />}
        {!overview && refused && (
          <Empty title="This page is the owner's">
            Run <code>armature open</code> for a link. Each works once.
          </Empty>
        )}
      </main>
      <aside class="offer" aria-live="polite" aria-label="From agents">
        {offer && (
          <div class="card row">
            <span class="grow">
              <bdi>{offer.by}</bdi> wants to show you <code>{offer.view.subject}</code>
            </span>
            <button type="button" class="primary" onClick={() => [go(offer.view), setOffer(undefined)]}>
              Show
            </button>
            <button type="button" onClick={() => setOffer(undefined)}>
              Dismiss
            </button>
          </div>
        )}
      </aside>
    </>
  );
}

render(<Workbench />, document.body);

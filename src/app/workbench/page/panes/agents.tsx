import type { VNode } from "preact";
import { ask, type Overview } from "../connection.ts";
import { useLoaded } from "../hooks.ts";
import { Empty, ListDetail, MessageLog, type PaneProps, Picture, Time } from "../widgets.tsx";

function Agent({ name: principal, sawAt, last }: Overview["agents"][number]): VNode {
  const { value: picture } = useLoaded(() => ask("picture", { principal }), [sawAt]);
  const { value: messages = [] } = useLoaded(() => ask("conversation", { principal }), [last?.id]);
  const lines = messages.map((message) => ({
    ...message,
    own: message.from === "owner",
    from: message.from === "owner" ? "You" : principal,
  }));
  return (
    <div class="columns">
      <section class="stack">
        <h2>Conversation</h2>
        <MessageLog
          label={`Conversation with ${principal}`}
          lines={lines}
          send={(text) => ask("say", { principal, text })}
        />
      </section>
      <section class="stack">
        <h2>What it last saw</h2>
        {picture ? (
          <figure>
            <Picture jpeg={picture.jpeg} alt={`The last picture that ${principal} was given`} />
            <figcaption>
              {[picture.tool, picture.camera].filter(Boolean).join(" · ")} · <Time at={picture.at} />
            </figcaption>
          </figure>
        ) : (
          <p class="muted">It has asked for no picture since the host started.</p>
        )}
      </section>
    </div>
  );
}

export function Agents({ overview: { agents }, view, go }: PaneProps): VNode {
  const agent = agents.find(({ name }) => name === view.subject) ?? agents[0];
  if (!agent) return <Empty title="No agents yet">Add a principal under Access.</Empty>;
  const items = agents.map(({ name, last }) => ({
    id: name,
    title: name,
    detail: last?.sender === "agent" && "Waits for your answer",
  }));
  return (
    <ListDetail label="Agents" items={items} chosen={agent.name} choose={(subject) => go({ pane: "agents", subject })}>
      <Agent key={agent.name} {...agent} />
    </ListDetail>
  );
}

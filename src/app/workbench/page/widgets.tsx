import type { ComponentChildren, VNode } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { View } from "../pages.ts";
import type { Overview } from "./connection.ts";
import { useAttempt } from "./hooks.ts";

export interface PaneProps {
  overview: Overview;
  view: View;
  go(view: View): void;
}

export function ErrorText({ children }: { children?: string }): VNode | null {
  return children ? (
    <p class="problem" role="alert">
      {children}
    </p>
  ) : null;
}

export function Empty({ title, children }: { title: string; children?: ComponentChildren }): VNode {
  return (
    <div class="empty">
      <h2>{title}</h2>
      <p>{children}</p>
    </div>
  );
}

const TONES: Record<string, string> = {
  armed: "warn",
  running: "busy",
  done: "good",
  disconnected: "bad",
  failed: "bad",
  fault: "bad",
  refused: "warn",
  stopped: "warn",
  stop: "warn",
  owner: "busy",
};

export function Badge({ children }: { children: string }): VNode {
  return <span class={`badge ${TONES[children] ?? ""}`}>{children}</span>;
}

export function Time({ at }: { at: string | number }): VNode {
  const date = new Date(at);
  const isToday = date.toDateString() === new Date().toDateString();
  return <time dateTime={date.toISOString()}>{isToday ? date.toLocaleTimeString() : date.toLocaleString()}</time>;
}

export function Picture({ jpeg, alt }: { jpeg: string; alt: string }): VNode {
  return <img class="picture" src={`data:image/jpeg;base64,${jpeg}`} alt={alt} />;
}

/** Asks for confirmation inline, since a dialog would block the Stop button. */
export function ConfirmButton({ label, question, act }: { label: string; question: string; act(): void }): VNode {
  const [asking, setAsking] = useState(false);
  return (
    <span class="row">
      {asking && <span role="alert">{question}</span>}
      <button key="ask" type="button" onClick={() => setAsking(!asking)}>
        {asking ? "Cancel" : label}
      </button>
      {asking && (
        <button type="button" class="danger" onClick={() => [setAsking(false), act()]}>
          {label}
        </button>
      )}
    </span>
  );
}

/** A list to choose from, beside what was chosen. */
export function ListDetail(props: {
  label: string;
  above?: ComponentChildren;
  items: { id: string; title: string; detail?: ComponentChildren }[];
  chosen: string | undefined;
  choose(id: string): void;
  children: ComponentChildren;
}): VNode {
  return (
    <div class="split">
      <section class="choices" aria-label={props.label}>
        {props.above}
        <ul>
          {props.items.map(({ id, title, detail }) => (
            <li key={id}>
              <button type="button" aria-current={id === props.chosen} onClick={() => props.choose(id)}>
                <strong>{title}</strong>
                {detail && <small>{detail}</small>}
              </button>
            </li>
          ))}
        </ul>
      </section>
      <div class="chosen">{props.children}</div>
    </div>
  );
}

export function Table({
  label,
  headings,
  children,
}: {
  label: string;
  headings: string[];
  children: ComponentChildren;
}): VNode {
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, so the keyboard must reach it
    <section class="table" aria-label={label} tabIndex={0}>
      <table>
        <thead>
          <tr>
            {headings.map((heading) => (
              <th key={heading}>{heading}</th>
            ))}
          </tr>
        </thead>
        <tbody>{children}</tbody>
      </table>
    </section>
  );
}

export function MessageLog(props: {
  label: string;
  lines: { id: number; from: string; own: boolean; at: string | number; text: string }[];
  send?(text: string): Promise<unknown>;
}): VNode {
  const [text, setText] = useState("");
  const { attempt, error, busy } = useAttempt();
  const log = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => log.current?.scrollTo(0, log.current.scrollHeight), [props.lines.at(-1)?.id]);
  const submit = (event: Event): void => {
    event.preventDefault();
    if (text.trim() && !busy) void attempt(async () => props.send?.(text).then(() => setText("")));
  };
  return (
    <div class="card talk">
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, so the keyboard must reach it */}
      <div ref={log} role="log" aria-label={props.label} tabIndex={0}>
        {!props.lines.length && <p class="muted">Nothing has been said.</p>}
        {props.lines.map(({ id, from, own, at, text }) => (
          <div key={id} class={own ? "line own" : "line"}>
            <small>
              <bdi>{from}</bdi> · <Time at={at} />
            </small>
            <p>{text}</p>
          </div>
        ))}
      </div>
      <ErrorText>{error}</ErrorText>
      {props.send && (
        <form class="row" onSubmit={submit}>
          <input
            aria-label="Message"
            placeholder="Message"
            class="grow"
            value={text}
            onInput={(event) => setText(event.currentTarget.value)}
          />
          <button type="submit" class="primary">
            Send
          </button>
        </form>
      )}
    </div>
  );
}

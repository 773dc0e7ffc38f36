import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { JournalRecord } from "../../../../platform/access/journal.ts";
import { ask } from "../connection.ts";
import { useLoaded } from "../hooks.ts";
import { Badge, ErrorText, type PaneProps, Table, Time } from "../widgets.tsx";
import { OWNER } from "./units.tsx";

const POLL_INTERVAL_MS = 1000;
const TYPES = ["call", "send", "summary", "failed", "refused", "stopped", "fault", "owner"];

function Row({ record }: { record: JournalRecord }): VNode {
  const { seq, at, type, principal, tool, action, ...details } = record;
  return (
    <tr>
      <td class="number muted">{seq}</td>
      <td>
        <Time at={at} />
      </td>
      <td>
        <Badge>{type}</Badge>
      </td>
      <td>{principal ?? (type === "owner" ? OWNER : "")}</td>
      <td>
        <strong>{String(tool ?? action ?? details.unit ?? "")}</strong>
      </td>
      <td class="details">
        <details>
          <summary>{String(details.message ?? JSON.stringify(details.arguments ?? details))}</summary>
          <pre>{JSON.stringify(details, null, 2)}</pre>
        </details>
      </td>
    </tr>
  );
}

export function Journal({ overview: { agents } }: PaneProps): VNode {
  const [filter, setFilter] = useState({ type: "", principal: "", text: "" });
  const [pages, setPages] = useState<number[]>([]);
  const before = pages.at(-1);
  const { value, error } = useLoaded(
    () => ask("journal", { ...filter, before }),
    [filter, before],
    before ? undefined : POLL_INTERVAL_MS,
  );
  const older = value?.before;
  const change = (field: keyof typeof filter) => (event: { currentTarget: { value: string } }) => {
    setFilter({ ...filter, [field]: event.currentTarget.value });
    setPages([]);
  };
  const choice = (label: string, field: "type" | "principal", options: string[]): VNode => (
    <label class="inline">
      {label}
      <select value={filter[field]} onChange={change(field)}>
        <option value="">All</option>
        {options.map((option) => (
          <option key={option}>{option}</option>
        ))}
      </select>
    </label>
  );
  return (
    <div class="fill journal">
      <div class="row">
        {choice("Type", "type", TYPES)}
        {choice("Principal", "principal", [...agents.map(({ name }) => name), OWNER])}
        <input
          type="search"
          aria-label="Text to find"
          placeholder="Text to find"
          class="grow"
          value={filter.text}
          onInput={change("text")}
        />
        <button type="button" disabled={!before} onClick={() => setPages(pages.slice(0, -1))}>
          Newer
        </button>
        <button type="button" disabled={!older} onClick={() => older && setPages([...pages, older])}>
          Older
        </button>
      </div>
      <ErrorText>{error}</ErrorText>
      <Table label="Records" headings={["No.", "Time", "Type", "Who", "What", "Details"]}>
        {value?.records.map((record) => (
          <Row key={record.seq} record={record} />
        ))}
      </Table>
      {value?.records.length === 0 && (
        <p class="muted">{older ? "None in this part of the journal. Try Older." : "No record matches."}</p>
      )}
    </div>
  );
}

import type { VNode } from "preact";
import type { Score } from "../../../../programs/trials/tally.ts";
import { ask } from "../connection.ts";
import { useLoaded } from "../hooks.ts";
import { Badge, Empty, ErrorText, ListDetail, type PaneProps, Picture, Table, Time } from "../widgets.tsx";

const POLL_INTERVAL_MS = 1000;
const percent = (share: number): string => `${+(100 * share).toFixed(1)}%`;
const figure = (value: number): string => String(+value.toPrecision(4));

function intervalText({ interval }: Score): string {
  return interval ? interval.map(percent).join(" to ") : "none, since all start alike";
}

function Report({ id, principal, running }: { id: string; principal: string; running: boolean }): VNode {
  const { value: report, error } = useLoaded(
    () => ask("report", { id, principal }),
    [running],
    running ? POLL_INTERVAL_MS : undefined,
  );
  if (!report) return <ErrorText>{error}</ErrorText>;
  const { world, status, rate, successes, completed, trials, sweep, metrics, causes } = report;
  return (
    <div class="stack">
      <div class="row">
        <h2>{world}</h2>
        <Badge>{status}</Badge>
        <code class="muted">{id}</code>
      </div>
      <div class="card stack">
        <strong class="headline">{percent(rate)}</strong>
        <meter aria-label="Success rate" value={rate} />
        <p>
          {successes} of {completed} succeeded{completed < trials && `, of ${trials} asked for`}. 95% interval:{" "}
          {intervalText(report)}.
        </p>
      </div>
      <ErrorText>{report.error?.message}</ErrorText>
      {sweep && (
        <Table label="Sweep" headings={["Params", "Succeeded", "95% interval"]}>
          {sweep.map((score) => (
            <tr key={JSON.stringify(score.params)}>
              <td>
                <code>{JSON.stringify(score.params)}</code>
              </td>
              <td>
                {score.successes} of {score.trials}
              </td>
              <td>{intervalText(score)}</td>
            </tr>
          ))}
        </Table>
      )}
      {Object.keys(metrics).length > 0 && (
        <Table label="Metrics" headings={["Metric", "Mean", "Deviation", "Least", "Most"]}>
          {Object.entries(metrics).map(([name, spread]) => (
            <tr key={name}>
              <td>{name}</td>
              {(["mean", "std", "min", "max"] as const).map((part) => (
                <td key={part}>{figure(spread[part])}</td>
              ))}
            </tr>
          ))}
        </Table>
      )}
      <div class="gallery">
        {causes.map(({ index, count, reason, jpeg }) => (
          <figure key={index}>
            {jpeg && <Picture jpeg={jpeg} alt={`The end of trial ${index}`} />}
            <figcaption>
              <strong>{count} ×</strong> {reason} First in trial {index}.
            </figcaption>
          </figure>
        ))}
      </div>
    </div>
  );
}

export function Trials({ view, go }: PaneProps): VNode {
  const { value: runs = [] } = useLoaded(() => ask("trials", {}), [], POLL_INTERVAL_MS);
  const run = runs.find(({ id }) => id === view.subject) ?? runs[0];
  if (!run)
    return (
      <Empty title="No trials yet">
        Each run of <code>sim_trials</code> leaves its report here.
      </Empty>
    );
  const items = runs.map(({ id, world, principal, status, rate, trials, savedAt }) => ({
    id,
    title: `${status === "done" ? percent(rate) : status} · ${world}`,
    detail: (
      <>
        {trials} by {principal} · <Time at={savedAt} />
      </>
    ),
  }));
  return (
    <ListDetail label="Runs" items={items} chosen={run.id} choose={(subject) => go({ pane: "trials", subject })}>
      <Report key={run.id} id={run.id} principal={run.principal} running={run.status === "running"} />
    </ListDetail>
  );
}

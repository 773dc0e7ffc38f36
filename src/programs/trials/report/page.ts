import type { Range } from "../../../platform/schemas.ts";
import { clamp } from "../../../robot/geometry/vector.ts";
import type { TrialsArguments } from "../arguments.ts";
import type { DrawnEffect } from "../drawn-tally.ts";
import type { TrialsSummary } from "../run.ts";
import { type Spread, wilson } from "../statistics.ts";
import type { Cause, Score } from "../tally.ts";
import type { Row } from "./csv.ts";
import { html, Markup } from "./markup.ts";
import { histogram, percent, rateBar, ratePlot, short, startMap, successPlot } from "./plots.ts";

const BINS = 24;
const MAX_DRAWN_BINS = 10;
const MAX_RATE_POINTS = 200;
const MAX_MAP_POINTS = 3000;

const STYLE = new Markup(`
:root { color-scheme: light dark; --good: #2a7ab9; --bad: #d9480f; --faint: #8884; --soft: light-dark(#555, #aaa); }
body { font: 16px/1.5 system-ui, sans-serif; max-width: 60rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere; }
h1 { font-size: 1.3rem; margin: 0; } h2 { font-size: 1.1rem; margin-top: 2.2rem; }
.rate { font-size: 3rem; font-weight: 650; line-height: 1.2; margin: 0.5rem 0 0; }
.soft, text { color: var(--soft); fill: var(--soft); } text { font-size: 12px; }
.cards { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(100%, 24rem), 1fr)); gap: 1.5rem; }
.cards.small { grid-template-columns: repeat(auto-fill, minmax(min(100%, 18rem), 1fr)); } .small text { font-size: 15px; }
figure { margin: 0; } figcaption { font-size: 0.9rem; } img, svg { width: 100%; display: block; } img { border-radius: 6px; margin-bottom: 0.4rem; }
table { border-collapse: collapse; width: 100%; margin-bottom: 1.5rem; font-variant-numeric: tabular-nums; }
th, td { text-align: left; padding: 0.3rem 0.8rem 0.3rem 0; border-bottom: 1px solid var(--faint); }
pre { white-space: pre-wrap; padding: 1rem; border: 1px solid var(--faint); border-radius: 6px; font-size: 0.85rem; }
.grid { stroke: var(--faint); } .good { fill: var(--good); } .bad { fill: var(--bad); } .dot { opacity: 0.55; }
.band { fill: var(--good); opacity: 0.2; } .line { fill: none; stroke: var(--good); stroke-width: 2; } .bar { max-width: 14rem; min-width: 4rem; }
b.good { color: var(--good); } b.bad { color: var(--bad); }
`);

/** By name. Each bin is [successes, failures]. */
type Binned = Map<string, { range: Range; bins: number[][] }>;

/** For those of the values that vary. */
function emptyBins(values: [string, { min: number; max: number }][], length: number): Binned {
  const varied = values.filter(
    ([, { min, max }]) => max - min > 1e-9 * Math.max(-min, max) && Number.isFinite(max - min),
  );
  return new Map(
    varied.map(([name, { min, max }]) => [name, { range: [min, max], bins: Array.from({ length }, () => [0, 0]) }]),
  );
}

function count(binned: Binned, values: [string, number][], failed: boolean): void {
  for (const [name, value] of values) {
    const plotted = binned.get(name);
    if (!plotted) continue;
    const [[low, high], bins] = [plotted.range, plotted.bins];
    bins[clamp(Math.floor((bins.length * (value - low)) / (high - low)), 0, bins.length - 1)][+failed]++;
  }
}

/** The plots, from one pass over the trials. */
function plotsOf(summary: TrialsSummary, rows: Iterable<Row>): Record<"overall" | "drawn" | "metrics", Markup[]> {
  const histograms = emptyBins(Object.entries(summary.metrics), BINS);
  const gapOf = ([, { min, max, meanOfSuccesses, meanOfFailures }]: [string, DrawnEffect]): number =>
    Math.abs((meanOfSuccesses ?? Number.NaN) - (meanOfFailures ?? Number.NaN)) / (max - min) || 0;
  const byDrawn = emptyBins(
    Object.entries(summary.drawn).sort((a, b) => gapOf(b) - gapOf(a)),
    Math.min(MAX_DRAWN_BINS, Math.ceil(Math.sqrt(summary.distinctStarts / 2))),
  );
  const rates: Parameters<typeof ratePlot>[0] = [];
  const starts: Parameters<typeof startMap>[0] = [];
  const every = Math.ceil(summary.completed / MAX_RATE_POINTS);
  let [trials, successes] = [0, 0];
  for (const { reason, metrics, layout = {}, drawn = {} } of rows) {
    const failed = reason !== undefined;
    successes += +!failed;
    if (++trials % every === 0 || trials === summary.completed)
      rates.push({ trials, rate: successes / trials, interval: wilson(successes, trials) });
    if (starts.length < MAX_MAP_POINTS) starts.push(...Object.values(layout).map((at) => ({ at, failed })));
    count(histograms, metrics, failed);
    count(byDrawn, Object.entries(drawn), failed);
  }
  return {
    // A sweep runs its combinations one after another, so a running rate would only show their order.
    overall: [
      ...(summary.sweep ? [] : [ratePlot(rates, !!summary.interval)]),
      ...(starts.length ? [startMap(starts)] : []),
    ],
    drawn: [...byDrawn].map(([name, { range, bins }]) => successPlot(name, range, bins)),
    metrics: [...histograms].map(([name, { range, bins }]) => histogram(name, range, bins)),
  };
}

function intervalText({ interval }: Score): string {
  return interval ? `${percent(interval[0])} to ${percent(interval[1])}` : "none: all trials start the same";
}

function tableOf(headings: string[], rows: (Markup | string | number)[][]): Markup {
  return html`<table><tr>${headings.map((heading) => html`<th>${heading}</th>`)}</tr>${rows.map((cells) => html`<tr>${cells.map((cell) => html`<td>${cell}</td>`)}</tr>`)}</table>`;
}

function causeOf({ reason, count, index, seed, jpeg }: Cause): Markup {
  const picture =
    jpeg &&
    html`<img alt="The end of trial ${index}" src="data:image/jpeg;base64,${Buffer.from(jpeg).toString("base64")}">`;
  return html`<figure>${picture}<figcaption><b class="bad">${count} ×</b> ${reason} <span class="soft">First in trial ${index}, seed ${seed}.</span></figcaption></figure>`;
}

/** One page that needs no other file, and runs no script. */
export function reportOf(
  summary: TrialsSummary,
  rows: Iterable<Row>,
  source: Pick<TrialsArguments, "code" | "policy" | "success">,
): string {
  const { world, status, completed, trials, successes, rate, causes, sweep } = summary;
  const plots = plotsOf(summary, rows);
  const spreads = Object.entries(summary.metrics);
  const spreadRow = ([name, { count, mean, std, min, max }]: [string, Spread]): (string | number)[] => [
    name,
    count,
    ...[mean, std, min, max].map(short),
  ];
  const sweepRows = (sweep ?? []).map((row) => [
    Object.entries(row.params)
      .map(([name, value]) => `${name} = ${JSON.stringify(value)}`)
      .join(", "),
    `${row.successes} of ${row.trials}`,
    intervalText(row),
    rateBar(row.rate, row.interval),
  ]);
  return html`<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>${percent(rate)} in ${world}</title><style>${STYLE}</style></head><body><main>
<h1>Trials in ${world}</h1>
<p class="rate">${percent(rate)}</p>
<p><b class="good">${successes} succeeded</b> and <b class="bad">${completed - successes} failed</b>, from ${summary.distinctStarts} distinct starts. 95% interval: ${intervalText(summary)}.
${status !== "done" && `The run was ${status} after ${completed} of ${trials} trials.`}</p>
<div class="cards">${plots.overall}</div>
${sweep && html`<h2>Sweep</h2>${tableOf(["Params", "Succeeded", "95% interval", "0 to 100%"], sweepRows)}`}
${causes.length > 0 && html`<h2>Failures, by cause</h2><div class="cards">${causes.map(causeOf)}</div>`}
${plots.drawn.length > 0 && html`<h2>Success against each drawn value</h2><p class="soft">The share of trials that succeeded, with its 95% interval. The values whose successes and failures lie furthest apart come first.</p><div class="cards small">${plots.drawn}</div>`}
${spreads.length > 0 && html`<h2>Metrics</h2>${tableOf(["Name", "Trials", "Mean", "Deviation", "Minimum", "Maximum"], spreads.map(spreadRow))}<div class="cards">${plots.metrics}</div>`}
<h2>${source.policy ? "Policy" : "Program"}</h2><pre>${source.code ?? JSON.stringify(source.policy, null, 2)}</pre>
${source.success !== undefined && html`<h2>Success test</h2><pre>${source.success}</pre>`}
<p class="soft">${Math.round(summary.simSeconds)} simulated seconds in ${summary.seconds} s, on ${summary.engine}. ${summary.digest && `Digest ${summary.digest}.`}</p>
</main></body></html>
`.text;
}

import type { Range } from "../../../platform/schemas.ts";
import { wilson } from "../statistics.ts";
import { html, type Markup } from "./markup.ts";

const [WIDTH, HEIGHT] = [440, 240];
const MARGIN = { left: 52, right: 16, top: 12, bottom: 40 };
const [INNER_WIDTH, INNER_HEIGHT] = [WIDTH - MARGIN.left - MARGIN.right, HEIGHT - MARGIN.top - MARGIN.bottom];

type Scale = (value: number) => number;

export function short(value: number): string {
  return String(+value.toPrecision(4));
}

export function percent(share: number): string {
  // Rounding must not make a failure look like none.
  return `${share < 1 && share > 0.999 ? 99.9 : +(100 * share).toFixed(1)}%`;
}

function ticksOf([low, high]: Range, whole: boolean): number[] {
  const rough = Math.max((high - low) / 5, whole ? 1 : 0);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * ([1, 2, 5].find((factor) => factor * power >= rough) ?? 10);
  const first = Math.ceil(low / step - 1e-9);
  return Array.from(
    { length: Math.floor(high / step + 1e-9) - first + 1 },
    (_, index) => +((first + index) * step).toPrecision(12),
  );
}

interface Axis {
  range: Range;
  label?: string;
  whole?: boolean;
  format?(value: number): string;
}

function plot(title: string, across: Axis, up: Axis, draw: (x: Scale, y: Scale) => Markup[]): Markup {
  const share = ({ range: [low, high] }: Axis, value: number): number => (value - low) / (high - low);
  const x: Scale = (value) => +(MARGIN.left + INNER_WIDTH * share(across, value)).toFixed(1);
  const y: Scale = (value) => +(MARGIN.top + INNER_HEIGHT * (1 - share(up, value))).toFixed(1);
  const ticks = ({ range, whole = false }: Axis): number[] => ticksOf(range, whole);
  return html`<figure><figcaption>${title}</figcaption><svg viewBox="0 0 ${WIDTH} ${HEIGHT}" role="img" aria-label="${title}">
    ${ticks(up).map((tick) => html`<path class="grid" d="M${MARGIN.left} ${y(tick)}h${INNER_WIDTH}"/><text x="${MARGIN.left - 6}" y="${y(tick) + 4}" text-anchor="end">${(up.format ?? String)(tick)}</text>`)}
    ${ticks(across).map((tick) => html`<text x="${x(tick)}" y="${HEIGHT - 24}" text-anchor="middle">${tick}</text>`)}
    <text x="${MARGIN.left + INNER_WIDTH / 2}" y="${HEIGHT - 6}" text-anchor="middle">${across.label}</text>
    ${draw(x, y)}</svg></figure>`;
}

export function ratePlot(points: { trials: number; rate: number; interval: Range }[], withInterval: boolean): Markup {
  const across = { range: [0, points.at(-1)?.trials ?? 1] as Range, label: "trials", whole: true };
  return plot(
    `Success rate so far${withInterval ? ", with its 95% interval" : ""}`,
    across,
    { range: [0, 1], format: percent },
    (x, y) => {
      const through = (value: (point: (typeof points)[number]) => number): string[] =>
        points.map((point) => `${x(point.trials)},${y(value(point))}`);
      const band = [...through(({ interval }) => interval[0]), ...through(({ interval }) => interval[1]).reverse()];
      return [
        html`${withInterval && html`<polygon class="band" points="${band.join(" ")}"/>`}<polyline class="line" points="${through(({ rate }) => rate).join(" ")}"/>`,
      ];
    },
  );
}

/** Each bin is [successes, failures]. */
export function histogram(name: string, range: Range, bins: number[][]): Markup {
  const width = (range[1] - range[0]) / bins.length;
  const tallest = Math.max(...bins.map(([good, bad]) => good + bad));
  return plot(name, { range }, { range: [0, tallest], whole: true }, (x, y) =>
    bins.flatMap(([good, bad], index) => {
      const [left, right] = [x(range[0] + index * width), x(range[0] + (index + 1) * width) - 1];
      const bar = (kind: string, from: number, to: number): Markup =>
        html`<path class="${kind}" d="M${left} ${y(from)}V${y(to)}H${right}V${y(from)}z"/>`;
      return [bar("bad", 0, bad), bar("good", bad, bad + good)];
    }),
  );
}

/** The success rate over a drawn value, with its 95% interval. Each bin is [successes, failures]. */
export function successPlot(name: string, range: Range, bins: number[][]): Markup {
  const width = (range[1] - range[0]) / bins.length;
  return plot(name, { range }, { range: [0, 1], format: percent }, (x, y) =>
    bins.flatMap(([good, bad], index) => {
      if (!good && !bad) return [];
      const [left, right] = [x(range[0] + index * width) + 1, x(range[0] + (index + 1) * width) - 1];
      const [low, high] = wilson(good, good + bad);
      return html`<g><title>${good} of ${good + bad} succeeded</title><path class="band" d="M${left} ${y(low)}V${y(high)}H${right}V${y(low)}z"/><path class="line" d="M${left} ${y(good / (good + bad))}H${right}"/></g>`;
    }),
  );
}

/** Where objects started, seen from above, with the same scale on both axes. */
export function startMap(points: { at: number[]; failed: boolean }[]): Markup {
  const spans = [0, 1].map((axis) =>
    points.reduce(([low, high], { at }) => [Math.min(low, at[axis]), Math.max(high, at[axis])], [Infinity, -Infinity]),
  );
  const metresAPixel =
    1.1 * Math.max(1e-5, (spans[0][1] - spans[0][0]) / INNER_WIDTH, (spans[1][1] - spans[1][0]) / INNER_HEIGHT);
  const around = ([low, high]: number[], pixels: number): Range => [
    (low + high - pixels * metresAPixel) / 2,
    (low + high + pixels * metresAPixel) / 2,
  ];
  return plot(
    "Where objects started, from above",
    { range: around(spans[0], INNER_WIDTH), label: "X across and Y up, in metres" },
    { range: around(spans[1], INNER_HEIGHT) },
    (x, y) =>
      points
        .toSorted((a, b) => +a.failed - +b.failed)
        .map(
          ({ at, failed }) =>
            html`<circle class="${failed ? "bad" : "good"} dot" cx="${x(at[0])}" cy="${y(at[1])}" r="1.8"/>`,
        ),
  );
}

/** A rate and its interval on a line from 0 to 1. */
export function rateBar(rate: number, [low, high]: Range = [rate, rate]): Markup {
  const x: Scale = (share) => +(5 + 190 * share).toFixed(1);
  return html`<svg class="bar" viewBox="0 0 200 14" aria-hidden="true"><path class="grid" d="M5 7h190"/><path class="band" d="M${x(low)} 2H${x(high)}v10H${x(low)}z"/><circle class="good" cx="${x(rate)}" cy="7" r="4"/></svg>`;
}

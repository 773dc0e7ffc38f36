import type { VNode } from "preact";
import { useRef } from "preact/hooks";

const WINDOW_MS = 20_000;
const [WIDTH, HEIGHT] = [200, 32];

/** The last twenty seconds of one joint, between its limits. */
export function Plot({
  name,
  value,
  range: [lower, upper],
}: {
  name: string;
  value?: number | null;
  range: [number, number];
}): VNode {
  const history = useRef<[at: number, value: number][]>([]);
  const now = performance.now();
  history.current =
    typeof value === "number" ? [...history.current.filter(([at]) => at > now - WINDOW_MS), [now, value]] : [];
  const points = history.current.map(([at, sample]) => {
    const share = Math.min(1, Math.max(0, (sample - lower) / (upper - lower || 1)));
    return `${(WIDTH * (1 - (now - at) / WINDOW_MS)).toFixed(1)},${(HEIGHT - 2 - share * (HEIGHT - 4)).toFixed(1)}`;
  });
  return (
    <svg
      class="plot"
      viewBox={`0 0 ${WIDTH} ${HEIGHT}`}
      preserveAspectRatio="none"
      role="img"
      aria-label={`${name} over the last 20 seconds`}
    >
      <polyline points={points.join(" ")} />
    </svg>
  );
}

import { readdirSync } from "node:fs";
import { judged } from "../report.js";
import { median } from "../statistics.js";
import { descendantsOf, descriptorsOf, inspect, sum } from "./processes.js";

/**
 * How far each median may rise from tenths 3 and 4 to tenths 9 and 10. The first two are the warm-up. Idle workers
 * linger for up to 30 s, so what counts them allows for one more.
 */
const ALLOWED = {
  "Host, MiB": 20,
  "Eldest worker, MiB": 20,
  "All descendants, MiB": 150,
  "Host's descriptors": 3,
  "Descendants' descriptors": 25,
  "Host's threads": 0,
  "Descendants' threads": 15,
  Descendants: 1,
  Files: 0,
};

export function sample(site, eldest) {
  const [host, below] = [inspect(site.info.pid), descendantsOf(site.info.pid)];
  return {
    "Host, MiB": host.mib,
    "Eldest worker, MiB": below.find(({ pid }) => pid === eldest.pid)?.mib ?? Number.NaN,
    "All descendants, MiB": sum(below, ({ mib }) => mib),
    "Host's descriptors": descriptorsOf(host),
    "Descendants' descriptors": sum(below, descriptorsOf),
    "Host's threads": host.threads,
    "Descendants' threads": sum(below, ({ threads }) => threads),
    Descendants: below.length,
    // The home, the project and the host's temporary folder.
    Files: readdirSync(site.folder, { recursive: true }).length,
  };
}

/** Each sample has the `tenth` in which it was taken, from 1. */
export function flatness(samples) {
  const within = (...tenths) => samples.filter(({ tenth }) => tenths.includes(tenth));
  const middle = (some, figure) => median(some.map((one) => one[figure]));
  const cells = (cellOf) => Object.fromEntries(Object.keys(ALLOWED).map((figure) => [figure, cellOf(figure)]));
  const tenths = Array.from({ length: 10 }, (_, index) => {
    const own = within(index + 1);
    return { Tenth: `${index + 1}`, Samples: `${own.length}`, ...cells((figure) => middle(own, figure).toFixed(0)) };
  });
  const riseOf = (figure) => {
    const rise = middle(within(9, 10), figure) - middle(within(3, 4), figure);
    return judged(rise.toFixed(1), rise <= ALLOWED[figure]);
  };
  return {
    title: "Medians at the quiet points. The rise is from tenths 3 and 4 to tenths 9 and 10",
    rows: [
      ...tenths,
      { Tenth: "Rise", ...cells(riseOf) },
      { Tenth: "Allowed", ...cells((figure) => `${ALLOWED[figure]}`) },
    ],
  };
}
